"""What a row waits for from its release to review until it merges."""

import pytest
from psycopg.types.json import Jsonb

from tests.support.screens import HEAD, ask_for_review, put_in_review
from tests.support.world import commit


def submit(world, keys="", seat="a", **fields):
    world.repo(keys=keys)
    row = world.add(repo="api", **fields)
    head = commit(world.ok("take", row, seat=seat)["lease"]["worktree"])
    world.ok("release", "--to", "in_review", "--open-pr", seat=seat)
    return row, head


@pytest.fixture
def approved(world):
    """An approved row, and a function that sets what the forge was last seen to have against it."""
    world.configure('[repos.api]\npath = "api"\nauto_merge = true')
    row = put_in_review(world, world.add(repo="api"))
    world.session().board.call("review", "b", {"id": row, "commit": HEAD, "decision": "approve"})

    def forge_says(*codes):
        reading = {"head": HEAD, "obstacles": [{"code": code, "message": "the forge says so"} for code in codes]}
        world.sql("update workboard_private.changes set reading = %s, read_at = now()", Jsonb(reading))

    return row, forge_says


@pytest.mark.slow
def test_a_change_waits_for_its_review_then_its_rework_then_for_someone_to_merge_it(world, waiting):
    row, head = submit(world, "review_rows = true")
    assert waiting.of(row) == ("review", "row")
    assert waiting.of(world.ok("why", row)["awaited"]) == ("free", "autopilot")
    world.ok("review", row, "--verdict", "changes", "--commit", head, "--comment", "Add a test.", seat="b")
    assert waiting.of(row) == ("free", "autopilot")
    head = commit(world.ok("take", row, seat="a")["lease"]["worktree"])
    world.ok("release", "--to", "in_review", "--open-pr", seat="a")
    world.ok("review", row, "--verdict", "approve", "--commit", head, seat="b")
    assert waiting.of(row) == ("approved", "operator")
    assert world.workboard(*world.ok("why", row)["next"].split()[1:]).code == 0
    assert waiting.needs() == []


def test_with_review_rows_off_a_missing_approval_is_a_need_and_so_is_a_humans(world, waiting):
    row, head = submit(world, 'human_labels = ["billing"]')
    assert waiting.of(row) == ("unreviewed", "operator")
    world.ok("edit", row, "--label", "billing")
    world.ok("review", row, "--verdict", "approve", "--commit", head, seat="b")
    assert waiting.of(row) == ("human_review", "operator")
    assert f"review {row} --verdict approve|changes --commit {head}" in world.ok("why", row)["next"]


def test_a_persons_review_row_is_the_one_need_however_long_it_waits(world, waiting):
    row = put_in_review(world, world.add())
    review = ask_for_review(world, row, human=True)
    world.pass_time(7200)
    assert waiting.needs() == [("human_review", review)]
    assert f"work-task review {row} " in world.ok("why", review)["next"]


def test_a_change_that_no_seat_could_approve_is_a_need(world, waiting):
    del world.seats["b"], world.seats["c"]
    row, _ = submit(world, "review_rows = true\napprovals = 2")
    world.ok("review", row, "--verdict", "approve", "--commit", world.row(row)["head_commit"])
    assert waiting.of(row) == ("no_reviewer", "operator")


@pytest.mark.parametrize(
    ("codes", "alone", "driven"),
    [
        ((), ("approved", "operator"), ("approved", "autopilot")),
        (("checks_pending",), ("checks", "forge"), ("checks", "forge")),
        (("checks_pending", "checks_failed"), ("to_return", "operator"), ("to_return", "autopilot")),
        (("conflict",), ("to_return", "operator"), ("to_return", "autopilot")),
        (("draft",), ("unmergeable", "operator"), ("unmergeable", "operator")),
        (("never_heard_of",), ("unmergeable", "operator"), ("unmergeable", "operator")),
    ],
)
def test_what_the_forge_has_against_an_approved_change_says_who_must_act(waiting, approved, codes, alone, driven):
    row, forge_says = approved
    forge_says(*codes)
    assert waiting.of(row) == alone
    waiting.start_autopilot()
    assert waiting.of(row) == driven


def test_with_no_autopilot_why_reads_the_checks_itself_and_an_old_reading_is_a_need(world, waiting, github_project):
    project = github_project
    row = project.submit()
    project.site.set_check(project.head(row), "ci", "pending"), project.review(row)
    assert world.ok("why", row)["actor"] == "forge"
    world.pass_time(600)
    assert waiting.of(row) == ("to_reconcile", "operator")
    project.site.set_check(project.head(row), "ci", "success")
    assert world.ok("why", row)["reason"] == "approved"


def test_checks_that_never_end_become_a_need(world, waiting, approved):
    row, forge_says = approved
    forge_says("checks_absent"), waiting.start_autopilot(), world.pass_time(3700)
    assert waiting.of(row) == ("stall", "operator")


def test_a_change_waits_for_each_of_its_rows_and_a_cancelled_one_is_a_need(world, waiting):
    world.repo()
    first, second = world.add(repo="api"), world.add(repo="api")
    commit(world.ok("take", first, second, seat="a")["lease"]["worktree"])
    world.ok("release", "--to", "in_review", "--open-pr", seat="a")
    world.ok("move", second, "blocked", "--reason", "Wait for legal.")
    assert (waiting.of(first), waiting.of(second)) == (("change", "row"), ("blocked", "operator"))
    world.ok("move", second, "ready")
    assert (waiting.of(first), waiting.of(second)) == (("change", "row"), ("free", "autopilot"))
    world.ok("move", second, "cancelled", "--reason", "Not wanted.")
    assert waiting.of(first) == ("unmergeable", "operator")
