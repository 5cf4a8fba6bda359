"""No roundabout way gets a change merged, or its row done, with less than the rules ask."""

import pytest

from tests.support.forges.project import AUTHOR, REVIEWER
from tests.support.forges.site import commit, git
from workboard.adapters.git.clone import Clone
from workboard.adapters.git.plain_forge import PlainForge
from workboard.board import reviews
from workboard.workflows.review import merge


@pytest.fixture
def project(plain_project):
    return plain_project


def stack_on(project, below, seat="claude-2"):
    """Put a new row in review, on a branch that builds on that of `below`."""
    above = project.world.add(repo="api")
    worktree = project.take(above, seat=seat)
    git(worktree, "merge", "-q", project.head(below))
    commit(worktree, {"above": "x\n"})
    project.release(seat)
    return above


def test_a_branch_on_top_of_a_cancelled_change_inherits_its_labels_and_authors(world, project):
    project.configure(human_labels=["security"])
    below = project.submit(labels=("security",))
    world.ok("move", below, "cancelled", "--reason", "No.", seat=AUTHOR)
    above = stack_on(project, below)
    project.review(above, seat=AUTHOR)
    assert project.obstacles(above) == ["needs_approval", "needs_human"]
    project.operate("reconcile")
    assert world.sql("select authors, waits_for from workboard.changes where state = 'open'") == [
        {"authors": [AUTHOR, "claude-2"], "waits_for": "needs_human"}
    ]


def test_a_branch_on_top_of_a_rejected_commit_waits_for_the_fix_to_merge(project):
    below = project.submit()
    above = stack_on(project, below)
    project.review(below, "changes")
    commit(project.take(below), {"fix": "x\n"})
    project.release()
    for row in (below, above):
        project.review(row)
    assert project.obstacles(above) == ["carries_other"]
    project.operate("merge", below)
    assert project.obstacles(above) == []


def test_a_no_to_a_change_is_refused_while_another_takes_it_into_the_base(world, project, monkeypatch):
    below = project.approved()
    above = stack_on(project, below)
    project.review(above)
    push = PlainForge._push

    def push_after_a_no(*args):
        assert world.fails(1, "move", below, "cancelled", "--reason", "No.")["code"] == "merging"
        return push(*args)

    monkeypatch.setattr(PlainForge, "_push", push_after_a_no)
    assert [result.outcome for result in merge.merge(world.session(), [above])] == ["merged"]


def test_a_merge_whose_mark_ran_out_while_it_looked_for_an_earlier_try_is_judged_again(world, project, monkeypatch):
    row = project.approved()
    with monkeypatch.context() as patch:
        patch.setattr(PlainForge, "_push", lambda *_: 1 / 0)
        assert world.workboard("merge", row).code == 70
    start_merge, fetch = reviews.start_merge, Clone.fetch

    def fetch_slowly(*args):
        monkeypatch.setattr(Clone, "fetch", fetch)
        world.pass_time(merge.MARK_TERM.total_seconds() + 1)
        world.ok("move", row, "blocked", "--reason", "No.")
        return fetch(*args)

    def start_then_stall(*args, **options):
        monkeypatch.setattr(reviews, "start_merge", start_merge)
        monkeypatch.setattr(Clone, "fetch", fetch_slowly)
        return start_merge(*args, **options)

    monkeypatch.setattr(reviews, "start_merge", start_then_stall)
    (result,) = merge.merge(world.session(), [row])
    assert (result.obstacles[0].code, project.site.files()) == ("row_blocked", {"README"})


def test_an_agent_cannot_take_a_label_off_as_a_person_once_work_has_begun(world, project):
    row = project.start(labels=("security",))
    refusal = world.fails(1, "edit", row, "--remove-label", "security", "--as", "operator", seat=AUTHOR)
    assert refusal["code"] == "not_a_person"


def test_only_a_person_closes_a_row_without_the_work_that_was_in_review(world, project):
    row = project.submit()
    project.review(row, "changes")
    unrelated = project.site.push("main", {"other": "x\n"})
    for acting, refusal in (((), "for_people"), (("--as", "operator"), "not_a_person")):
        assert world.fails(1, "move", row, "done", "--commit", unrelated, *acting, seat=AUTHOR)["code"] == "not_merged"
        assert world.fails(1, "edit", row, "--kind", "research", *acting, seat=AUTHOR)["code"] == refusal
    world.ok("move", row, "done", "--commit", unrelated)


def test_the_commit_that_a_worktree_starts_at_does_not_close_its_row(world, project):
    untouched = git(project.take(world.add(repo="api")), "rev-parse", "HEAD")
    assert world.fails(1, "release", "--to", "done", "--commit", untouched, seat=AUTHOR)["code"] == "no_work"


def test_an_agent_that_swaps_in_another_branch_is_an_author(world, project):
    row = project.submit()
    own = project.site.push("mine", {"mine": "x\n"})
    world.ok("move", row, "in_review", "--commit", own, seat=REVIEWER)
    assert world.fails(1, "review", row, "--verdict", "approve", "--commit", own, seat=REVIEWER)["code"] == "own_work"


def test_a_waiver_does_not_cover_a_later_no(world, project):
    row = project.submit()
    world.ok("waive", row, "changes_requested", "needs_approval", "--reason", "Urgent.")
    project.review(row, "changes")
    world.ok("move", row, "in_review", seat=AUTHOR)
    assert project.obstacles(row) == ["changes_requested", "needs_approval"]


def test_only_a_person_or_its_asker_clears_a_question_that_holds_a_change_back(world, project):
    row = project.approved()
    question = world.ok("ask", "Is this safe?", "--row", row, seat=REVIEWER)["row"]["id"]
    for argv in (
        ("move", question, "done", "--evidence", "Yes."),
        ("move", question, "cancelled", "--reason", "Never mind."),
        ("edit", question, "--kind", "research", "--waive-brief", "Short."),
        ("edit", row, "--remove-after", question),
    ):
        assert world.fails(1, *argv, seat=AUTHOR)["code"] == "for_people", argv
        assert world.fails(1, *argv, "--as", "operator", seat=AUTHOR)["code"] == "not_a_person", argv
    world.ok("move", question, "cancelled", "--reason", "Never mind.", seat=REVIEWER)
    assert project.obstacles(row) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('like = "claude"', 'like = "claude"\nfamily = "glm"'),
        ('b = { vendor = "scripted" }', 'b = { vendor = "human" }'),
        ("[repos.api]", '[repos.api]\nrequired_checks = ["lint"]'),
    ],
)
def test_an_agent_cannot_sync_a_roster_under_which_more_would_count(world, github_project, old, new):
    world.configure('[vendors.mine]\nlike = "claude"', seats={"kin": 'vendor = "mine"'})
    path = world.home / "roster.toml"
    path.write_text(path.read_text().replace(old, new))
    assert world.workboard("roster", "sync", "--json", seat=AUTHOR).json["code"] == "loosens_rules"
    assert len(world.workboard("roster", "sync", "--json").json["loosened"]) == 1
