"""Feedback goes back by itself, to a seat that leaves a reviewer, and not for ever."""

import pytest

from tests.support.forges.github_server import error
from tests.support.forges.project import AUTHOR, REVIEWER, Project
from tests.support.forges.site import commit, git
from workboard.board.dispatches import DispatchLog


@pytest.fixture
def hosted_project(world, hosted_site, monkeypatch):
    return Project(world, hosted_site, monkeypatch)


def outcome(project):
    (change,) = project.operate("reconcile")["changes"]
    return change["outcome"]


def refusal(world):
    return world.fails(1, "release", "--to", "in_review", "--open-pr", seat=AUTHOR)["code"]


def open_reviews(world):
    return world.sql("select id, for_human from workboard.review_rows where state = 'ready' order by id")


def test_a_conflict_comes_back_with_its_files_and_the_same_commit_is_refused(world, plain_project):
    project = plain_project
    row = project.submit({"README": "mine\n"})
    project.site.push("main", {"README": "theirs\n"})
    assert outcome(project) == "returned"
    assert "- README" in project.notes(row)
    assert world.sql("select cause, left_in from workboard.returns") == [{"cause": "conflict", "left_in": "ready"}]
    worktree = project.take(row)
    assert refusal(world) == "same_commit"
    git(worktree, "merge", "-q", "-X", "ours", "origin/main")
    project.release()
    assert outcome(project) == "unchanged"


def test_one_note_has_every_cause(world, github_project):
    project, site = github_project, github_project.site
    row = project.approved({"README": "mine\n"})
    site.push("main", {"README": "theirs\n"})
    site.set_check_run(project.head(row), "unit", "failure", log="collecting\nassert 1 == 2\n")
    site.add_review_comment(1, "Say why.", "README")
    assert project.operate("reconcile")["changes"][0]["causes"] == ["checks_failed", "conflict"]
    note = world.ok("show", row)["row"]["notes"][-1]["text"]
    assert [words for words in ("unit", "assert 1 == 2", "- README", "Say why.") if words not in note] == []


@pytest.mark.slow
def test_red_pending_red_is_returned_once_and_then_needs_a_person(world, hosted_project):
    project, site = hosted_project, hosted_project.site
    project.configure(required_checks=["ci"])
    row = project.approved()
    head = project.head(row)
    site.set_check(head, "optional", "failure")
    assert outcome(project) == "unchanged"
    site.set_check(head, "ci", "failure")
    assert outcome(project) == "returned"
    project.take(row)
    assert refusal(world) == "same_commit"
    site.set_check(head, "ci", "pending")
    project.release()
    assert outcome(project) == "unchanged"
    site.set_check(head, "ci", "failure")
    assert (outcome(project), project.state(row)) == ("blocked", "blocked")


@pytest.mark.slow
def test_the_same_red_commit_is_refused_after_a_return_by_hand(world, github_project):
    row = github_project.approved()
    github_project.site.set_check(github_project.head(row), "ci", "failure")
    world.ok("move", row, "ready")
    github_project.take(row)
    assert refusal(world) == "same_commit"


@pytest.mark.parametrize("who", ["reviewer", pytest.param("gate", marks=pytest.mark.slow)])
def test_a_reviewer_or_gate_that_always_says_no_ends_in_a_block(world, plain_project, who):
    project = plain_project
    world.configure("[autopilot]\nmax_reworks = 1")
    project.configure(approvals=0, gates=[{"run": "test ! -e bad"}])
    row = project.submit({"bad": "x\n"})

    def say_no():
        project.review(row, "changes") if who == "reviewer" else project.operate("merge", "--batch", code=75)
        return project.state(row)

    def rework():
        commit(project.take(row), {"bad": project.head(row)})
        project.release()

    assert say_no() == "ready"
    rework()
    assert (say_no(), "max_reworks" in world.row(row)["reason"]) == ("blocked", True)
    world.ok("move", row, "ready", seat=AUTHOR)
    assert world.sql("select returns, reworks from workboard.changes") == [{"returns": 2, "reworks": 1}]
    rework()
    assert say_no() == "blocked"
    world.ok("move", row, "ready")
    assert world.sql("select reworks from workboard.changes") == [{"reworks": 0}]


def test_rework_goes_to_its_author_then_its_family_and_never_to_the_last_reviewers(world, plain_project):
    project = plain_project
    for name in "abc":
        del world.seats[name]
    project.configure(other_vendor=True, review_rows=True)
    row = project.submit(seat="claude-2")
    project.review(row, "changes")
    facts = DispatchLog(world.session().board).facts([row]).rows[row]
    assert (facts.preferred, set(facts.unsuited)) == (("claude-2", "claude-1"), {"codex-1", "codex-2"})
    assert world.fails(1, "take", "--next", seat=REVIEWER)["code"] == "nothing_free"
    assert world.fails(1, "take", row, seat="codex-2")["code"] == "last_reviewer"

    project.take(row)
    world.ok("release", "--to", "in_review", seat=AUTHOR)
    ((review, _),) = map(dict.values, open_reviews(world))
    assert world.fails(1, "take", review, seat="codex-2")["code"] == "not_reviewer"  # only the objector can lift it
    assert project.review(row)["review_row"] == review
    project.operate("reconcile")
    assert (open_reviews(world), world.sql("select waits from workboard.changes")) == ([], [{"waits": ["ready"]}])


def test_a_row_that_one_family_began_is_not_offered_to_the_last_that_could_review_it(world, plain_project):
    for name in "abc":
        del world.seats[name]
    plain_project.configure(other_vendor=True, review_rows=True)
    row = plain_project.start(seat="claude-2")
    world.ok("release", "--to", "ready", "--reason", "Out of time.", seat="claude-2")

    facts = DispatchLog(world.session().board).facts([row]).rows[row]
    assert set(facts.unsuited) == {"codex-1", "codex-2"}
    assert world.ok("why", row)["reason"] == "free"
    assert world.fails(1, "take", "--next", seat="codex-2")["code"] == "nothing_free"
    assert world.ok("take", row, seat="codex-2")["lease"]["rows"] == [row]


def test_no_review_row_is_filed_whose_verdict_could_not_count(world, plain_project):
    world.seats = {name: keys for name, keys in world.seats.items() if name == "operator" or "claude" in name}
    plain_project.configure(other_vendor=True, review_rows=True)
    plain_project.submit()
    plain_project.operate("reconcile")
    assert [review["for_human"] for review in open_reviews(world)] == [True]
    del world.seats["operator"]
    plain_project.configure()
    plain_project.operate("reconcile")
    assert (open_reviews(world), world.sql("select reviewers from workboard.changes")) == ([], [{"reviewers": []}])


def test_a_review_row_is_linked_to_its_change(world, plain_project):
    plain_project.configure(review_rows=True)
    campaign = world.add(kind="campaign")
    row = plain_project.submit(parent=campaign)
    (line,) = world.sql("select id, change_id from workboard.review_rows")
    link = {"id": line["change_id"], "rows": [row], "review_rows": [line["id"]]}
    assert [world.ok("show", each)["row"]["change"] for each in (row, line["id"])] == [link, link]
    assert f"    {line['id']} [ready] Review row {row}" in world.task("campaign", campaign).out


@pytest.mark.slow
def test_the_view_says_what_a_change_waits_for(world, github_project):
    project, site = github_project, github_project.site
    project.configure(required_checks=["ci"])
    row = project.submit()

    def waits(code=0):
        project.operate("reconcile", code=code)
        return world.sql("select waits from workboard.changes")[0]["waits"]

    assert waits() == ["needs_approval", "checks_absent"]
    project.review(row)
    site.set_check(project.head(row), "ci", "pending")
    assert waits() == ["checks_pending"]
    site.server.intercept = lambda _: error(404, "Not Found")
    assert waits(69) == ["unreadable", "checks_pending"]
    site.server.intercept = lambda _: None
    site.set_check(project.head(row), "ci", "success")
    assert waits() == ["ready"]
    world.sql("set role workboard_reader")
    assert world.sql("select approvers from workboard.changes") == [{"approvers": [REVIEWER]}]
