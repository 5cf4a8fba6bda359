"""Following up sends that no take has answered: late receipts, killed dispatchers, and seats that never acted."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime

from workboard.adapters.host.processes import is_dead
from workboard.board.dispatches import DispatchLog, Excuse, OpenDispatch
from workboard.core.dispatches import Clear, Route, SeatState, SendOutcome, SendStep
from workboard.core.rests import Limit
from workboard.workflows.gates.registry import SENDER, TerminalCase
from workboard.workflows.limits import rests
from workboard.workflows.machines.calls import Failure, Operation, run_on_seats
from workboard.workflows.seats import detect
from workboard.workflows.seats.delivery import line_for
from workboard.workflows.seats.terminal import Terminal
from workboard.workflows.work.session import Session

_ENTER_TAKES = 0.5  # seconds
_ERASE_SHOWS = 5
_MAY_LEAVE_TEXT = (SendOutcome.SENDING, SendOutcome.NOT_STARTED)


@dataclass(frozen=True)
class Pending:
    seat: str
    row: int
    outcome: SendOutcome
    at: datetime
    on_its_way: bool
    advice: str


@dataclass(frozen=True)
class ReceiptOrder:
    seat: str
    row: int
    began: float


@dataclass(frozen=True)
class Receipts:
    received: bool
    cleared: bool


@dataclass(frozen=True)
class FollowUpOrder:
    seat: str
    row: int
    began: float
    erase: bool  # the send may have left its text in the input box
    launched: bool = False


@dataclass(frozen=True)
class Aftermath:
    """A terminal some time after a send. `erased` proves that the row's line was never submitted."""

    state: SeatState
    received: bool
    erased: bool
    limit: Limit | None


def pending(session: Session) -> list[Pending]:
    settle(session, only_killed=True)
    collect_receipts(session)
    return [
        Pending(each.send.seat, each.send.row, each.send.outcome, each.at, each.on_its_way, _advice(each))
        for each in DispatchLog(session.board).unfinished()
        if not each.settled or (each.held_for_it and each.send.outcome is not SendOutcome.STARTED)
    ]


def settle(session: Session, skip_seats: Collection[str] = (), *, only_killed: bool = False) -> None:
    """Close the sends whose dispatcher was killed, and end those that their seats are provably not acting on."""
    log, grace = DispatchLog(session.board), session.roster.autopilot.nudge_after.total_seconds()
    due: dict[str, OpenDispatch] = {}
    for each in log.unfinished():
        seat, sending = each.send.seat, each.send.outcome is SendOutcome.SENDING
        killed = sending and (is_dead(each.process) or not each.on_its_way)
        if not (killed or (not (each.settled or sending or only_killed) and each.age >= grace)):
            continue
        if killed and (each.step is None or seat not in session.roster.seats):
            _close_killed(log, each, None)
        elif seat not in session.roster.seats:
            log.settle(each.id, "its seat is no longer in the roster")
        elif seat not in skip_seats:
            due[seat] = each

    orders = [
        FollowUpOrder(
            seat, each.send.row, each.began or 0, each.send.outcome in _MAY_LEAVE_TEXT, each.route is Route.LAUNCH
        )
        for seat, each in due.items()
    ]
    for each, found in zip(due.values(), run_on_seats(session, FOLLOW_UP, orders), strict=True):
        if isinstance(found, Failure):
            continue
        if each.send.outcome is SendOutcome.SENDING:
            _close_killed(log, each, found)
        else:
            _settle_untaken(session, log, each, found)


def _close_killed(log: DispatchLog, each: OpenDispatch, found: Aftermath | None) -> None:
    """Record what came of a send that nobody saw the end of. If Enter may have been pressed, that is `unknown`."""
    send = replace(each.send, outcome=SendOutcome.STOPPED, gate=SENDER.name, detail="its dispatcher was killed")
    if found and found.received:
        detail = "its agent received the line" if each.route is Route.LAUNCH else "its hook reported the line"
        send = replace(send, outcome=SendOutcome.STARTED, detail=detail)
    log.close(each.id, send, certain=bool(found and found.erased))


def _settle_untaken(session: Session, log: DispatchLog, each: OpenDispatch, found: Aftermath) -> None:
    # An idle screen proves that a turn has ended only if one was seen to begin. A slow agent may not have begun it yet.
    had_its_chance = found.received or each.send.outcome is not SendOutcome.UNKNOWN or not each.on_its_way
    if found.received and each.send.outcome is not SendOutcome.STARTED:
        log.confirm(each.id, received=True, cleared=False)
    if found.erased and each.route is Route.LAUNCH:
        log.settle(each.id, "its launcher did not take the row", Excuse.STOPPED)
    elif found.limit:
        rests.rest(session, each.send.seat, found.limit)
        log.settle(each.id, found.limit.words, Excuse.LIMIT)
    elif found.state is SeatState.ABSENT:
        log.settle(each.id, "its terminal is gone", Excuse.OUTAGE)
    elif found.state is SeatState.EXITED or (found.state is SeatState.IDLE and had_its_chance):
        log.settle(each.id, f"the seat is {found.state}, and has not taken the row")


def _follow_up(session: Session, order: FollowUpOrder) -> Aftermath:
    terminal, line = Terminal(session, order.seat), line_for(order.row)
    erased = False
    if order.erase:
        # On another machine, a sender outlives its dispatcher.
        with terminal.sender_lock(wait=0.1) as won:
            SENDER.enforce(TerminalCase(sender_busy=not won))
            _erase(terminal, terminal.vendor.clear_command)
            erased = _erase(terminal, line)
    look, launch = terminal.steady_look(), terminal.launch
    unlaunched = order.launched and not (launch and launch.started_with(line, order.began))
    unsent = (erased or unlaunched) and (look.state is SeatState.IDLE or look.vacant)
    return Aftermath(look.state, terminal.received(line, order.began), unsent, detect.at_terminal(terminal))


def _erase(terminal: Terminal, text: str) -> bool:
    """Empty the input box if it holds exactly this text, which is ours, and no Enter is about to take it."""
    if not (terminal.pane and terminal.look().shows(text)):
        return False
    if not terminal.wait_for(lambda look: not look.shows(text), _ENTER_TAKES).shows(text):
        return False
    terminal.tmux.erase(terminal.pane.id, len(text))
    return terminal.wait_for(lambda look: look.state is not SeatState.TYPED, _ERASE_SHOWS).state is SeatState.IDLE


def collect_receipts(session: Session) -> None:
    """Copy to the log what the seats' hooks have reported since their senders stopped looking."""
    log = DispatchLog(session.board)
    last_sends = {
        each.send.seat: each
        for each in log.unfinished()
        if each.step is SendStep.SUBMITTING and each.send.seat in session.roster.seats
    }
    orders = [ReceiptOrder(seat, each.send.row, each.began or 0) for seat, each in last_sends.items()]
    for each, receipts in zip(last_sends.values(), run_on_seats(session, RECEIPTS, orders), strict=True):
        if isinstance(receipts, Failure):
            continue
        late = receipts.received and each.send.outcome is not SendOutcome.STARTED
        cleared = receipts.cleared and each.send.clear is not Clear.CONFIRMED
        if late or cleared:
            log.confirm(each.id, received=late, cleared=cleared)


def _read_receipts(session: Session, order: ReceiptOrder) -> Receipts:
    terminal, line = Terminal(session, order.seat), line_for(order.row)
    reports = terminal.reports().since(order.began)
    return Receipts(terminal.received(line, order.began), reports.received(line) and reports.before(line).cleared)


def _advice(each: OpenDispatch) -> str:
    if each.send.outcome is SendOutcome.NOT_STARTED:
        return "the line was left in its input box: submit or erase it there"
    if each.send.outcome is SendOutcome.SENDING:
        return (
            "being sent" if each.on_its_way else f"its sender died at step {each.step or 'none'}: look at the terminal"
        )
    if each.held_for_it:
        return "its launcher took the row, and nothing shows that the agent started: look at the terminal"
    if not each.on_its_way:
        return "never taken: look at the terminal, then dispatch it again"
    if each.send.outcome is SendOutcome.STARTED:
        return "started, and not taken yet"
    return "nothing shows that it started: look at the terminal, and don't resend"


RECEIPTS = Operation("receipts", ReceiptOrder, Receipts, _read_receipts, needs_board=False)
FOLLOW_UP = Operation("follow-up", FollowUpOrder, Aftermath, _follow_up, needs_board=False)
