from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from random import Random

from workboard.board.dispatches import Facts, RowFacts, Unsuited
from workboard.core.budget import Budget, Budgets, BudgetState
from workboard.core.dispatches import ABSENT, SeatState, Survey, TerminalReading
from workboard.core.pressure import Level, Pressure
from workboard.core.quota import DEFAULT_ACCOUNT
from workboard.core.roster.model import Roster, Seat
from workboard.core.rows import Kind, State
from workboard.workflows.dispatch.plan import DispatchReadings, choose


def chosen(seats, unsuited_seats, *, budgets=(), absent=()):
    roster = Roster(Path("roster.toml"), seats={seat.name: seat for seat in seats})
    rows = {
        n: RowFacts(n, "", "", Kind.FIX, State.READY, None, unsuited=dict.fromkeys(names, Unsuited("no")))
        for n, names in enumerate(unsuited_seats)
    }
    calm, idle = Pressure(Level.NORMAL, ""), TerminalReading(SeatState.IDLE, "")
    surveys = {seat.name: Survey(calm, look=ABSENT if seat.name in absent else idle) for seat in seats}
    readings = DispatchReadings(
        roster, True, Facts(None, rows, {}), dict.fromkeys(rows, ()), surveys, Budgets(datetime.now(UTC), budgets)
    )
    return [each.seat.name if each.seat else each.no_seat.code for each in choose(list(rows), readings, ())]


def quota(vendor, left, room):
    return Budget(vendor, DEFAULT_ACCOUNT, BudgetState.OK, "", left_percent=left, room=room)


def test_the_vendor_with_most_quota_goes_first_and_only_as_far_as_it_has_room():
    seats = [Seat("poor", "x"), Seat("rich-1", "y"), Seat("rich-2", "y")]
    budgets = (quota("x", 30, 1), quota("y", 80, 1))
    assert chosen(seats, [(), (), ()], budgets=budgets) == ["rich-1", "poor", "budget"]


def test_an_easy_row_leaves_the_only_capable_seat_to_the_row_that_needs_it():
    seats = [Seat("gpu", "y", can=("gpu",)), Seat("plain", "x")]
    budgets = (quota("x", 30, 5), quota("y", 80, 5))
    assert chosen(seats, [(), ("plain",)], budgets=budgets) == ["plain", "gpu"]


def test_a_running_seat_out_of_quota_explains_a_refusal_better_than_one_that_is_not_running():
    seats = [Seat("off", "x"), Seat("spent", "y")]
    assert chosen(seats, [()], budgets=(quota("y", 5, 0),), absent=["off"]) == ["budget"]


def test_as_many_rows_get_a_seat_as_in_the_best_of_all_pairings():
    random = Random(15)
    seats = [Seat(name, vendor) for name, vendor in zip("abcde", "xxxyy", strict=True)]
    for _ in range(150):
        room = {"x": random.randint(0, 3), "y": random.randint(1, 2)}
        unsuited = [random.sample("abcde", random.randint(2, 4)) for _ in range(4)]

        def fits(pairing, room=room, unsuited=unsuited):
            used = [seat for seat in pairing if seat]
            return (
                len(set(used)) == len(used)
                and all(sum(seat.vendor == vendor for seat in used) <= most for vendor, most in room.items())
                and not any(seat and seat.name in names for seat, names in zip(pairing, unsuited, strict=True))
            )

        suited = [[None, *(seat for seat in seats if seat.name not in names)] for names in unsuited]
        best = max(4 - pairing.count(None) for pairing in product(*suited) if fits(pairing))
        names = chosen(seats, unsuited, budgets=tuple(quota(vendor, 50, most) for vendor, most in room.items()))
        found = [next((seat for seat in seats if seat.name == name), None) for name in names]
        assert fits(found)
        assert 4 - found.count(None) == best
