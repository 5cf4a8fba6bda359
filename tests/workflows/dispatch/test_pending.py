import os

import pytest

from tests.support.seats import outcomes
from workboard.adapters.host.processes import reference
from workboard.board.dispatches import DispatchLog
from workboard.core.dispatches import SeatState, Send, SendOutcome, SendStep, Waiver
from workboard.core.rests import Limit, LimitKind
from workboard.vendors.hooks import HookEvent, HookKind
from workboard.workflows.dispatch import pending
from workboard.workflows.dispatch.next import dispatch_next
from workboard.workflows.seats import hook_log
from workboard.workflows.seats.delivery import line_for

ALIVE = reference(os.getpid())
DEAD = ALIVE + "0"  # the same id, started at another time


def opened(world, row, step=None, *, process=DEAD, outcome=None):
    log = DispatchLog(world.session().board)
    [dispatch] = log.open([(row, "a")], Waiver(), process=process)
    if step:
        log.step(dispatch, step, began=0, clear=None)
    if outcome:
        log.close(dispatch, Send("a", row, outcome))
    return log


@pytest.mark.parametrize("step", [SendStep.CLEARING, SendStep.SUBMITTING])
def test_after_a_killed_dispatch_its_text_is_erased_and_the_row_can_be_sent(floor, world, step):
    floor.launch("a")
    row = world.add()
    opened(world, row, step)
    floor.terminal("a").paste("/clear" if step is SendStep.CLEARING else line_for(row))
    floor.await_state("a", "typed")
    assert outcomes(floor.dispatch(0, row, "a")) == {"a": ("started", None)}
    assert floor.log("outcome") == [("stopped",), ("started",)]


def test_a_persons_draft_is_not_erased_and_a_line_that_may_have_gone_is_not_sent_again(floor, world):
    floor.launch("a")
    row = world.add()
    opened(world, row, SendStep.SUBMITTING)
    floor.terminal("a").paste("my own words")
    floor.await_state("a", "typed")
    assert dispatch_next(world.session()).seats == ()
    assert (floor.terminal("a").look().draft, floor.log("outcome")) == ("my own words", [("unknown",)])

    world.pass_time(3600)
    report = dispatch_next(world.session())
    assert (report.seats, [(each.row, each.faulty) for each in report.skipped]) == ((), [(row, True)])


@pytest.mark.parametrize(("process", "left"), [(DEAD, 0), (ALIVE, 1)], ids=["dead", "alive"])
def test_a_send_is_called_off_only_once_its_dispatcher_is_dead(world, process, left):
    opened(world, world.add(), process=process)
    assert len(pending.pending(world.session())) == left


@pytest.mark.parametrize(
    ("outcome", "state", "limit", "on_its_way", "attempts"),
    [
        (SendOutcome.STARTED, SeatState.BUSY, None, True, 0),
        (SendOutcome.STARTED, SeatState.IDLE, None, False, 1),
        (SendOutcome.STARTED, SeatState.IDLE, Limit(LimitKind.USAGE, "Limit reached"), False, 0),
        (SendOutcome.STARTED, SeatState.ABSENT, None, False, 0),
        (SendOutcome.UNKNOWN, SeatState.IDLE, None, True, 0),
        (SendOutcome.UNKNOWN, SeatState.EXITED, None, False, 1),
    ],
)
def test_a_send_that_nobody_took_ends_on_proof(world, monkeypatch, outcome, state, limit, on_its_way, attempts):
    found = pending.Aftermath(state, received=False, erased=False, limit=limit)
    monkeypatch.setattr(pending, "run_on_seats", lambda session, operation, orders: [found] * len(orders))
    row = world.add()
    log = opened(world, row, SendStep.SUBMITTING, outcome=outcome)
    world.pass_time(130)
    pending.settle(world.session())
    facts = log.facts([row]).rows[row]
    assert (bool(facts.on_its_way_to), facts.failed_attempts) == (on_its_way, attempts)


@pytest.mark.parametrize(("conversation", "clear"), [("the line's", "confirmed"), ("a later one", None)])
def test_a_clear_reported_after_the_line_counts_only_if_it_began_the_lines_conversation(
    floor, world, conversation, clear
):
    row = world.add()
    opened(world, row, SendStep.SUBMITTING, outcome=SendOutcome.UNKNOWN)
    hook_log.record(world.home, "a", HookEvent(HookKind.RECEIPT, 1, session="the line's", text=line_for(row)))
    hook_log.record(world.home, "a", HookEvent(HookKind.CLEAR, 2, session=conversation))
    floor.run(0, "dispatch", "--pending")
    assert floor.log("outcome", "clear") == [("started", clear)]
