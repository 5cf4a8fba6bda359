"""What goes wrong at real terminals, acted out by the stand-in in real tmux."""

import signal
from functools import partial

import pytest

from tests.support.seats import outcomes
from tests.support.world import finish, wait_for
from workboard.board.dispatches import DispatchLog
from workboard.core.dispatches import SendStep
from workboard.vendors.hooks import HookKind
from workboard.workflows.seats import delivery
from workboard.workflows.seats.terminal import Terminal

STARTED = ("started", None)
slow = pytest.mark.slow


def test_a_dialog_before_the_send_gets_no_keys(floor, world):
    floor.launch("a")
    floor.act("a", "dialog")
    answer = floor.dispatch(1, world.add(), "a")
    assert outcomes(answer) == {"a": ("stopped", "screen")}
    assert floor.log("outcome", "gate", "step") == [("stopped", "screen", None)]

    floor.tmux.type("a", "2")
    floor.await_state("a", "idle")
    assert "Denied" in floor.tmux.screen("a")


@pytest.mark.parametrize("act", ["dialog-on-paste", pytest.param("dialog-on-row", marks=slow)])
@pytest.mark.slow
def test_a_dialog_between_the_text_and_enter_gets_no_enter(floor, world, act):
    floor.launch("a")
    floor.act("a", act)
    assert outcomes(floor.dispatch(1, world.add(), "a")) == {"a": ("stopped", "screen")}

    floor.tmux.type("a", "2")
    wait_for(lambda: "Denied" in floor.tmux.screen("a"))
    assert "Approved" not in floor.tmux.screen("a")


@slow
@pytest.mark.parametrize(("passes", "code", "outcome"), [(True, 0, STARTED), (False, 1, ("stopped", "screen"))])
def test_an_agent_that_turns_busy_just_before_enter_gets_it_only_if_that_passes(
    floor, world, monkeypatch, passes, code, outcome
):
    world.configure("[vendors.scripted.screen]\ntitle_busy = ['Loading']")
    floor.launch("a")
    floor.act("a", "hold")
    set_title = partial(floor.tmux, "select-pane", "-t", floor.tmux.pane("a").id, "-T")
    record, look, steps = DispatchLog.step, Terminal.look, []

    def record_while_it_starts_loading(log, dispatch, step, **facts):
        record(log, dispatch, step, **facts)
        if step is SendStep.SUBMITTING and step not in steps:
            set_title("Loading")
        steps.append(step)

    def look_just_before_it_has_loaded(terminal):
        seen = look(terminal)
        if passes and "Loading" in seen.reason:
            set_title("Ready")
        return seen

    monkeypatch.setattr(Terminal, "look", look_just_before_it_has_loaded)
    monkeypatch.setattr(DispatchLog, "step", record_while_it_starts_loading)
    assert outcomes(floor.dispatch(code, world.add(), "a")) == {"a": outcome}
    assert bool(floor.terminal("a").reports().last(HookKind.RECEIPT)) == passes
    assert steps.count(SendStep.SUBMITTING) == 2  # the board is asked again after the wait


@pytest.mark.slow
@pytest.mark.parametrize(
    ("act", "code", "first"),
    [pytest.param("swallow-enter", 1, ("stopped", "clear"), marks=slow), ("swallow-row", 75, ("not_started", None))],
)
def test_a_swallowed_enter_is_no_start_and_its_leftover_text_stops_the_next_send(floor, world, act, code, first):
    floor.launch("a")
    floor.act("a", act)
    row = world.add()
    assert outcomes(floor.dispatch(code, row, "a")) == {"a": first}
    leftover = floor.tmux.screen("a")

    assert outcomes(floor.dispatch(1, row, "a")) == {"a": ("stopped", "screen")}
    assert floor.tmux.screen("a") == leftover


@slow
def test_a_clear_that_stays_in_the_box_gets_one_more_enter(floor, world):
    floor.launch("a")
    floor.act("a", "swallow-one-enter", "hold")
    assert outcomes(floor.dispatch(0, world.add(), "a")) == {"a": STARTED}


@slow
def test_a_silent_seat_is_unconfirmed_is_not_sent_to_again_and_its_later_take_confirms(floor, world):
    floor.launch("a")
    floor.act("a", "silent")
    row = world.add()
    assert outcomes(floor.dispatch(75, row, "a")) == {"a": ("unknown", None)}
    assert floor.dispatch(1, row, "a")["code"] == "row"
    assert floor.dispatch(1, world.add(), "a")["code"] == "seat-free"
    assert [(each["row"], each["outcome"]) for each in floor.run(0, "dispatch", "--pending")["pending"]] == [
        (row, "unknown")
    ]

    floor.act("a")
    floor.await_row(row, "done")
    assert floor.log("outcome", "taken_by")[0] == ("started", "a")
    assert floor.run(0, "dispatch", "--pending")["pending"] == []


def test_no_byte_reaches_a_seat_whose_name_begins_with_the_one_asked_for(floor, world):
    world.add_seats("seat-1", "seat-10")
    floor.launch("seat-10")
    before = floor.tmux.screen("seat-10")
    assert outcomes(floor.dispatch(1, world.add(), "seat-1")) == {"seat-1": ("stopped", "screen")}
    assert floor.tmux.screen("seat-10") == before


@pytest.mark.slow
def test_only_an_agents_own_pane_is_used_and_never_as_a_shell_or_in_copy_mode(floor, world, tmp_path):
    floor.launch("a", "b", "c")
    floor.act("a", "hold")
    typed_in_split = tmp_path / "split"
    floor.tmux("split-window", "-t", floor.tmux.pane("a").id, f"cat > {typed_in_split}")
    floor.tmux("respawn-pane", "-k", "-t", floor.tmux.pane("b").id, "sh")
    floor.tmux("copy-mode", "-t", floor.tmux.pane("c").id)
    floor.await_state("a", "idle")

    answer = floor.dispatch(75, world.add(), "a", "b", "c")
    assert outcomes(answer) == {"a": STARTED, "b": ("stopped", "screen"), "c": ("stopped", "screen")}
    assert typed_in_split.read_text() == ""
    assert "clear" not in floor.tmux.screen("b")
    assert floor.tmux.pane("c").in_mode


@slow
def test_keys_are_not_sent_where_tmux_would_copy_them_to_other_panes(floor, world):
    floor.launch("a")
    floor.tmux("set-option", "-w", "-t", floor.tmux.pane("a").id, "synchronize-panes", "on")
    assert "synchronize-panes" in floor.dispatch(1, world.add(), "a")["message"]


@pytest.mark.slow
def test_movement_a_draft_and_a_background_task_are_not_idle_but_a_suggestion_is(floor, world):
    world.add_seats("d")
    floor.launch("a", "b", "c", "d")
    for seat, act in (("a", "spinner"), ("b", "background"), ("c", "suggest")):
        floor.act(seat, act)
    floor.tmux.type("d", "Try a row id")
    floor.await_state("d", "typed")
    assert floor.terminal("a").look().state == "idle"  # no single capture gives the spinner away

    states = {each["seat"]: each["state"] for each in floor.run(0, "seat", "status")["seats"]}
    assert states == {"a": "busy", "b": "busy", "c": "idle", "d": "typed"}


@slow
def test_a_clear_that_is_reported_only_with_the_next_prompt_is_unconfirmed_until_then(floor, world):
    world.configure('[vendors.scripted]\nclear_confirmed_by = "next-prompt"')
    floor.launch("a", "b")
    floor.act("a", "late-clear", "hold")
    floor.act("b", "late-clear", "swallow-row")
    answer = floor.dispatch(75, [world.add(), world.add()], "a", "b")
    assert [(each["outcome"], each["clear"]) for each in answer["seats"]] == [
        ("started", "confirmed"),
        ("not_started", "unconfirmed"),
    ]

    # A person submits the line that was left, and the hook's word reaches the log.
    line = floor.terminal("b").look().draft
    floor.tmux.type("b", "", "C-u")
    floor.act("b", "late-clear", "hold")
    floor.tmux.type("b", line, "Enter")
    wait_for(lambda: floor.terminal("b").reports().received(line))
    floor.run(0, "dispatch", "--pending")
    assert floor.log("outcome", "clear") == [("started", "confirmed")] * 2


@slow
def test_a_clear_that_is_reported_just_after_its_prompt_is_waited_for(floor, world):
    world.configure('[vendors.scripted]\nclear_confirmed_by = "next-prompt"')
    floor.launch("a")
    floor.act("a", "clear-after-prompt", "hold")
    [send] = floor.dispatch(0, world.add(), "a")["seats"]
    assert (send["outcome"], send["clear"]) == ("started", "confirmed")


@slow
def test_a_clear_that_is_never_reported_is_waited_for_only_until_the_turn_moves_on(floor, world, monkeypatch):
    monkeypatch.setattr(delivery, "_SETTLES", 3600)
    world.configure(
        '[vendors.scripted]\nclear_confirmed_by = "next-prompt"\nclear_command = "/effort none"'  # it clears nothing
    )
    floor.launch("a")
    floor.act("a", "hold")
    [send] = floor.dispatch(0, world.add(), "a")["seats"]
    assert (send["outcome"], send["clear"]) == ("started", "unconfirmed")


@slow
def test_without_hooks_the_clear_is_unconfirmed_and_the_screen_shows_the_start(floor, world):
    floor.launch("a")
    floor.act("a", "no-hooks", "hold")
    [send] = floor.dispatch(0, world.add(), "a")["seats"]
    assert (send["outcome"], send["clear"]) == ("started", "unconfirmed")


@slow
def test_a_seat_that_goes_mid_dispatch_is_reported_and_the_others_proceed(floor, world):
    world.configure('[vendors.slow]\nlike = "scripted"\npaste_wait = "3s"', seats={"d": 'vendor = "slow"'})
    floor.launch("a", "b", "d")
    floor.act("a", "hold")
    floor.act("b", "exit-on-clear")
    rows = [world.add() for _ in range(3)]
    running = world.spawn("workboard", "dispatch", *rows, "--to", "a", "--to", "b", "--to", "d", "--json")
    wait_for(lambda: "/clear" in floor.tmux.screen("d"))
    floor.tmux("kill-pane", "-t", floor.tmux.pane("d").id)

    result = finish(running)
    assert result.code == 75
    assert outcomes(result.json) == {"a": STARTED, "b": ("stopped", "clear"), "d": ("stopped", "screen")}


@slow
def test_a_row_that_fails_on_every_seat_is_blocked_and_not_sent_for_ever(floor, world):
    floor.launch("a", "b", "c")
    row = world.add()
    for attempt, seat in enumerate("abc", 1):
        floor.act(seat, "fail")
        floor.dispatch(0, row, seat)
        released = "select seq from workboard.events where kind = 'released'"
        wait_for(lambda: len(world.sql(released)) == attempt)  # noqa: B023

    assert floor.dispatch(1, row)["code"] == "row"
    assert (world.row(row)["state"], world.row(row)["reason"]) == ("blocked", f"row {row} has failed on 3 attempts")


def test_a_seat_has_one_sender_at_a_time(floor, world):
    with floor.terminal("a").sender_lock():
        assert outcomes(floor.dispatch(1, world.add(), "a")) == {"a": ("stopped", "sender")}


@slow
def test_two_dispatchers_at_once_get_one_row_into_a_seat(floor, world):
    floor.launch("a")
    floor.act("a", "hold")
    running = [world.spawn("workboard", "dispatch", world.add(), "--to", "a") for _ in range(2)]
    assert sorted(finish(each).code for each in running) == [0, 1]
    assert floor.tmux.screen("a").count("work-task take") == 1


@slow
def test_ctrl_c_calls_the_send_off_and_frees_the_row(floor, world):
    world.configure('[vendors.scripted]\npaste_wait = "3s"')
    floor.launch("a")
    running = world.spawn("workboard", "dispatch", world.add(), "--to", "a")
    wait_for(lambda: "/clear" in floor.tmux.screen("a"))
    running.send_signal(signal.SIGINT)
    assert finish(running).code != 0
    assert floor.log("outcome", "on_its_way") == [("stopped", False)]
    assert "work-task take" not in floor.tmux.screen("a")
