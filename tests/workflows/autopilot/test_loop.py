"""One active autopilot, the roster that it follows, and what it outlasts."""

import os
import signal
from datetime import timedelta

import pytest

from tests.support.autopilot import running
from tests.support.world import run_in_process, wait_for
from workboard.board import autopilot as board_autopilot
from workboard.board.autopilot import FencedBoard
from workboard.board.server.private import PrivateServer
from workboard.core.errors import LeaseLostError
from workboard.workflows.autopilot.lease import AutopilotLease

INTERVAL = timedelta(seconds=1)


def test_a_standby_takes_over_when_the_lease_runs_out_and_the_frozen_one_can_write_nothing(world):
    frozen, standby = (AutopilotLease(world.session().board) for _ in range(2))
    frozen.keep(INTERVAL)
    standby.keep(INTERVAL)
    assert (standby.holder, standby.rival.machine) == (None, os.uname().nodename)
    row, board = world.add(), FencedBoard(world.url, frozen.holder, revive=lambda: False)
    board.call("note", None, {"id": row, "text": "Still active."})

    world.pass_time(60)
    standby.keep(INTERVAL)
    assert standby.holder
    with pytest.raises(LeaseLostError):
        board.call("note", None, {"id": row, "text": "Deposed."})
    assert not board_autopilot.renew(board, frozen.holder, INTERVAL)
    frozen.give_up()
    assert board_autopilot.records(board).active
    board.close()


def test_one_that_was_killed_on_this_machine_is_replaced_at_once(pilot, world):
    campaign = world.add(kind="campaign")
    world.ok("move", world.add(parent=campaign, kind="research"), "done", "--evidence", "Counted.")
    AutopilotLease(world.session().board).keep(timedelta(hours=1))
    assert world.workboard("autopilot", "status", "--json").json["running"]
    assert pilot.once() == []

    world.sql("update workboard_private.autopilot set process = process || '0'")  # another start time
    assert not world.workboard("autopilot", "status", "--json").json["running"]
    assert pilot.once() == [("close_campaign", campaign, "done")]


def test_its_work_is_no_need_just_after_an_outage_that_kept_it_from_renewing(world):
    world.go_back_before_postgres_started()
    campaign = world.add(kind="campaign")
    world.ok("move", world.add(parent=campaign, kind="research"), "done", "--evidence", "Counted.")
    AutopilotLease(world.session().board).keep(INTERVAL)
    world.pass_time(1800)
    assert world.ok("why", campaign)["actor"] == "autopilot"
    world.pass_time(1860)
    assert world.ok("why", campaign)["actor"] == "operator"


def test_a_broken_roster_is_a_need_and_the_last_good_one_stays_in_force_for_seats_too(pilot, world):
    pilot.once()
    row = world.add(kind="research")
    pilot.edit_roster("[seats]", "[seats")
    assert pilot.once() == []
    assert pilot.needs() == [("roster", None, None)]
    assert world.ok("take", row)["lease"]["rows"] == [row]
    assert "the last good one is in force" in world.workboard("seat", "status").err
    assert [world.workboard("roster", verb).code for verb in ("check", "sync")] == [2, 2]

    pilot.edit_roster("[seats", '[seats]\nthird = { vendor = "human" }')
    assert pilot.once() == [("sync_roster", None, "synced")]
    assert pilot.needs() == []
    assert world.ok("note", row, "I am here.", seat="third")


def test_a_broken_roster_with_no_good_one_before_it_is_an_error(pilot, world):
    pilot.edit_roster("[seats]", "[seats")
    assert world.workboard("autopilot", "run", "--json").json["code"] == "bad_roster"


@pytest.mark.slow
def test_an_edit_that_lowers_the_bar_for_a_merge_waits_for_a_persons_sync(pilot, world):
    world.repo(keys="auto_merge = true\napprovals = 2")
    row = pilot.submit()
    pilot.once()
    pilot.edit_roster("approvals = 2", "approvals = 1")
    assert pilot.once() == []
    assert ("roster", None, None) in pilot.needs()
    assert world.workboard("roster", "sync").code == 0
    assert ("merge", row, "merged") in pilot.once()
    assert pilot.needs() == []


def test_a_notify_command_that_fails_silences_no_need(pilot, world):
    told = world.folder / "told" / "lines"
    world.configure(f"[notify]\ncommand = 'echo \"$WORKBOARD_LINE\" >> {told}'")
    row = world.add(kind="question")
    assert pilot.once() == [("notify", None, "failed")]
    told.parent.mkdir()
    assert pilot.later() == [("notify", None, "told")]
    assert pilot.later() == []
    assert told.read_text().count(f"row {row}") == 1


@pytest.mark.slow
def test_it_restarts_a_postgres_that_was_killed_and_not_one_that_was_stopped(tmp_path, monkeypatch, request):
    monkeypatch.setenv("WORKBOARD_HOME", str(tmp_path))
    (tmp_path / "roster.toml").write_text('[autopilot]\ninterval = "100ms"\n[seats]\noperator = { vendor = "human" }')
    server = PrivateServer(tmp_path)
    request.addfinalizer(server.remove)
    with server.lock():
        server.create(durable=False)
    assert run_in_process("workboard", ["init"]).code == 0
    with running() as lines:
        killed = server.pid
        os.kill(killed, signal.SIGKILL)
        wait_for(lambda: server.pid not in (None, killed) and server.cluster.has_started())

        assert run_in_process("workboard", ["db", "stop"]).code == 0
        wait_for(lambda: "the board was stopped" in lines[-1])
        assert server.pid is None
        assert run_in_process("workboard", ["db", "start"]).code == 0
        wait_for(lambda: lines[-1] == "active")
