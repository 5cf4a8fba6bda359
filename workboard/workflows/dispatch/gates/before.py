"""The judges that run before any seat is touched."""

from dataclasses import dataclass

from workboard.board.dispatches import RowFacts, SeatFacts
from workboard.core.errors import RefusedError
from workboard.core.roster.model import Seat
from workboard.core.rows import State
from workboard.workflows.dispatch.gates.gate import Objection
from workboard.workflows.dispatch.survey import Survey


@dataclass(frozen=True)
class Case:
    """The readings about one row and one seat. A relaunch has no row, and a row that nobody can take has no seat."""

    row: RowFacts | None = None
    seat: Seat | None = None
    standing: SeatFacts = SeatFacts()  # noqa: RUF009  (frozen)
    survey: Survey | None = None
    roster_synced: bool = True
    max_attempts: int = 3
    brief_faults: tuple[str, ...] = ()
    over_budget: RefusedError | None = None

    @property
    def worn_out(self) -> bool:
        """Whether the row is free, and only its failures stand against sending it again."""
        row = self.row
        if row is None or row.state is not State.READY or row.holder or row.waiting_for or row.on_its_way_to:
            return False
        return row.failed_attempts >= self.max_attempts


def roster(case: Case) -> Objection | None:
    row, seat = case.row, case.seat
    if not case.roster_synced:
        return Objection("the roster file has changed since the board last read it", "Run: workboard roster sync")
    if row is None:
        return None
    if row.kind.for_people and not (seat and seat.is_human):
        return Objection(f"row {row.id} is a {row.kind} row, which goes only to a person", "See: work-task inbox")
    if seat and (lacking := [need for need in row.tagged("needs") if need not in seat.can]):
        return Objection(f"row {row.id} needs {', '.join(lacking)}, which is not in the `can` of {seat.name}")
    if seat and row.reviewers is not None and seat.name not in row.reviewers:
        hint = f"These may: {', '.join(row.reviewers) or 'no seat in the roster'}."
        return Objection(f"row {row.id} is a review that {seat.name} may not take", hint)
    return None


def row(case: Case) -> Objection | None:
    row = case.row
    if row is None:
        return None
    if row.holder:
        return Objection(f"row {row.id} is held by {row.holder}")
    if row.state is not State.READY:
        return Objection(f"row {row.id} is {row.state}, not ready", f"See why: work-task show {row.id}")
    if row.waiting_for:
        return Objection(f"row {row.id} waits for {_rows(row.waiting_for)}")
    if row.on_its_way_to:
        message = f"row {row.id} is already on its way to {', '.join(row.on_its_way_to)}"
        return Objection(message, "Follow it up: workboard dispatch --pending")
    if case.worn_out:
        hint = f"Mend the cause, then: work-task move {row.id} ready"
        return Objection(f"row {row.id} has failed on {row.failed_attempts} attempts", hint)
    return None


def brief(case: Case) -> Objection | None:
    if case.row and case.brief_faults:
        message = f"the brief of row {case.row.id} is not usable: {'; '.join(case.brief_faults)}"
        return Objection(message, f"Mend it: work-task edit {case.row.id}")
    return None


def capacity(case: Case) -> Objection | None:
    return (
        Objection(case.row.no_room, "Send it when a row in flight is done.") if case.row and case.row.no_room else None
    )


def budget(case: Case) -> Objection | None:
    return _objection(case.over_budget)


def host(case: Case) -> Objection | None:
    if case.seat and case.survey:
        return _objection(case.survey.pressure.refusal(case.seat.host or "this machine"))
    return None


def seat_free(case: Case) -> Objection | None:
    if case.seat is None:
        return None
    name, standing = case.seat.name, case.standing
    if standing.holds:
        return Objection(f"{name} holds {_rows(standing.holds)}")
    if standing.awaits:
        message = f"{name} was sent {_rows(standing.awaits)} and has not taken it yet"
        return Objection(message, "Follow it up: workboard dispatch --pending")
    if case.survey and case.survey.unsaved:
        return Objection(f"{name} has {case.survey.unsaved}", "Commit it, or move it away, first.")
    return None


def _objection(refusal: RefusedError | None) -> Objection | None:
    return Objection(refusal.message, refusal.hint) if refusal else None


def _rows(ids: tuple[int, ...]) -> str:
    return f"{'row' if len(ids) == 1 else 'rows'} {', '.join(map(str, ids))}"
