"""Telling a seat something: the words go to its inbox, and one fixed line wakes its agent to read them.

A wake clears nothing, and passes the same screen gates as a dispatch. An agent that can't be typed at hears of its
message from its next hook, if it has hooks.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from workboard.board import inbox as board_inbox
from workboard.board import leases
from workboard.board.inbox import Answered, Message
from workboard.core import text
from workboard.core.dispatches import SeatState
from workboard.core.errors import WorkboardError
from workboard.workflows.gates.registry import SCREEN, SENDER, TerminalCase
from workboard.workflows.machines.calls import Failure, Operation, run_on_seats
from workboard.workflows.seats import delivery, hook_log
from workboard.workflows.seats.terminal import Terminal
from workboard.workflows.work import inbox
from workboard.workflows.work.session import Session

_WATCH_ENDS = 3  # seconds for a `watch inbox` in the background to end, which the message has just made it do


class WakeReason(StrEnum):
    MESSAGE = "message"
    REPLY = "reply"  # answered, with no row to go on with
    ANSWERED = "answered"
    EXPIRED = "expired"  # answered, after the asker's lease ran out
    REMINDER = "reminder"
    RESUME = "resume"  # after a usage limit or an error of the model's API


class WakeOutcome(StrEnum):
    """In the last three, Enter was not pressed."""

    STARTED = "started"
    NOT_STARTED = "not_started"
    UNKNOWN = "unknown"
    WITHHELD = "withheld"  # by a gate or an error
    NO_TERMINAL = "no_terminal"  # a person's seat, or a headless one
    MOVED_ON = "moved_on"  # the seat no longer holds the row


# A take of a row that the seat holds gives its lease again, with the worktree.
_CARRY_ON = 'Run "work-task take {row}", then do what "work-task show {row}" says.'
_LINES = {
    WakeReason.MESSAGE: 'You have a message: run "work-task inbox".',
    WakeReason.REPLY: 'Row {row}: your question is answered. Run "work-task inbox".',
    WakeReason.ANSWERED: 'Row {row}: your question is answered. Read "work-task inbox". ' + _CARRY_ON,
    WakeReason.EXPIRED: 'Row {row}: your question is answered. Read "work-task inbox". ' + _CARRY_ON,
    WakeReason.REMINDER: "Row {row} is not released yet. " + _CARRY_ON,
    WakeReason.RESUME: "Row {row}: your last turn was cut short. " + _CARRY_ON,
}
_ABOUT_A_MESSAGE = (WakeReason.MESSAGE, WakeReason.REPLY, WakeReason.ANSWERED, WakeReason.EXPIRED)
_FOR_THE_HOLDER = (WakeReason.ANSWERED, WakeReason.REMINDER, WakeReason.RESUME)


@dataclass(frozen=True)
class WakeOrder:
    seat: str
    row: int | None
    why: WakeReason


@dataclass(frozen=True)
class Wake:
    seat: str
    row: int | None
    outcome: WakeOutcome
    detail: str

    @property
    def summary(self) -> str:
        if self.outcome is WakeOutcome.STARTED:
            return f"woke {self.seat}"
        return f"{self.seat} was not seen to wake, and the message waits in its inbox: {self.detail}"


class Told(NamedTuple):
    message: Message
    wake: Wake


def tell(session: Session, seat: str, words: str) -> Told:
    """Put a message in the seat's inbox, and wake the seat if that is safe."""
    name = session.roster.seat(seat).name
    message = board_inbox.send(session.board, session.actor, name, text.filled("message", words, text.MAX_NOTE))
    return Told(message, wake(session, name, None, WakeReason.MESSAGE))


def answer(session: Session, question: int, words: str) -> tuple[Answered, list[Wake]]:
    """Answer a question, and wake those who waited for it. The answer stands whatever comes of the wakes."""
    answered, askers = inbox.answer(session, question, words)
    orders = [
        WakeOrder(asker.seat, asker.row, WakeReason(asker.why))
        for asker in askers
        if asker.seat in session.roster.seats
    ]
    return answered, _wake_all(session, orders)


def wake(session: Session, seat: str, row: int | None, why: WakeReason) -> Wake:
    """Type the line for `why` at the seat's agent, if it is provably idle. What stops that is in the result."""
    return _wake_all(session, [WakeOrder(seat, row, why)])[0]


def _wake_all(session: Session, orders: Sequence[WakeOrder]) -> list[Wake]:
    seats = [session.roster.seat(order.seat) for order in orders]
    typed = [order for order, seat in zip(orders, seats, strict=True) if not (seat.is_human or seat.run)]
    results: Sequence[Wake | Failure]
    try:
        results = run_on_seats(session, WAKE, typed)
    except WorkboardError as error:
        results = [Failure.of(error)] * len(typed)
    wakes = {order: Wake(order.seat, order.row, WakeOutcome.NO_TERMINAL, "it has no terminal") for order in orders}
    for order, result in zip(typed, results, strict=True):
        if isinstance(result, Failure):
            result = Wake(order.seat, order.row, WakeOutcome.WITHHELD, str(result))
        wakes[order] = result
    return list(wakes.values())


def _wake_here(session: Session, order: WakeOrder) -> Wake:
    """Wake the agent, or else leave word for its hook. This runs on the seat's machine."""
    terminal = Terminal(session, order.seat)
    try:
        with terminal.sender_lock(wait=0.1) as won:
            SENDER.enforce(TerminalCase(sender_busy=not won))
            return _type_line(session, terminal, order)
    except WorkboardError:
        if order.why in _ABOUT_A_MESSAGE:
            hook_log.flag_unread(session.settings.home, order.seat)
        raise


def _type_line(session: Session, terminal: Terminal, order: WakeOrder) -> Wake:
    look = terminal.look()
    if order.why in _ABOUT_A_MESSAGE and look.state is SeatState.BUSY and not look.working:
        terminal.wait_for(lambda look: look.working or look.state is not SeatState.BUSY, _WATCH_ENDS)
    SCREEN.enforce(TerminalCase(terminal.steady_look()))
    # Asked after the look: an agent that has just gone idle may have just released the row.
    if order.why in _FOR_THE_HOLDER:
        if not any(order.row in lease.rows for lease in leases.live(session.board, order.seat)):
            return Wake(order.seat, order.row, WakeOutcome.MOVED_ON, f"it no longer holds row {order.row}")
        SCREEN.enforce(TerminalCase(terminal.look()))
    outcome, detail = delivery.send_line(terminal, _LINES[order.why].format(row=order.row))
    with suppress(WorkboardError):  # the line has gone, which an error here would deny
        board_inbox.record_wake(session.board, session.actor, order.seat, order.row, order.why, outcome)
    return Wake(order.seat, order.row, WakeOutcome(outcome), detail)


WAKE = Operation("wake", WakeOrder, Wake, _wake_here)
