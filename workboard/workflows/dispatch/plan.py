"""Which row goes to which seat, and what the gates before any seat say to it. Pure: the readings are taken first."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from workboard.board.dispatches import Allowance, Facts, RowFacts, Unsuited
from workboard.core.budget import PACE, Account, Budgets
from workboard.core.dispatches import SeatState, Survey
from workboard.core.errors import InvalidError, RefusedError
from workboard.core.roster.model import Roster, Seat
from workboard.vendors.program import same_model
from workboard.workflows.dispatch.matching import Matching
from workboard.workflows.gates.registry import (
    BEFORE_ANY_SEAT,
    BUDGET,
    GATES,
    HOST,
    SCREEN,
    SEAT_BY_SEAT,
    SEAT_FREE,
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
    paces: bool = False  # the rows were not named by a person

    def with_row(self, row: RowFacts, brief_faults: tuple[str, ...]) -> Self:
        facts = replace(self.facts, rows={**self.facts.rows, row.id: row})
        return replace(self, facts=facts, brief_faults={**self.brief_faults, row.id: brief_faults})

    def without_seats(self, row: int, unsuited: Mapping[str, Unsuited]) -> Self:
        """Make the row unsuited to these seats too."""
        facts = self.facts.rows[row]
        return self.with_row(replace(facts, unsuited={**facts.unsuited, **unsuited}), self.brief_faults[row])

    def case(self, row: int | None, seat: Seat | None, starting: Sequence[Seat] = ()) -> Case:
        """Gather what the gates judge of a row and a seat. `starting` are all the seats that would start, it too."""
        case = Case(roster_synced=self.roster_synced, max_attempts=self.roster.dispatch.max_attempts)
        if row is not None:
            case = replace(case, row=self.facts.rows[row], brief_faults=self.brief_faults[row])
        if seat is None:
            return case
        survey = self.surveys.get(seat.name)
        return replace(
            case,
            seat=seat,
            seat_facts=self.facts.seat(seat.name),
            survey=survey if isinstance(survey, Survey) else None,
            over_budget=self.budgets.refusal(self._reachable(starting)) if self._reachable([seat]) else None,
        )

    def objection(
        self, row: int | None, seat: Seat | None, waived: Sequence[str] = (), *, beside: Sequence[Seat] = ()
    ) -> RefusedError | None:
        """Give the first refusal that the gates have for a row, a seat or both, with the seats `beside` it starting.

        A seat that was not surveyed passes the gates that need a survey.
        """
        case = self.case(row, seat, [*beside, seat] if seat else ())
        refusals = [gate.refusal(case) for gate in BEFORE_ANY_SEAT if gate.name not in waived]
        if seat and seat.name in self.surveys:
            terminal = self.terminal_case(row, seat)
            refusals.append(self.out_of_reach(seat))
            refusals += [gate.refusal(terminal) for gate in SEAT_BY_SEAT if gate.name not in waived]
        if seat and self.paces and case.row and case.row.can_wait:
            refusals.append(self.budgets.pace_refusal(seat))
        return next(filter(None, refusals), None)

    def options(self, row: int, seats: Sequence[Seat], waived: Sequence[str] = ()) -> list[Seat]:
        """List the seats that could take the row, best first.

        That is the seats which the row prefers, then those that the roster gives its model, then the most quota left,
        and among equals the one that can do least.
        """
        first, models = self.facts.rows[row].preferred, self.facts.rows[row].tagged("model")

        def rank(seat: Seat) -> tuple[int, bool, float, int]:
            left = self.budgets.of(seat).left_percent
            place = first.index(seat.name) if seat.name in first else len(first)
            has_model = bool(models and seat.model and same_model(models[0], seat.model))
            return place, not has_model, -(100 if left is None else left), len(seat.can)

        return sorted((seat for seat in seats if not self.objection(row, seat, waived)), key=rank)

    def room(self) -> dict[Account, int]:
        """How many more seats each account that has a limit may start."""
        budgets = self.budgets.vendors
        return {Account(each.vendor, each.account): each.room for each in budgets if each.room is not None}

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
        if seat.is_human:
            return RefusedError(SCREEN.name, f"{seat.name} is a person, and has no terminal", "See: work-task inbox")
        if seat.run:
            return RefusedError(SCREEN.name, f"{seat.name} is headless, and has no terminal", "Its runner takes rows.")
        if isinstance(survey, Failure):
            return RefusedError(HOST.name if survey.code == HOST.name else SCREEN.name, survey.message, survey.hint)
        return None

    def terminal_case(self, row: int | None, seat: Seat) -> TerminalCase:
        """What a sender would find, going by the survey."""
        survey = self.surveys.get(seat.name)
        if not isinstance(survey, Survey) or survey.look is None:
            return TerminalCase()
        if row is None:
            return TerminalCase(
                survey.look, survey.sender_busy, launch=survey.launches if survey.launches.repos else None
            )
        facts = self.facts.rows[row]
        wanted, launch = ModelChoice.of(facts, seat), survey.launches.covering(facts.repo)
        return TerminalCase(survey.look, survey.sender_busy, wanted=wanted, launch=launch)

    def _reachable(self, seats: Sequence[Seat]) -> list[Seat]:
        return [seat for seat in seats if not self.out_of_reach(seat)]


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
    """Choose an idle seat for each row. If there is a way to seat them all, it is found."""
    seats = [seat for seat in readings.roster.seats.values() if seat.takes_dispatches]
    options = {row: readings.options(row, seats, waived) for row in rows}
    matching = Matching({} if BUDGET.name in waived else readings.room())
    for row in sorted(rows, key=lambda row: (not readings.facts.rows[row].preferred, len(options[row]))):
        matching.add(row, options[row])
    starting = list(matching.seats.values())
    return [
        Pairing(row, matching.seats[row])
        if row in matching.seats
        else Pairing(row, None, closest(row, seats, starting, readings, waived))
        for row in rows
    ]


def honour_preferences(chosen: Collection[int], seats: Sequence[Seat], readings: DispatchReadings) -> dict[int, Seat]:
    """Seat rows that are known to fit together, letting those pick first that prefer some seat."""
    matching = Matching(readings.room())
    for row in sorted(chosen, key=lambda row: not readings.facts.rows[row].preferred):
        matching.add(row, readings.options(row, seats))
    return {row: matching.seats[row] for row in chosen}


def closest(
    row: int, seats: Sequence[Seat], starting: Sequence[Seat], readings: DispatchReadings, waived: Sequence[str] = ()
) -> RefusedError:
    """Say why a row got no seat, by the refusal of the seat that came closest. `starting` have other rows."""
    refusals = {
        seat: refusal
        for seat in seats
        if seat not in starting and (refusal := readings.objection(row, seat, waived, beside=starting))
    }
    if not refusals:
        hint = "Send fewer rows, or add seats to the roster."
        return RefusedError(SEAT_FREE.name, f"no seat is left for row {row}", hint)
    order = [*(gate.name for gate in GATES), PACE]

    def closeness(seat: Seat) -> tuple[bool, int]:
        """Rank a seat by how far it got. One that is not running says least about what is wrong."""
        return readings.terminal_case(row, seat).look.state is not SeatState.ABSENT, order.index(refusals[seat].code)

    seat = max(refusals, key=closeness)
    refusal = refusals[seat]
    message = f"no seat can take row {row}; closest is {seat.name}: {refusal.message}"
    return RefusedError(refusal.code, message, refusal.hint)
