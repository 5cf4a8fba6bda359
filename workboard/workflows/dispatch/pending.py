"""Sends that the coordinator still has to follow up, after any receipts that came late have been counted."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from workboard.board.dispatches import DispatchLog, OpenDispatch
from workboard.core.dispatches import Clear, SendOutcome, SendStep
from workboard.workflows.machines.calls import Failure, Operation, run_on_seats
from workboard.workflows.seats.delivery import line_for
from workboard.workflows.seats.terminal import Terminal
from workboard.workflows.work.session import Session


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


def pending(session: Session) -> list[Pending]:
    collect_receipts(session)
    return [
        Pending(each.send.seat, each.send.row, each.send.outcome, each.at, each.on_its_way, _advice(each))
        for each in DispatchLog(session.board).unfinished()
        if not each.settled
    ]


def settle(session: Session, skip_seats: Collection[str] = ()) -> None:
    """Count the receipts that came late for sends whose result is not known."""
    unknown = (each for each in DispatchLog(session.board).unfinished() if each.send.outcome is SendOutcome.UNKNOWN)
    if any(not each.settled and each.send.seat not in skip_seats for each in unknown):
        collect_receipts(session, skip_seats)


def collect_receipts(session: Session, skip_seats: Collection[str] = ()) -> None:
    """Copy to the log what the seats' hooks have reported since their senders stopped looking."""
    log = DispatchLog(session.board)
    last_sends = {
        each.send.seat: each
        for each in log.unfinished()
        if each.step is SendStep.SUBMITTING and each.send.seat in session.roster.seats.keys() - skip_seats
    }
    orders = [ReceiptOrder(seat, each.send.row, each.began or 0) for seat, each in last_sends.items()]
    for each, receipts in zip(last_sends.values(), run_on_seats(session, RECEIPTS, orders), strict=True):
        if isinstance(receipts, Failure):
            continue
        received = receipts.received and each.send.outcome is not SendOutcome.STARTED
        cleared = receipts.cleared and each.send.clear is not Clear.CONFIRMED
        if received or cleared:
            log.confirm(each.id, received=received, cleared=cleared)


def _read_receipts(session: Session, order: ReceiptOrder) -> Receipts:
    reports = Terminal(session, order.seat).reports().since(order.began)
    line = line_for(order.row)
    # A clear that follows the line is somebody's later one, and says nothing of this send.
    before_line = next((place for place, event in enumerate(reports.events) if event.is_receipt_of(line)), None)
    earlier = reports._replace(events=reports.events[:before_line])
    return Receipts(before_line is not None, before_line is not None and earlier.cleared)


def _advice(each: OpenDispatch) -> str:
    if each.send.outcome is SendOutcome.NOT_STARTED:
        return "the line was left in its input box: submit or erase it there"
    if each.send.outcome is SendOutcome.SENDING:
        return (
            "being sent" if each.on_its_way else f"its sender died at step {each.step or 'none'}: look at the terminal"
        )
    if not each.on_its_way:
        return "never taken: look at the terminal, then dispatch it again"
    if each.send.outcome is SendOutcome.STARTED:
        return "started, and not taken yet"
    return "nothing shows that it started: look at the terminal, and don't resend"


RECEIPTS = Operation("receipts", ReceiptOrder, Receipts, _read_receipts, needs_board=False)
