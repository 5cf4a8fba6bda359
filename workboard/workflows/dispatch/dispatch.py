"""Sending rows to seats: take the readings, pass the gates, then serve every seat at once."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from workboard.adapters.host.processes import reference
from workboard.board.dispatches import DispatchLog, Facts
from workboard.core.dispatches import NO_REPO, Send, SendOutcome, Waiver
from workboard.core.errors import InvalidError, RefusedError, UnconfirmedError, WorkboardError
from workboard.core.roster.model import Seat
from workboard.workflows.dispatch.pending import settle
from workboard.workflows.dispatch.plan import DispatchReadings, Pairing, choose, pair
from workboard.workflows.gates.readings import brief_faults, missing_files_warning
from workboard.workflows.gates.registry import (
    BEFORE_ANY_SEAT,
    BUDGET,
    CLEAR,
    EFFORT,
    GATES,
    HOST,
    ROSTER,
    ROW,
    SEAT_BY_SEAT,
    SENDER,
    ModelChoice,
)
from workboard.workflows.limits import budget, machines
from workboard.workflows.machines.calls import Failure, run_on_seats
from workboard.workflows.seats.delivery import SEND, SendOrder
from workboard.workflows.seats.survey import survey
from workboard.workflows.work.session import Session

MAX_ROWS = 1_000


@dataclass(frozen=True)
class GateVerdict:
    gate: str
    row: int
    seat: str | None
    verdict: Literal["pass", "waived", "refuse", "stop", "not_run"]
    detail: str = ""


@dataclass(frozen=True)
class DispatchReport:
    """What came of a dispatch. `refusal` stopped the whole of it. Only a dry run has `gates`."""

    seats: tuple[Send, ...] = ()
    warnings: tuple[str, ...] = ()
    gates: tuple[GateVerdict, ...] = ()
    refusal: RefusedError | None = None

    @property
    def error(self) -> WorkboardError | None:
        """The command's error: None only if every seat was seen to start, or in a dry run would be sent to."""
        if self.refusal:
            return self.refusal
        short = [send for send in self.seats if send.outcome not in (SendOutcome.STARTED, SendOutcome.WOULD_SEND)]
        # A launcher that lost a race starts no agent, and that is as it should be.
        won = {send.row for send in self.seats if send.outcome is SendOutcome.STARTED}
        short = [send for send in short if not (send.gate == ROW.name and send.row in won)]
        if not short:
            return None
        if all(send.outcome in (SendOutcome.STOPPED, SendOutcome.WOULD_SEND) for send in self.seats):
            first = short[0]
            return RefusedError(first.gate or "stopped", f"no row id was sent. {first.seat}: {first.detail}")
        return not_seen_to_start(short)


def not_seen_to_start(sends: Sequence[Send]) -> UnconfirmedError:
    message = f"not seen to start: {', '.join(send.seat for send in sends)}"
    return UnconfirmedError("unconfirmed", message, "Don't resend. Follow up with: workboard dispatch --pending")


def dispatch(
    session: Session,
    rows: Sequence[int],
    to: Sequence[str] = (),
    *,
    waiver: Waiver | None = None,
    dry_run: bool = False,
) -> DispatchReport:
    """Send each row to a seat of `to`, or to one that is chosen for it."""
    waiver = waiver or Waiver()
    rows = list(dict.fromkeys(rows))
    if not 1 <= len(rows) <= MAX_ROWS:
        raise InvalidError("usage", f"name from 1 to {MAX_ROWS:,} rows", "To follow up earlier ones: --pending")
    log = DispatchLog(session.board, session.actor)
    if not dry_run:
        settle(session)
    facts = log.facts(rows)
    if facts.roster_digest != session.roster.digest:
        log = DispatchLog(session.board)  # the board may not know the acting seat yet, and must still log the refusal
    _require_known(session, None if dry_run else log, facts, rows, to)

    named = [session.roster.seat(name) for name in dict.fromkeys(to)]
    pairings = pair(rows, named) if named else []
    readings = _read(session, facts, named, with_screen=dry_run or not named)
    pairings = pairings or choose(rows, readings, waiver.gates)
    warnings = tuple(filter(None, (missing_files_warning(session, row) for row in facts.rows.values())))

    refused = next(_refusals(readings, pairings, waiver), None)
    if dry_run:
        return _dry_run(readings, pairings, waiver, warnings, refused[1] if refused else None)
    if refused:
        return _refuse(log, readings, *refused, warnings)
    sends = [(each.row, each.seat) for each in pairings if each.seat]
    allowances = [] if BUDGET.name in waiver.gates else readings.allowances([seat for _, seat in sends])
    try:
        ids = log.open([(row, seat.name) for row, seat in sends], waiver, allowances, process=reference(os.getpid()))
    except RefusedError as lost_race:
        return _refuse(log, readings, pairings[0], lost_race, warnings)
    return DispatchReport(send_opened(session, log, readings, dict(zip(ids, sends, strict=True)), waiver), warnings)


def _require_known(
    session: Session, log: DispatchLog | None, facts: Facts, rows: Sequence[int], seats: Sequence[str]
) -> None:
    """Reject an unknown seat or row as bad input, and log that under its gate."""
    for name in seats:
        try:
            session.roster.seat(name)
        except InvalidError as error:
            if log:
                log.refuse(ROSTER.name, error.message, row=rows[0], seat=None)
            raise InvalidError(ROSTER.name, error.message, error.hint) from None
    for row in rows:
        if row not in facts.rows:
            if log:
                log.refuse(ROW.name, f"there is no row {row}", row=row, seat=None)
            raise InvalidError(ROW.name, f"there is no row {row}", "Find it: work-task ls --all WORDS")


def _read(session: Session, facts: Facts, named: Sequence[Seat], *, with_screen: bool) -> DispatchReadings:
    faults = {row.id: brief_faults(session, row) for row in facts.rows.values()}
    seats = named or [seat for seat in session.roster.seats.values() if seat.takes_dispatches]
    surveys = survey(session, [seat for seat in seats if not seat.run], facts, with_screen=with_screen)
    hosts = {seat.host for seat in seats}
    elsewhere = [seat for seat in session.roster.seats.values() if seat.host not in hosts]
    machines.read_meters(session, seats, among=elsewhere)
    # After the survey, which brings each machine's meters up to date.
    return DispatchReadings(
        session.roster, facts.roster_digest == session.roster.digest, facts, faults, surveys, budget.read(session)
    )


def _refusals(
    readings: DispatchReadings, pairings: Sequence[Pairing], waiver: Waiver
) -> Iterator[tuple[Pairing, RefusedError]]:
    """Yield what would refuse the whole dispatch, in the order of the gates."""
    starting = [each.seat for each in pairings if each.seat]
    cases = [readings.case(each.row, each.seat, starting) for each in pairings]
    for gate in BEFORE_ANY_SEAT:
        for each, case in zip(pairings, cases, strict=True):
            if gate.name not in waiver.gates and (refusal := gate.refusal(case)):
                yield each, refusal
    yield from ((each, each.no_seat) for each in pairings if each.no_seat)


def _refuse(
    log: DispatchLog, readings: DispatchReadings, at: Pairing, refusal: RefusedError, warnings: tuple[str, ...]
) -> DispatchReport:
    block = refusal.code == ROW.name and readings.case(at.row, None).out_of_attempts
    log.refuse(refusal.code, refusal.message, row=at.row, seat=at.seat.name if at.seat else None, block=block)
    if block:
        refusal = RefusedError(refusal.code, f"{refusal.message}, and is now blocked", refusal.hint)
    return DispatchReport(warnings=warnings, refusal=refusal)


def send_opened(
    session: Session, log: DispatchLog, readings: DispatchReadings, opened: dict[int, tuple[int, Seat]], waiver: Waiver
) -> tuple[Send, ...]:
    """Serve every seat at once. `opened` has the row and seat of each dispatch, by its id."""
    orders = []
    sends = {}
    for dispatch_id, (row, seat) in opened.items():
        if stop := readings.out_of_reach(seat):
            sends[dispatch_id] = log.close(dispatch_id, _stopped(row, seat.name, stop))
        else:
            wanted = ModelChoice() if EFFORT.name in waiver.gates else ModelChoice.of(readings.facts.rows[row], seat)
            orders.append(SendOrder(seat.name, row, dispatch_id, wanted, readings.facts.rows[row].repo or NO_REPO))

    def give_up(order: SendOrder, gate: str, why: str) -> Send:
        return log.close(order.dispatch, Send(order.seat, order.row, SendOutcome.STOPPED, gate, why), certain=False)

    try:
        results = run_on_seats(session, SEND, orders)
    except BaseException:
        for order in orders:  # a sender whose dispatch is closed is refused its next step
            give_up(order, SENDER.name, "the dispatcher was interrupted")
        raise
    for order, result in zip(orders, results, strict=True):
        if isinstance(result, Failure):
            result = give_up(order, HOST.name if result.code == HOST.name else SENDER.name, str(result))
        sends[order.dispatch] = result
    return tuple(sends[dispatch_id] for dispatch_id in opened)


def _dry_run(
    readings: DispatchReadings,
    pairings: Sequence[Pairing],
    waiver: Waiver,
    warnings: tuple[str, ...],
    refusal: RefusedError | None,
) -> DispatchReport:
    """Give every gate's verdict on every pairing, and touch nothing."""
    starting = [each.seat for each in pairings if each.seat]
    verdicts = []
    sends = []
    for each in pairings:
        case = readings.case(each.row, each.seat, starting)
        objections = {gate.name: gate.refusal(case) for gate in BEFORE_ANY_SEAT}
        stop = readings.out_of_reach(each.seat) if each.seat else each.no_seat
        if stop:
            objections[stop.code] = objections.get(stop.code) or stop
        elif each.seat:
            terminal = readings.terminal_case(each.row, each.seat)
            objections |= {gate.name: gate.refusal(terminal) for gate in SEAT_BY_SEAT if gate is not CLEAR}

        name = each.seat.name if each.seat else None
        for gate in GATES:
            objection = objections.get(gate.name)
            if objection is None:
                verdicts.append(
                    GateVerdict(gate.name, each.row, name, "pass" if gate.name in objections else "not_run")
                )
            elif gate.name in waiver.gates and objection is not stop:
                verdicts.append(GateVerdict(gate.name, each.row, name, "waived", objection.message))
            else:
                whole = name is None or (gate in BEFORE_ANY_SEAT and objection is not stop)
                verdicts.append(
                    GateVerdict(gate.name, each.row, name, "refuse" if whole else "stop", objection.message)
                )
                stop = stop or objection
        if name:
            stop = refusal or stop
            sends.append(_stopped(each.row, name, stop) if stop else Send(name, each.row, SendOutcome.WOULD_SEND))
    return DispatchReport(tuple(sends), warnings, tuple(verdicts), refusal)


def _stopped(row: int, seat: str, refusal: RefusedError) -> Send:
    return Send(seat, row, SendOutcome.STOPPED, refusal.code, str(Failure.of(refusal)))
