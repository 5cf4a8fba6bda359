"""Which row goes to which seat, and what the gates before any seat say to it. Pure: the readings are taken first."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from workboard.board.dispatches import Allowance, Facts
from workboard.core.budget import Account, Budgets
from workboard.core.dispatches import SeatState, Survey
from workboard.core.errors import InvalidError, RefusedError
from workboard.core.roster.model import Roster, Seat
from workboard.workflows.gates.registry import (
    BEFORE_ANY_SEAT,
    GATES,
    HOST,
    SCREEN,
    SEAT_BY_SEAT,
    Case,
    ModelChoice,
    TerminalCase,
)
from workboard.workflows.machines.calls import Failure


@dataclass(frozen=True)
class DispatchReadings:
    """All that was read for one dispatch."""

    roster: Roster
    roster_synced: bool
    facts: Facts
    brief_faults: Mapping[int, tuple[str, ...]]
    surveys: Mapping[str, Survey | Failure]
    budgets: Budgets

    def case(self, row: int, seat: Seat | None, starting: Sequence[Seat] = ()) -> Case:
        """Gather what the gates judge of a row and a seat. `starting` are all the seats that would start, it too."""
        case = Case(
            self.facts.rows[row],
            roster_synced=self.roster_synced,
            max_attempts=self.roster.dispatch.max_attempts,
            brief_faults=self.brief_faults[row],
        )
        if seat is None:
            return case
        survey = self.surveys.get(seat.name)
        case = replace(case, seat=seat, seat_facts=self.facts.seat(seat.name))
        if not isinstance(survey, Survey):
            return case
        return replace(case, survey=survey, over_budget=self.budgets.refusal(self._reachable(starting)))

    def allowances(self, starting: Sequence[Seat]) -> list[Allowance]:
        """What the `budget` gate relied on, for the board to check again under its lock."""
        found = []
        for account, count in Counter(map(Account.of, self._reachable(starting))).items():
            seats = [seat for seat in self.roster.seats.values() if Account.of(seat) == account]
            budget = self.budgets.of(seats[0])
            if budget.room is not None:
                most = budget.on_its_way + budget.room - count
                found.append(Allowance(str(account), tuple(seat.name for seat in seats), most))
        return found

    def out_of_reach(self, seat: Seat) -> RefusedError | None:
        """Why no sender can be run for this seat. It stops this seat alone."""
        survey = self.surveys.get(seat.name)
        if survey is None:
            return RefusedError(SCREEN.name, f"{seat.name} is a person, and has no terminal", "See: work-task inbox")
        if isinstance(survey, Failure):
            return RefusedError(HOST.name if survey.code == HOST.name else SCREEN.name, survey.message, survey.hint)
        return None

    def terminal_case(self, row: int, seat: Seat) -> TerminalCase:
        """What a sender would find, going by the survey."""
        survey = self.surveys.get(seat.name)
        if not isinstance(survey, Survey) or survey.look is None:
            return TerminalCase()
        return TerminalCase(survey.look, survey.sender_busy, wanted=ModelChoice.of(self.facts.rows[row], seat))

    def _reachable(self, seats: Sequence[Seat]) -> list[Seat]:
        return [seat for seat in seats if isinstance(self.surveys.get(seat.name), Survey)]


@dataclass(frozen=True)
class Pairing:
    """A row and its seat; or, if no seat would do, the refusal of the one that came closest."""

    row: int
    seat: Seat | None
    no_seat: RefusedError | None = None


def pair(rows: Sequence[int], seats: Sequence[Seat]) -> list[Pairing]:
    """Pair rows with the named seats, in order. One row goes to all of them, to race for it."""
    if len(rows) not in (1, len(seats)):
        hint = "Name a seat for each row, or one row and the seats that race for it, or leave out --to."
        raise InvalidError("usage", f"{len(rows)} rows can't be paired with {len(seats)} seats", hint)
    return [Pairing(rows[place % len(rows)], seat) for place, seat in enumerate(seats)]


def choose(rows: Sequence[int], readings: DispatchReadings, waived: Sequence[str]) -> list[Pairing]:
    """Choose an idle seat for each row: the most quota left first, and among equals the one that can do least.

    Rework goes to its author before all others, and then to the author's family.
    """

    def preference(seat: Seat) -> tuple[float, int]:
        left = readings.budgets.of(seat).left_percent
        return -(100 if left is None else left), len(seat.can)

    def refusal(row: int, seat: Seat, chosen: Sequence[Seat]) -> RefusedError | None:
        case, terminal = readings.case(row, seat, [*chosen, seat]), readings.terminal_case(row, seat)
        refusals = [
            *(gate.refusal(case) for gate in BEFORE_ANY_SEAT if gate.name not in waived),
            readings.out_of_reach(seat),
            *(gate.refusal(terminal) for gate in SEAT_BY_SEAT if gate.name not in waived),
        ]
        return next(filter(None, refusals), None)

    free = sorted((seat for seat in readings.roster.seats.values() if not seat.is_human), key=preference)
    chosen: list[Seat] = []
    pairings = {}
    # The row that fewest seats can take picks first, or an easy row would use up its only seat.
    for row in sorted(rows, key=lambda row: sum(refusal(row, seat, []) is None for seat in free)):
        refusals = {}
        first = readings.facts.rows[row].preferred
        for seat in sorted(free, key=lambda seat: first.index(seat.name) if seat.name in first else len(first)):
            if (found := refusal(row, seat, chosen)) is None:
                free.remove(seat)
                chosen.append(seat)
                pairings[row] = Pairing(row, seat)
                break
            refusals[seat.name] = found
        else:
            pairings[row] = Pairing(row, None, _closest(row, refusals, readings))
    return [pairings[row] for row in rows]


def _closest(row: int, refusals: Mapping[str, RefusedError], readings: DispatchReadings) -> RefusedError:
    if not refusals:
        return RefusedError(
            "seat-free", f"no seat is left for row {row}", "Send fewer rows, or add seats to the roster."
        )
    order = [gate.name for gate in GATES]

    def closeness(seat: str) -> tuple[bool, int]:
        """Rank a seat by how far it got. One that is not running says least about what is wrong."""
        running = readings.terminal_case(row, readings.roster.seat(seat)).look.state is not SeatState.ABSENT
        return running, order.index(refusals[seat].code)

    seat = max(refusals, key=closeness)
    refusal = refusals[seat]
    return RefusedError(refusal.code, f"no seat can take row {row}; closest is {seat}: {refusal.message}", refusal.hint)
