"""Who may take a row, and what counts as a failed attempt: every way of asking gets the same answer."""

import pytest

from workboard.board import dispatches
from workboard.board.dispatches import DispatchLog, Wanted
from workboard.workflows.runner.work import STOPPED


def facts(world, row):
    return DispatchLog(world.session().board).facts([row]).rows[row]


def runnable(world, seat, labels=()):
    return list(dispatches.runnable(world.session().board, seat, Wanted((), True, labels), ()))


@pytest.mark.parametrize(
    ("fields", "can", "offered"),
    [
        ({"labels": ("Needs:gpu",)}, "mac", False),
        ({"labels": ("needs:GPU",)}, "gpu", True),
        ({"labels": ("NEEDS:gpu", "null", 'a "b", {c}')}, "GPU", True),
        ({"labels": ("needs:gpu", "nEEds:mac")}, "gpu", False),
        ({"labels": ("needs:École",)}, "éCOLE", True),
        ({"labels": ("it-needs:gpu",)}, "mac", True),
        ({"kind": "question"}, "gpu", False),
        ({"ready": False}, "gpu", False),
    ],
)
def test_take_next_dispatch_and_runners_agree_on_who_gets_a_row(world, fields, can, offered):
    world.configure(seats={"a": f'vendor = "scripted", can = ["{can}"]'})
    row = world.add(**fields)
    found = facts(world, row)
    assert ("a" not in found.unsuited and not found.not_ready) == offered
    assert (runnable(world, "a") == [row]) == offered
    assert (world.task("take", "--next", seat="a").code == 0) == offered


def test_a_row_that_a_seat_is_not_offered_can_still_be_taken_by_id(world):
    world.ok("take", world.add(labels=("needs:gpu",)), seat="a")


def test_a_runner_in_a_persons_seat_is_offered_no_question(world):
    world.add(kind="question")
    assert runnable(world, "operator") == []


def test_the_case_of_a_label_is_ignored_by_filters_views_and_the_effort_gate(world):
    row = world.add(labels=("Bug", "Needs:GPU", "Model:Opus"))
    plain = world.add(labels=("bug",))
    world.add()
    assert [each["id"] for each in world.ok("ls", "--label", "BUG")["rows"]] == [row, plain]
    assert runnable(world, "a", ["bUG"]) == [plain]
    assert facts(world, row).tagged("model") == ["Opus"]
    world.sql("set role workboard_reader")
    assert world.sql("select needs from workboard.free_rows where id = %s", row) == [{"needs": ["gpu"]}]


@pytest.mark.parametrize(
    ("ending", "failures"),
    [
        (lambda world: world.pass_time(61), 1),
        (lambda world: world.ok("release", "--to", "ready", seat="a"), 1),
        (lambda world: world.ok("release", "--to", "ready", "--reason", STOPPED, seat="a"), 0),
        (lambda world: world.ok("release", 1, "--to", "ready", "--force", "--reason", "Wrong seat."), 0),
    ],
    ids=["expired", "handed back", "its runner stopped", "forced"],
)
def test_dispatch_and_runners_count_the_same_failures(world, ending, failures):
    row = world.add()
    world.ok("take", row, "--for", "1m", seat="a")
    ending(world)
    assert facts(world, row).failed_attempts == failures
    fence = world.ok("take", row, seat="b")["lease"]["fence"]
    assert [hold.failures for hold in dispatches.holds(world.session().board, fence)] == [failures]


def test_a_take_that_cannot_fetch_is_no_attempt(world):
    repository = world.repo()
    row = world.add(repo="api")
    repository.origin.rename(repository.origin.with_name("away"))
    for seat in "abc":
        world.fails(69, "take", row, seat=seat)
    assert world.workboard("dispatch", row, "--to", "a", "--json").json["code"] != "row"
    assert (world.row(row)["state"], facts(world, row).failed_attempts) == ("ready", 0)


def test_a_lease_that_ran_out_before_its_checkout_finished_is_no_attempt(world):
    world.repo()
    row = world.add(repo="api")
    plan = {"machine": "here", "tag": "t", "roots": {"api": "/worktrees"}}
    world.session().board.call("take", "a", {"rows": [row], "instance": "in-a", "term": 60, "plan": plan})
    world.pass_time(61)
    assert facts(world, row).failed_attempts == 0
