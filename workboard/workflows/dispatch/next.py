"""Sending as many free rows as there are seats for: `dispatch --next`, and the autopilot.

Seats are surveyed only once a row wants them. Several callers may run at once: the board gives each row, each seat
and the last room in a budget to one of them.
"""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from workboard.adapters.host.processes import reference
from workboard.board.dispatches import DispatchLog, NextRows, RowFacts, Unsuited
from workboard.core.dispatches import Send, SendOutcome, Waiver
from workboard.core.errors import RefusedError, WorkboardError
from workboard.core.roster.model import Seat
from workboard.workflows.dispatch.dispatch import MAX_ROWS, not_seen_to_start, send_opened
from workboard.workflows.dispatch.matching import Matching
from workboard.workflows.dispatch.pending import settle
from workboard.workflows.dispatch.plan import DispatchReadings, closest, honour_preferences
from workboard.workflows.gates.readings import brief_faults, missing_clone
from workboard.workflows.gates.registry import ROSTER, ROW, Case
from workboard.workflows.limits import budget, machines
from workboard.workflows.seats.survey import survey
from workboard.workflows.work.session import Session


@dataclass(frozen=True)
class Skipped:
    """A free row that was looked at and not sent. If it is `faulty`, no seat can take it until a person fixes it."""

    row: int
    gate: str
    detail: str
    hint: str = ""
    faulty: bool = False


@dataclass(frozen=True)
class HeldBack:
    """A seat with no row that could be sent nothing, or only urgent rows. `gate` may also be `pace`."""

    seat: str
    gate: str
    detail: str


@dataclass(frozen=True)
class NextReport:
    seats: tuple[Send, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    held_back: tuple[HeldBack, ...] = ()

    @property
    def error(self) -> WorkboardError | None:
        """The command's error, if a row id may have been sent and was not seen to start."""
        unseen = [send for send in self.seats if send.outcome in (SendOutcome.NOT_STARTED, SendOutcome.UNKNOWN)]
        return not_seen_to_start(unseen) if unseen else None


def dispatch_next(
    session: Session,
    *,
    repos: Collection[str] | None = None,
    skip_seats: Collection[str] = (),
    skip_rows: Collection[int] = (),
    honour_pauses: bool = True,
    dry_run: bool = False,
    opened: Callable[[], None] = lambda: None,
) -> NextReport:
    """Send reviews, then rework, then new rows, each by priority. Returns once every send has an outcome.

    A row whose seat is stopped by a gate is offered to the other seats. `opened` is called when dispatches are open,
    before their sends. The machine of a skipped seat is left alone, unless another seat is on it.
    """
    if not dry_run:
        settle(session, skip_seats)
    wanted = NextRows(repos=repos, skip=tuple(skip_rows), honour_pauses=honour_pauses)
    sends: tuple[Send, ...] = ()
    while True:
        report = _Round(session, wanted, {*skip_seats, *(send.seat for send in sends)}).run(opened, dry_run=dry_run)
        sends += report.seats
        if not any(send.outcome is SendOutcome.STOPPED for send in report.seats):
            return replace(report, seats=sends)


class _Round:
    """One choice of rows and seats, and its sends."""

    readings: DispatchReadings

    def __init__(self, session: Session, wanted: NextRows, skip_seats: Collection[str]) -> None:
        self.session = session
        self.wanted = wanted
        self.log = DispatchLog(session.board, session.actor)
        self.roster_seats = [seat for seat in session.roster.seats.values() if seat.name not in skip_seats]
        self.skipped: dict[int, Skipped] = {}

    def run(self, on_open: Callable[[], None], *, dry_run: bool) -> NextReport:
        session, facts = self.session, self.log.facts()
        ROSTER.enforce(Case(roster_synced=facts.roster_digest == session.roster.digest))
        seats = [seat for seat in self.roster_seats if seat.takes_dispatches and facts.seat(seat.name).is_free]
        if not (seats and self.log.next_rows(self.wanted, seats=[seat.name for seat in seats], most=1)):
            return NextReport()
        machines.read_meters(session, seats, among=self.roster_seats)
        self.readings = DispatchReadings(session.roster, True, facts, {}, {}, budget.read(session), paces=True)

        chosen = self._choose(seats)
        self._survey(list(chosen.values()))
        if any(self.readings.objection(row, seat) for row, seat in chosen.items()):
            self._survey([seat for seat in seats if seat.name not in self.readings.surveys])
            chosen = self._choose(seats)

        if dry_run:
            sends = tuple(Send(seat.name, row, SendOutcome.WOULD_SEND) for row, seat in chosen.items())
        else:
            opened = self._open(chosen)
            self._block_failing_rows()
            if opened:
                on_open()
            sends = send_opened(session, self.log, self.readings, opened, Waiver())
        held_back = (self._held_back(seat) for seat in seats if seat not in chosen.values())
        return NextReport(sends, tuple(self.skipped.values()), tuple(filter(None, held_back)))

    def _survey(self, seats: Sequence[Seat]) -> None:
        found = survey(self.session, seats, self.readings.facts, with_screen=True, quick=True)
        self.readings = replace(self.readings, surveys={**self.readings.surveys, **found})

    def _choose(self, seats: Sequence[Seat]) -> dict[int, Seat]:
        """Match rows in their order until no seat is spare. A seat that was not surveyed is taken to be idle."""
        seats = [seat for seat in seats if not self.readings.objection(None, seat)]
        paced = [seat.name for seat in seats if self.readings.budgets.of(seat).pace]
        matching = Matching(self.readings.room())
        self.skipped = {}
        while len(self.skipped) < MAX_ROWS and (spare := list(matching.spare(seats))):
            page = self.log.next_rows(
                self.wanted._replace(skip=(*self.wanted.skip, *self.skipped)),
                seats=[seat.name for seat in seats if seat not in matching.exhausted],
                paced=paced,
                chosen=list(matching.seats),
                most=max(len(spare), len(self.skipped)),
            )
            if not page:
                break
            # A row that lacks room only beside an earlier one of its page comes up again if that one is not chosen.
            for row in (row for row in page if not row.no_room):
                self._place(row, seats, matching)
        return honour_preferences(matching.seats, seats, self.readings)

    def _place(self, row: RowFacts, seats: Sequence[Seat], matching: Matching) -> None:
        self.readings = readings = self.readings.with_row(row, brief_faults(self.session, row))
        if fault := readings.objection(row.id, None) or _unanswered(row):
            self._skip(row.id, fault, faulty=True)
            return
        failed = {
            seat: Unsuited(f"the last take of row {row.id} failed: {why}") for seat, why in row.failed_takes.items()
        }
        if all(seat.name in failed for seat in seats):
            self._skip(row.id, RefusedError(ROW.name, failed[seats[0].name].message))
            return
        if fault := missing_clone(self.session, row):
            failed |= {seat.name: Unsuited(fault.message, fault.hint) for seat in seats if not seat.host}
        if failed:
            readings = self.readings = readings.without_seats(row.id, failed)
        if not matching.add(row.id, readings.options(row.id, seats)):
            if fault and not any(seat.host for seat in self.roster_seats):
                self._skip(row.id, fault, faulty=True)
            else:
                self._skip(row.id, closest(row.id, seats, list(matching.seats.values()), readings))

    def _skip(self, row: int, refusal: RefusedError, *, faulty: bool = False) -> None:
        self.skipped[row] = Skipped(row, refusal.code, refusal.message, refusal.hint, faulty)

    def _open(self, chosen: dict[int, Seat]) -> dict[int, tuple[int, Seat]]:
        """Open each dispatch by itself, so that a race which is lost costs one row."""
        opened, process = {}, reference(os.getpid())
        for row, seat in chosen.items():
            allowances = self.readings.allowances([seat])
            try:
                [dispatch] = self.log.open(
                    [(row, seat.name)], Waiver(), allowances, process=process, chosen_by=self.wanted
                )
                opened[dispatch] = row, seat
            except RefusedError as lost_race:
                self._skip(row, lost_race)
        return opened

    def _block_failing_rows(self) -> None:
        for each in self.skipped.values():
            if self.readings.case(each.row, None).out_of_attempts:
                self.log.refuse(ROW.name, each.detail, row=each.row, seat=None, block=True)

    def _held_back(self, seat: Seat) -> HeldBack | None:
        if refusal := self.readings.objection(None, seat) or self.readings.budgets.pace_refusal(seat):
            return HeldBack(seat.name, refusal.code, refusal.message)
        return None


def _unanswered(row: RowFacts) -> RefusedError | None:
    """Refuse to repeat a send, however old, while nothing proves that its seat is not acting on it."""
    if not row.unanswered_by:
        return None
    message = f"row {row.id} was sent to {row.unanswered_by[0]}, which has neither taken it nor gone idle"
    return RefusedError(ROW.name, message, f"Look at its terminal, then: workboard dispatch {row.id}")
