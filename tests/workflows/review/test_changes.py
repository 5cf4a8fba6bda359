"""A change stays whole, and what it needs only grows."""

import pytest

from tests.support.forges.project import AUTHOR, REVIEWER
from tests.support.forges.site import commit, git
from tests.support.world import finish


@pytest.fixture
def project(plain_project):
    return plain_project


@pytest.fixture
def pair(world, project):
    """A docs row and one that needs a human, in review on one branch."""
    project.configure(human_labels=["security"])
    rows = [world.add(repo="api"), world.add(repo="api", labels=("Security",))]
    commit(project.take(*rows), {"docs": "x\n", "auth": "x\n"})
    project.release()
    return rows


def change(world):
    (found,) = world.sql("select * from workboard.changes")
    return found


def edit_roster(world, old, new):
    """Change this machine's copy, and don't sync it."""
    path = world.home / "roster.toml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_taking_one_row_for_rework_takes_them_all_and_the_human_is_still_needed(world, project, pair):
    project.review(pair[0], "changes")
    assert [row["id"] for row in world.sql("select id from workboard.free_rows")] == pair[:1]
    lease = world.ok("take", pair[1], seat="claude-2")["lease"]
    assert lease["rows"] == pair
    commit(lease["worktree"], {"docs": "better\n"})
    project.release("claude-2")
    project.review(pair[0])
    assert project.operate("merge", pair[0], code=1)["code"] == "needs_human"
    assert (change(world)["rows"], change(world)["authors"]) == (pair, [AUTHOR, "claude-2"])
    project.review(pair[0], seat="operator")
    project.operate("merge", pair[0])
    assert (change(world)["state"], change(world)["merge_commit"]) == ("merged", project.site.tip())


@pytest.mark.slow
def test_a_row_that_is_blocked_cancelled_or_waiting_holds_all_back(world, project, pair):
    first, second = pair
    project.review(first, seat="operator")
    question = world.ok("ask", "Is this safe?", "--row", second, seat=REVIEWER)["row"]["id"]
    assert project.obstacles(first) == ["row_waiting"]
    world.ok("answer", question, "Yes.")
    dependency = world.add()
    world.ok("edit", second, "--after", dependency)
    world.ok("move", dependency, "cancelled", "--reason", "No.")
    assert project.obstacles(first) == ["row_waiting"]
    world.ok("move", dependency, "done", "--evidence", "After all.")
    for state in ("blocked", "cancelled"):
        world.ok("move", second, state, "--reason", "Wait.", seat=AUTHOR)
        assert project.operate("merge", first, code=1)["code"] == change(world)["waits_for"] == f"row_{state}"
        assert world.fails(1, "take", first, seat=AUTHOR)["code"] == "state"
    world.ok("waive", first, "row_cancelled", "--reason", "Its code is harmless.")
    project.operate("merge", first)
    assert [project.state(row) for row in pair] == ["done", "cancelled"]
    assert [each["rows"] for each in project.operate("report", "--since", "1h")["merged"]] == [[first]]


def test_a_change_that_nobody_took_is_in_the_mornings_report(world, project):
    row = world.add(repo="api")
    world.ok("move", row, "in_review", "--commit", project.site.push("by-hand", {"work": "x\n"}), seat=AUTHOR)
    project.review(row)
    project.operate("merge", row)
    report = project.operate("report", "--since", "1h")
    assert [each["rows"] for each in report["merged"]] == [[row]]
    assert [each["merged"] for each in report["scorecard"]] == [1]


def test_a_start_time_on_one_row_holds_back_the_rework_of_all(world, project, pair):
    project.review(pair[0], "changes")
    world.ok("edit", pair[1], "--not-before", "8h")
    assert world.sql("select from workboard.free_rows") == world.sql("select from workboard.operator_queue") == []
    assert [world.ok("why", row)["reason"] for row in pair] == ["change", "not_before"]
    world.fails(1, "take", "--next", seat=AUTHOR)
    world.pass_time(8 * 3600 + 1)
    assert world.ok("take", "--next", seat=AUTHOR)["lease"]["rows"] == pair


def test_only_a_person_lowers_what_a_change_needs(world, project, pair):
    first, second = pair
    project.review(first)
    world.ok("edit", second, "--remove-label", "Security", seat=AUTHOR)
    waiver = ("waive", first, "needs_human", "--reason", "Mislabelled.")
    assert world.fails(1, *waiver, seat=REVIEWER)["code"] == "for_people"
    assert world.fails(1, *waiver, "--as", "operator", seat=REVIEWER)["code"] == "not_a_person"
    assert project.obstacles(first) == ["needs_human"]
    world.ok(*waiver)
    assert (project.obstacles(first), "Mislabelled." in project.notes(first)) == ([], True)
    project.push_more(first)
    assert project.obstacles(first) == ["needs_approval", "needs_human"]


def test_cancelling_every_row_and_reopening_one_brings_back_the_whole_change(world, project, pair):
    for row in pair:
        world.ok("move", row, "cancelled", "--reason", "No.", seat=AUTHOR)
    assert change(world)["state"] == "closed"
    world.ok("move", pair[0], "in_review", seat=AUTHOR)
    assert change(world)["waits"] == ["row_cancelled", "needs_human", "needs_approval", "unread"]


def test_a_row_that_left_the_worktree_before_review_still_brings_its_labels(world, project):
    project.configure(human_labels=["security"])
    docs, secure = world.add(repo="api"), world.add(repo="api", labels=("security",))
    commit(project.take(docs, secure), {"docs": "x\n", "auth": "x\n"})
    world.ok("release", secure, "--to", "blocked", "--reason", "Later.", seat=AUTHOR)
    project.release()
    assert "needs_human" in change(world)["waits"]


@pytest.mark.slow
def test_a_branch_on_top_of_an_unapproved_change_waits_for_it(world, project):
    below, above = project.submit(), world.add(repo="api")
    worktree = project.take(above)
    git(worktree, "merge", "-q", project.head(below))
    commit(worktree, {"above": "x\n"})
    project.release()
    project.review(above)
    assert project.operate("merge", above, code=1)["code"] == "carries_other"
    project.review(below)
    project.operate("merge", below, above)


@pytest.mark.slow
def test_the_boards_rules_hold_against_yesterdays_roster(world, project):
    project.configure(approvals=2)
    row = project.approved()
    edit_roster(world, "approvals = 2", "approvals = 1")
    assert project.operate("merge", row, code=1)["code"] == "needs_approval"
    assert "repos.api.approvals" in world.workboard("doctor").out
    assert world.workboard("roster", "sync", "--json", seat=AUTHOR).json["code"] == "loosens_rules"

    roster = world.session().roster  # as a client of schema level 2 syncs
    world.session().board.call("sync_roster", None, {**roster.synced(), "digest": "another"})
    assert project.obstacles(row) == ["needs_approval"]
    (legacy,) = world.session().board.read("changes", None, {"rows": [row]})["changes"]
    assert "1 of 2 approvals" in legacy["holder"]

    assert world.workboard("roster", "sync", "--json").json["loosened"] == ["api.approvals"]
    assert project.obstacles(row) == []
    edit_roster(world, "approvals = 1", "approvals = 3")
    assert project.obstacles(row) == ["needs_approval"]


def test_a_roster_that_lacks_one_of_the_boards_gates_runs_no_lane(world, project):
    project.configure(gates=[{"run": "false"}])
    row = project.approved()
    edit_roster(world, '{run = "false"}', "")
    assert project.operate("merge", "--batch", code=1)["code"] == "roster_differs"
    assert project.state(row) == "in_review"


@pytest.mark.slow
def test_other_vendor_goes_by_the_family_that_a_seat_had_when_it_worked(world, project):
    world.configure('[vendors.mine]\nlike = "claude"', seats={"kin": 'vendor = "mine"'})
    project.configure(other_vendor=True)
    row = project.submit()
    project.review(row, seat="kin")
    assert project.obstacles(row) == ["needs_other_vendor"]
    world.configure(seats={AUTHOR: 'vendor = "gemini"', "kin": 'vendor = "codex"'})
    assert project.obstacles(row) == ["needs_other_vendor"]
    project.review(row)
    assert project.obstacles(row) == []


def test_an_agent_cannot_give_a_persons_verdict_or_answer(world, project):
    row = project.submit()
    question = world.ok("ask", "May I?", "--row", row, seat=REVIEWER)["row"]["id"]
    for argv in (
        ("review", row, "--verdict", "approve", "--commit", project.head(row)),
        ("answer", question, "Yes."),
        ("move", question, "done", "--evidence", "Yes."),
    ):
        assert world.fails(1, *argv, "--as", "operator", seat=AUTHOR)["code"] == "not_a_person"
    assert world.sql("select * from workboard.verdicts") == []


def test_setting_the_seat_for_one_command_does_not_make_an_agent_a_person(world):
    question = world.ok("ask", "May I?", seat="a")["row"]["id"]
    command = f"WORKBOARD_SEAT=operator work-task answer {question} Yes; exit $?"
    done = finish(world.spawn("/bin/sh", "-c", command, seat="a"))
    assert (done.code, "is the agent a" in done.err) == (1, True)


def test_a_commit_that_the_base_has_is_nothing_to_review(world, project):
    row, older = world.add(repo="api"), project.site.tip()
    project.take(row)
    for named in (project.site.push("main", {"other": "x\n"}), older):
        assert world.fails(1, "release", "--to", "in_review", "--commit", named, seat=AUTHOR)["code"] == "no_work"


def test_a_repository_that_this_machine_lacks_is_skipped_and_named(world, project):
    project.configure(review_rows=True)
    project.submit()
    world.repo("web")
    row = world.add(repo="web", priority=4)
    edit_roster(world, "[repos.api]", "[repos.renamed]")
    taken = world.ok("take", "--next", seat=REVIEWER)
    assert (taken["lease"]["rows"], "api" in taken["notices"][-1]) == ([row], True)
    head = commit(taken["lease"]["worktree"], {"web": "x\n"})
    project.release(REVIEWER)
    world.ok("review", row, "--verdict", "approve", "--commit", head, seat=AUTHOR)
    skipped, merged = project.operate("merge", "--batch")["changes"]
    assert (skipped["obstacles"][0]["code"], merged["outcome"]) == ("unknown_repo", "merged")


def test_a_takeover_takes_the_whole_change(world, project, pair):
    project.take(pair[0])
    board, args = world.session().board, {"rows": pair[:1], "window": 3600, "term": 7200, "instance": "other"}
    board.call("takeover", "claude-2", args)
    world.pass_time(3601)
    assert board.call("takeover", "claude-2", args)["step"] == "taken"
    assert [world.row(row)["holder"] for row in pair] == ["claude-2"] * 2


@pytest.mark.slow
def test_a_label_on_the_pull_request_counts_after_it_is_taken_off(github_project):
    project = github_project
    project.configure(human_labels=["sécurité"])
    row = project.approved()
    project.site.add_label(1, "SÉCURITÉ")
    project.operate("reconcile")
    project.site.items[1]["labels"].clear()
    assert project.obstacles(row) == ["needs_human"]


def test_rework_is_offered_only_to_a_seat_that_meets_the_needs_of_every_row(world, project, pair):
    world.ok("edit", pair[1], "--label", "needs:gpu")
    project.review(pair[0], "changes")
    assert world.fails(1, "take", "--next", seat=AUTHOR)["code"] == "nothing_free"
    world.add_seats("able", keys='vendor = "claude", can = ["gpu"]')
    assert world.ok("take", "--next", seat="able")["lease"]["rows"] == pair
