from dataclasses import replace

import pytest

from workboard.adapters.terminal.classify import Screen
from workboard.adapters.terminal.tmux import Pane
from workboard.core.dispatches import SeatState
from workboard.vendors.hooks import HookEvent, HookKind
from workboard.workflows.seats.hook_log import Reports
from workboard.workflows.seats.launches import Launch
from workboard.workflows.seats.screen import HOOK_VETO, combine

PANE = Pane("%1", "a", 1, dead=False, in_mode=False, input_off=False, synchronized=False, command="agent", title="")
IDLE = Screen(SeatState.IDLE, "")


@pytest.mark.parametrize("kind", [HookKind.RECEIPT, HookKind.TOOL, HookKind.PROMPT])
def test_a_hook_in_mid_turn_outweighs_an_idle_screen_but_not_for_ever(kind):
    reports = Reports((HookEvent(kind, at=0),))
    assert combine(PANE, IDLE, reports, None, now=1).state == "busy"
    assert combine(PANE, IDLE, reports, None, now=HOOK_VETO + 1).state == "idle"


def test_a_hooks_veto_is_no_evidence_that_a_sent_row_has_started():
    assert not combine(PANE, IDLE, Reports((HookEvent(HookKind.RECEIPT, at=0),)), None, now=1).working


def test_pasted_text_gets_no_enter_if_a_turn_began_behind_it():
    typed = Screen(SeatState.TYPED, "", text="/clear")
    assert not combine(PANE, typed, Reports((HookEvent(HookKind.RECEIPT, at=0),)), None, now=1).shows("/clear")


def test_enter_needs_exactly_the_text_however_it_wraps_and_no_dialog():
    typed = Screen(SeatState.TYPED, "", text="Work on\nrow 42")
    look = combine(PANE, typed, Reports(), None, 0)
    assert (look.shows("Work on row 42"), look.shows("Work on row 4")) == (True, False)
    assert not combine(PANE, replace(typed, state=SeatState.PROMPT), Reports(), None, 0).shows("Work on row 42")


def test_an_ended_turn_does_not_outweigh_a_dialog():
    assert (
        combine(PANE, Screen(SeatState.PROMPT, ""), Reports((HookEvent(HookKind.TURN_END, at=0),)), None, 1).state
        == "prompt"
    )


@pytest.mark.parametrize("flag", ["dead", "in_mode", "input_off", "synchronized"])
def test_text_is_never_ready_for_enter_in_a_pane_that_would_misdeliver_it(flag):
    typed = Screen(SeatState.TYPED, "", text="/clear")
    assert combine(PANE, typed, Reports(), None, 0).shows("/clear")
    assert not combine(replace(PANE, **{flag: True}), typed, Reports(), None, 0).shows("/clear")


def test_the_screen_outranks_the_hook_and_the_hook_the_launch_on_model_and_effort():
    reports = Reports((HookEvent(HookKind.TURN_END, at=0, model="hook", effort="hook"),))
    look = combine(PANE, replace(IDLE, model="screen"), reports, Launch("launch", "launch"), 1)
    assert (look.model, look.effort) == ("screen", "hook")
