"""The autopilot with real terminals and runners."""

import os
import signal
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.support.autopilot import running
from tests.support.world import wait_for
from workboard.board.dispatches import DispatchLog
from workboard.core import state
from workboard.core.decoding import decode_files
from workboard.core.dispatches import Send, SendOutcome, Waiver
from workboard.core.rests import Limit, LimitKind
from workboard.workflows.seats import detect

FINISH = "work-task release --to done --evidence Counted."


def quicken(pilot, **seats):
    pilot.world.tables[-1] = '[autopilot]\ninterval = "300ms"\nnudge_after = "1s"'
    pilot.world.configure(seats=seats)


def kept_runner(world):
    return next(iter(decode_files(state.kept_runners(world.home), dict).values()), {})


def test_a_row_goes_from_free_through_review_to_merged(pilot, world):
    quicken(pilot, a='vendor = "scripted"')
    world.repo(keys="auto_merge = true")
    row = world.add(repo="api")
    later = world.add(kind="research", after=(row,))
    with running():
        wait_for(lambda: world.row(row)["state"] == "in_review", 120)
        world.ok("review", row, "--verdict", "approve", "--commit", world.row(row)["head_commit"])
        wait_for(lambda: world.row(later)["state"] == "done", 120)
    done = [(event["data"]["action"], event["row_id"]) for event in pilot.events()]
    assert {("launch", None), ("dispatch", row), ("merge", row), ("dispatch", later)} <= set(done)
    assert world.sql("select from workboard.dispatches where outcome = 'refused'") == []


@pytest.mark.slow
def test_an_idle_holder_is_reminded_and_a_dead_one_restarted_though_tmux_was_killed(pilot, floor, world):
    quicken(pilot, a='vendor = "scripted"')
    floor.launch("a")
    floor.act("a", "hold")
    row = world.add(kind="research")
    with running():
        wait_for(lambda: any(event["data"]["action"] == "remind" for event in pilot.events()), 120)
        floor.tmux("kill-server")
        wait_for(lambda: world.row(row)["state"] == "done", 120)
    assert "restart" in [event["data"]["action"] for event in pilot.events()]


@pytest.mark.slow
def test_an_agent_that_keeps_exiting_is_launched_five_times_and_then_is_a_need(pilot, world):
    world.configure('[vendors.broken]\nlike = "scripted"\ncommand = "no-such-agent"', seats={"a": 'vendor = "broken"'})
    assert [pilot.later() for _ in range(6)] == [[("launch", None, "failed")]] * 5 + [[]]
    assert pilot.needs() == [("launch", None, "a")]
    assert world.workboard("autopilot", "resume", "--json").json["retried"] == 1
    assert pilot.once() == [("launch", None, "failed")]
    assert pilot.needs() == []


@pytest.mark.slow
def test_a_runner_is_kept_going_never_doubled_paused_and_drained(pilot, world):
    quicken(pilot, night=f'vendor = "scripted", run = "{FINISH}"')
    first = world.spawn("workboard", "autopilot", "run")
    try:
        pid = wait_for(lambda: kept_runner(world).get("pid"))
    finally:
        first.kill()
        first.communicate()
    try:
        world.workboard("autopilot", "pause")
        row = world.add(kind="research")
        with running():
            rounds = world.sql("select max(read_at) as at from workboard_private.readings")
            wait_for(lambda: world.sql("select max(read_at) as at from workboard_private.readings") != rounds)
            assert world.ok("why", row)["reason"] == "paused"
            world.workboard("autopilot", "resume")
            wait_for(lambda: world.row(row)["state"] == "done")
            assert kept_runner(world)["pid"] == pid
        wait_for(lambda: not any(each["running"] for each in world.workboard("health", "--json").json["runners"]))
    except BaseException:
        os.kill(pid, signal.SIGKILL)
        raise


@pytest.mark.parametrize("program", ["no-such-agent", "./no-such-agent"])
def test_a_misspelt_headless_command_spends_no_attempt(pilot, world, program):
    world.configure(seats={"night": f'vendor = "scripted", run = "{program} -p"'})
    assert pilot.once() == [("start_runner", None, "failed")]
    assert "no-such-agent is not" in pilot.reasons[0]


@pytest.mark.slow
def test_a_relative_headless_command_is_found_beside_the_roster(pilot, world):
    script = world.home / "agent.sh"
    script.write_text(f'#!/bin/sh\ntest "$1" = -p && {FINISH}\n')
    script.chmod(0o755)
    world.configure(seats={"night": 'vendor = "scripted", run = "./agent.sh -p"'})
    row = world.add(kind="research")
    pilot.once()
    assert wait_for(lambda: world.ok("show", row)["row"]["attempts"])
    wait_for(lambda: not any(each["running"] for each in world.workboard("health", "--json").json["runners"]))
    assert world.row(row)["state"] == "done"


@pytest.mark.slow
def test_a_kept_runner_gives_up_no_later_than_dispatch_would(pilot, world):
    world.configure("[dispatch]\nmax_attempts = 1", seats={"night": 'vendor = "scripted", run = "false"'})
    row = world.add(kind="research")
    pilot.once()
    assert wait_for(lambda: world.ok("show", row)["row"]["attempts"])
    wait_for(lambda: not any(each["running"] for each in world.workboard("health", "--json").json["runners"]))
    assert world.row(row)["state"] == "blocked"


def test_launching_every_seat_leaves_out_the_headless(pilot, world):
    world.configure(seats={"night": 'vendor = "scripted", run = "true"'})
    for verb in ("launch", "relaunch"):
        assert world.workboard("seat", verb, "--json").json["seats"] == []


@pytest.mark.slow
@pytest.mark.parametrize(("other_account", "expected"), [("main", "resume"), ("spare", "hand_over")])
def test_a_row_at_a_limit_goes_with_its_files_to_another_account_or_else_is_resumed(
    pilot, floor, world, monkeypatch, other_account, expected
):
    world.repo()
    world.configure(seats={"a": 'vendor = "scripted", account = "main"'})
    floor.launch("a")
    floor.act("a", "hold")
    row = world.add(repo="api")
    floor.dispatch(0, row, "a")
    worktree = wait_for(lambda: world.sql("select worktree from workboard.leases where worktree is not null"))
    Path(worktree[0]["worktree"], "half.txt").write_text("Half done.\n")
    floor.await_state("a", "idle")
    world.configure(seats={"b": f'vendor = "scripted", account = "{other_account}"'})
    limits = {"a": Limit(LimitKind.USAGE, "Usage limit reached", datetime.now(UTC) + timedelta(minutes=30), "once")}
    monkeypatch.setattr(detect, "at_terminal", lambda terminal: limits.get(terminal.seat.name))

    done = pilot.once()
    if expected == "resume":
        assert done == [("launch", None, "launched")]
        assert world.workboard("budget", "resume", "scripted", "--account", "main").code == 0
        with running():
            wait_for(lambda: pilot.events("woken"))
        assert pilot.events("woken")[0]["data"]["why"] == "resume"
        assert world.row(row)["holder"] == "a"
    else:
        assert {("hand_over", row, "handed_over"), ("dispatch", row, "started")} <= set(done)
        floor.await_row(row, "in_review")
        (taken,) = world.sql("select worktree from workboard_private.leases where seat = 'b'")
        assert Path(taken["worktree"], "half.txt").read_text() == "Half done.\n"


@pytest.mark.slow
def test_an_agent_that_meets_a_limit_dialog_before_its_take_is_replaced(pilot, floor, world, monkeypatch):
    world.configure(seats={"a": 'vendor = "scripted"'})
    floor.launch("a")
    floor.act("a", "dialog")
    row = world.add(kind="research")
    log = DispatchLog(world.session().board)
    [sent] = log.open([(row, "a")], Waiver(), [])
    log.close(sent, Send("a", row, SendOutcome.STARTED))
    monkeypatch.setattr(detect, "at_terminal", lambda _: Limit(LimitKind.USAGE, "Usage limit reached", None, "once"))
    assert ("stop_agent", None, "stopped") in pilot.once()
    assert pilot.needs() == []
    assert log.facts([row]).rows[row].failed_attempts == 0


@pytest.mark.slow
def test_a_holder_that_its_answer_could_not_wake_is_woken_and_finishes(pilot, floor, world):
    world.configure(seats={"a": 'vendor = "scripted"'})
    floor.launch("a")
    row, holder = world.add(kind="research"), {"seat": "a", "instance": floor.terminal("a").launch.instance}
    world.ok("take", row, **holder)
    question = world.ok("ask", "Which port?", **holder)["row"]["id"]
    with floor.terminal("a").sender_lock():
        assert [each["outcome"] for each in world.ok("answer", question, "8080")["wakes"]] == ["withheld"]
    world.pass_time(5)
    assert pilot.once() == [("wake", row, "started")]
    floor.await_row(row, "done")


def test_a_holder_at_a_prompt_keeps_its_row_all_night(pilot, floor, world):
    world.add_seats("a")
    floor.launch("a"), floor.act("a", "dialog"), floor.await_state("a", "prompt")
    row = world.add(kind="research")
    world.ok("take", row, seat="a")
    assert pilot.once() == []
    for seconds in (1000, 5000, 5000):
        world.pass_time(seconds)
        assert pilot.once() == [("keep_lease", row, "extended")]
    assert (world.row(row)["holder"], pilot.needs()) == ("a", [("prompt", row, "a")])
