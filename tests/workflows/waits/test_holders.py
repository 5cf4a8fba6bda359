"""What a held row waits for, by readings that are given and by those of real terminals."""

import os
import re
import signal
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.support.seats import Floor
from tests.support.tmux import private_tmux
from tests.support.world import wait_for
from workboard.board.waits import Finding, ReadingKind
from workboard.core.rests import Limit, LimitKind
from workboard.vendors.hooks import HookEvent, HookKind
from workboard.workflows.limits import rests
from workboard.workflows.seats import hook_log
from workboard.workflows.waits import readings
from workboard.workflows.waits.terminals import dialog_text

SCREENS = Path(__file__).parents[2] / "adapters/terminal/screens"


@pytest.fixture
def floor(world, monkeypatch):
    with private_tmux() as tmux:
        yield Floor(world, tmux, monkeypatch)


@pytest.fixture
def row(world):
    return world.ok("take", world.add(), "--for", "24h", seat="a")["lease"]["rows"][0]


def terminal(state, **more):
    return Finding(ReadingKind.TERMINAL, "a", state, "as read", **more)


@pytest.mark.parametrize(
    ("state", "reason", "alone", "driven"),
    [
        ("busy", "working", "seat", "seat"),
        ("background", "working", "seat", "seat"),
        ("absent", "working", "seat", "seat"),
        ("idle", "idle", "operator", "autopilot"),
        ("typed", "idle", "operator", "autopilot"),
        ("limited", "limited", "operator", "autopilot"),
        ("prompt", "prompt", "operator", "operator"),
        ("unreadable", "seat_unreadable", "operator", "operator"),
    ],
)
def test_what_a_terminal_has_shown_for_a_while_says_who_must_act(world, waiting, row, state, reason, alone, driven):
    waiting.record(terminal(state)), world.pass_time(150), waiting.record(terminal(state))
    assert waiting.of(row) == (reason, alone)
    waiting.start_autopilot()
    assert waiting.of(row) == (reason, driven)


def test_idleness_is_counted_only_between_readings_of_one_turn(world, waiting, row):
    waiting.record(terminal("idle", token="first turn")), world.pass_time(150)
    assert waiting.of(row) == ("working", "seat")
    waiting.record(terminal("idle", token="second turn"))
    assert waiting.of(row) == ("working", "seat")


def test_a_seat_that_is_never_nudged_is_the_operators_even_with_an_autopilot(world, waiting, row):
    world.add_seats("a", keys='vendor = "scripted", dispatch = false')
    waiting.start_autopilot(), waiting.record(terminal("idle")), world.pass_time(150), waiting.record(terminal("idle"))
    assert waiting.of(row) == ("idle", "operator")


def test_a_limit_is_times_until_it_resets(world, waiting, row):
    rests.rest(world.session(), "a", Limit(LimitKind.USAGE, "Limit reached", datetime.now(UTC) + timedelta(minutes=10)))
    waiting.record(terminal("limited"))
    assert waiting.of(row) == ("limited", "time")
    world.pass_time(700)
    assert waiting.of(row) == ("limited", "operator")


def test_a_seat_that_sleeps_on_an_answer_is_to_be_woken(world, waiting, row):
    question = world.ok("ask", "Which currency do refunds use?", seat="a")["row"]["id"]
    waiting.start_autopilot(), waiting.record(terminal("background")), world.pass_time(600)
    assert waiting.of(row) == ("answer", "row")
    world.ok("answer", question, "The order's own.")
    assert waiting.of(row) == ("answered", "autopilot")
    world.ok("inbox", seat="a")
    assert waiting.of(row) == ("working", "seat")


def test_a_removed_seats_live_lease_is_a_need_and_its_step_frees_it(world, waiting, row):
    del world.seats["a"]
    world.configure()
    assert waiting.of(row) == ("removed_seat", "operator")
    world.ok(*world.ok("show", row)["next"].split()[1:])
    assert waiting.of(row) == ("free", "autopilot")


def test_a_reader_that_finds_no_terminal_does_not_hide_the_prompt_that_another_saw(waiting, row):
    waiting.record(terminal("prompt")), waiting.record(terminal("absent"), reader="a laptop")
    assert waiting.needs() == [("prompt", row)]
    waiting.record(terminal("absent"))
    assert waiting.needs() == []


def test_a_holder_is_told_how_to_release_whatever_was_last_read_of_it(world, waiting, row):
    waiting.record(terminal("prompt"))
    assert "work-task release" in world.ok("show", row, seat="a")["next"]
    assert "tmux attach" in world.ok("show", row)["next"]


def test_a_silent_holder_is_found_but_a_person_works_at_their_own_pace(world, floor, waiting, row):
    world.configure('[fleet]\ninterval = "5m"')
    own = world.ok("take", world.add(), "--for", "24h")["lease"]["rows"][0]
    world.pass_time(11 * 60)
    assert world.ok("why", row)["reason"] == "silent"
    assert waiting.needs() == [("silent", row)]
    assert waiting.of(own) == ("working", "seat")


def test_a_real_agent_that_forgets_to_release_and_then_dies_is_seen_with_no_autopilot(world, floor, waiting):
    world.configure('[autopilot]\nnudge_after = "1m"')
    floor.launch("a")
    launch = floor.terminal("a").launch
    row = world.ok("take", world.add(), seat="a", instance=launch.instance)["lease"]["rows"][0]
    assert world.ok("why", row)["actor"] == "seat"
    world.pass_time(90)
    assert [(need["kind"], need["row"], need["seat"]) for need in floor.run(0, "top")["needs"]] == [("idle", row, "a")]

    os.kill(launch.pid, signal.SIGKILL)
    wait_for(lambda: world.ok("why", row)["reason"] == "dead")
    assert waiting.of(row) == ("dead", "operator")
    waiting.start_autopilot()
    assert waiting.of(row) == ("dead", "autopilot")
    world.ok("release", row, "--force", "--to", "ready", "--reason", "It died."), world.ok("take", row, seat="b")
    assert waiting.of(row) == ("working", "seat")


def test_a_prompt_shows_its_hooks_command_and_how_long_it_has_waited(world, floor):
    floor.launch("a"), floor.act("a", "dialog"), floor.await_state("a", "prompt")
    asked = HookEvent(HookKind.PROMPT, time.time() - 600, floor.terminal("a").launch.instance, command="rm -r build")
    hook_log.record(world.home, "a", asked)
    answer = floor.run(0, "top")
    (need,) = answer["needs"]
    assert (need["kind"], need["row"], need["seat"], need["title"]) == ("prompt", None, "a", "rm -r build")
    assert datetime.fromisoformat(answer["now"]) - datetime.fromisoformat(need["since"]) >= timedelta(minutes=10)
    assert "tmux attach -t a" in need["next"]


def test_a_seat_that_was_woken_is_given_time_though_it_never_reads_its_inbox(world, waiting, row):
    question = world.ok("ask", "Which currency do refunds use?", seat="a")["row"]["id"]
    waiting.start_autopilot(), waiting.record(terminal("idle")), world.ok("answer", question, "The order's own.")
    world.pass_time(150), waiting.record(terminal("idle"))
    world.sql("set search_path = workboard_private"), world.sql("select log('woken', %s, null)", row)
    assert waiting.of(row) == ("working", "seat")
    world.pass_time(150), waiting.record(terminal("idle"))
    assert waiting.of(row) == ("idle", "autopilot")


def test_a_host_that_cannot_be_read_is_never_nothing(world, floor, waiting, row, tmp_path, monkeypatch):
    (tmp_path / "ssh").write_text("#!/bin/sh\necho 'No route to host' >&2\nexit 255\n")
    (tmp_path / "ssh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    world.configure('[hosts.far]\nssh = "far"', seats={"b": 'vendor = "scripted", host = "far"'})
    assert world.workboard("top").out.startswith("No need is known, but not all could be read")
    far = world.ok("take", world.add(), seat="b")["lease"]["rows"][0]
    readings.refresh(world.session())
    assert waiting.needs() == [("seat_unreadable", far)]


@pytest.mark.parametrize("capture", sorted(SCREENS.glob("*/permission*.ansi")), ids=lambda path: path.parent.name)
def test_a_real_permission_dialog_gives_its_command(capture):
    assert {"touch", "sleep"} & set(re.findall(r"\w+", dialog_text(capture.read_text())[:400]))
