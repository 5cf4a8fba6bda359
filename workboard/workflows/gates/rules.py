"""What a gate is: a name, a rule in words, and a pure function from readings to an objection."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, Self, TypeVar

from workboard.board.dispatches import RowFacts, SeatFacts
from workboard.core.dispatches import SeatState
from workboard.core.errors import RefusedError
from workboard.core.roster.model import Seat
from workboard.workflows.seats.screen import ABSENT, TerminalReading
from workboard.workflows.seats.survey import Survey

Readings = TypeVar("Readings")


class Objection(NamedTuple):
    message: str
    hint: str = ""


@dataclass(frozen=True)
class Gate(Generic[Readings]):
    name: str
    judge: Callable[[Readings], Objection | None]
    rule: str
    waivable: bool = True  # false for those that protect a live terminal

    def refusal(self, readings: Readings) -> RefusedError | None:
        objection = self.judge(readings)
        return RefusedError(self.name, *objection) if objection else None

    def enforce(self, readings: Readings) -> None:
        if refusal := self.refusal(readings):
            raise refusal


# The judges that run before any seat is touched.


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
        if row is None or row.holder or row.not_ready or row.on_its_way_to:
            return False
        return row.failed_attempts >= self.max_attempts


def roster(case: Case) -> Objection | None:
    row, seat = case.row, case.seat
    if not case.roster_synced:
        return Objection("the roster file has changed since the board last read it", "Run: workboard roster sync")
    if row and seat and (why := row.unsuited.get(seat.name)):
        return Objection(why.message, why.hint)
    return None


def row(case: Case) -> Objection | None:
    row = case.row
    if row is None:
        return None
    if row.holder:
        return Objection(f"row {row.id} is held by {row.holder}")
    if row.not_ready:
        return Objection(row.not_ready, f"See why: work-task show {row.id}")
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


# The judges that run seat by seat, at its terminal.


_HINTS = {
    SeatState.ABSENT: "Start it: workboard seat launch",
    SeatState.EXITED: "Start it again: workboard seat launch",
    SeatState.PROMPT: "Answer it in the seat's terminal.",
    SeatState.TYPED: "Submit or erase it in the seat's terminal.",
}
# Words that one spelling of a model's name has and another lacks: the maker, a release date, the context size.
_INCIDENTAL = re.compile(r"claude|\d{8}|\b\d+m\b|context")


@dataclass(frozen=True)
class ModelChoice:
    """The model and effort that a row is to be worked on with. None accepts any."""

    model: str | None = None
    effort: str | None = None

    @classmethod
    def of(cls, row: RowFacts, seat: Seat) -> Self:
        return cls(next(iter(row.tagged("model")), seat.model), next(iter(row.tagged("effort")), seat.effort))


@dataclass(frozen=True)
class TerminalCase:
    """The readings at one seat, at one moment of a send."""

    look: TerminalReading = ABSENT
    sender_busy: bool = False
    clear_command: str | None = None  # once it has been sent
    wish: ModelChoice = ModelChoice()


def sender(visit: TerminalCase) -> Objection | None:
    return Objection("another sender is working on this seat") if visit.sender_busy else None


def screen(visit: TerminalCase) -> Objection | None:
    look = visit.look
    return None if look.state is SeatState.IDLE else not_ready(look)


def not_ready(look: TerminalReading) -> Objection:
    return Objection(f"{look.state}: {look.reason}", _HINTS.get(look.state, ""))


def clear(visit: TerminalCase) -> Objection | None:
    if visit.clear_command is None or visit.look.state is SeatState.IDLE:
        return None
    if visit.look.shows(visit.clear_command):
        return Objection(f"{visit.clear_command} is still in the input box after two Enters", _HINTS[SeatState.TYPED])
    message, hint = not_ready(visit.look)
    return Objection(f"after the clear it is {message}", hint)


def effort(visit: TerminalCase) -> Objection | None:
    wish, look = visit.wish, visit.look
    hint = "Change it in the terminal, or start afresh with the roster's: workboard seat relaunch"
    if wish.model and not (look.model and _same_model(wish.model, look.model)):
        return Objection(f"its model is {look.model or 'unknown'}, and {wish.model} is wanted", hint)
    if wish.effort and wish.effort.lower() != (look.effort or "").lower():
        return Objection(f"its effort is {look.effort or 'unknown'}, and {wish.effort} is wanted", hint)
    return None


def _same_model(wanted: str, seen: str) -> bool:
    """A flag, a hook and a footer each spell it their own way: opus, claude-opus-5-6, Opus 5.6."""
    asked, shown = (re.findall(r"[a-z]+|\d+", _INCIDENTAL.sub(" ", name.lower())) for name in (wanted, seen))
    return asked == shown or (len(asked) == 1 and asked[0].isalpha() and asked[0] in shown)
