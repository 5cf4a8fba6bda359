import uuid
from datetime import timedelta

import pytest
from psycopg.conninfo import make_conninfo

from workboard.board import waits as board_waits
from workboard.board.waits import Finding, ReadingKind
from workboard.workflows.waits import needs


@pytest.fixture
def told(world):
    """Notify from a new session, and give every line that the command has had."""
    world.configure("[notify]\ncommand = 'echo \"$WORKBOARD_LINE\" >> told'")
    (world.home / "told").touch()

    def notify():
        needs.notify(world.session())
        return [line.partition(":")[0] for line in (world.home / "told").read_text().splitlines()]

    return notify


def test_a_need_is_told_once_and_again_if_it_comes_back(world, told):
    row = world.add()
    world.ok("move", row, "blocked", "--reason", "No access.")
    assert told() == told() == [f"BLOCKED row {row}"]
    world.ok("move", row, "ready"), told(), world.ok("move", row, "blocked", "--reason", "Still none.")
    assert told() == [f"BLOCKED row {row}"] * 2


def test_a_need_that_a_killed_sender_had_claimed_is_told_once_the_claim_runs_out(world, told):
    root = world.add(kind="root")
    assert board_waits.claim_needs(world.session().board, uuid.uuid4(), timedelta(minutes=1)).total == 1
    assert told() == []
    world.pass_time(61)
    assert told() == [f"ROOT row {root}"]


def test_each_prompt_is_told_but_not_again_after_its_seat_could_not_be_read(waiting, told):
    counts = []
    for state, turn in (("prompt", "1"), ("unreadable", ""), ("prompt", "1"), ("prompt", "2")):
        waiting.record(Finding(ReadingKind.TERMINAL, "a", state, "rm -r build", turn))
        counts.append(len(told()))
    assert counts == [1, 1, 1, 2]


def test_a_login_that_may_not_write_still_tells_once(world, told, monkeypatch):
    root = world.add(kind="root")
    monkeypatch.setenv("WORKBOARD_URL", make_conninfo(world.url, options="-c role=workboard_reader"))
    assert told() == told() == [f"ROOT row {root}"]


def test_a_row_at_the_cap_on_attempts_is_not_told_again_when_a_dispatch_blocks_it(world, told):
    world.configure("[dispatch]\nmax_attempts = 1")
    row = world.add()
    world.ok("take", row, seat="a"), world.ok("release", "--to", "ready", seat="a")
    assert told() == [f"ATTEMPTS row {row}"]
    world.workboard("dispatch", row, "--to", "a")
    assert world.row(row)["state"] == "blocked"
    assert told() == [f"ATTEMPTS row {row}"]
