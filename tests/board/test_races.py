"""Each race holds every caller inside the board before it lets any finish."""

from datetime import timedelta
from functools import partial

import pytest

from tests.support.races import race, refusals, winners
from tests.support.world import BRIEF, finish
from workboard.core.rows import Draft
from workboard.workflows.work import leases, rows

SEATS = [f"seat-{number}" for number in range(30)]


def takers(world, wanted):
    """One take for each list of ids, each by a seat of its own."""
    world.add_seats(*SEATS)
    return [
        partial(leases.take, world.session(seat), ids, worktree=False) for seat, ids in zip(SEATS, wanted, strict=False)
    ]


def test_thirty_seats_take_one_row_and_one_wins(world):
    row = world.add()
    results = race(world, takers(world, [[row]] * 30))
    assert [taken.lease.seat for taken in winners(results)] == [world.row(row)["holder"]]
    assert refusals(results) == ["held"] * 29


def test_rows_in_opposite_orders_neither_deadlock_nor_split(world):
    one, two = world.add(), world.add()
    results = race(world, takers(world, [[one, two], [two, one]] * 3))
    assert [taken.lease.rows for taken in winners(results)] == [(one, two)]
    assert refusals(results) == ["held"] * 5


def test_next_gives_each_racer_a_row_of_its_own(world):
    ids = [world.add() for _ in range(5)]
    results = race(world, takers(world, [[]] * 6))
    assert sorted(taken.lease.rows[0] for taken in winners(results)) == ids
    assert refusals(results) == ["nothing_free"]


def test_one_seat_racing_itself_makes_one_claim(world):
    sessions = [world.session("a", f"shell-{number}") for number in range(4)]
    results = race(world, [partial(leases.take, session, [world.add()]) for session in sessions])
    assert refusals(results) == ["other_instance"] * 3


def test_a_wait_for_the_lock_takes_nothing_off_the_term(world):
    take = partial(leases.take, world.session("a"), [world.add()], term=timedelta(minutes=5))
    [taken] = race(world, [take], at="workboard_private.head", meanwhile=lambda: world.pass_time(600))
    assert taken.lease.left > timedelta(minutes=4)
    assert world.row(taken.lease.rows[0])["holder"] == "a"


def test_the_real_clock_is_read_after_the_lock(world):
    take = partial(leases.take, world.session("a"), [world.add()], term=timedelta(minutes=5))
    unlocked = []
    [taken] = race(
        world, [take], at="workboard_private.head", meanwhile=lambda: unlocked.extend(world.sql("select now()"))
    )
    assert taken.lease.expires_at >= unlocked[0]["now"] + timedelta(minutes=5)


def test_a_lease_that_runs_out_during_a_write_is_live_for_all_of_it(world):
    row = world.add()
    world.ok("take", row, "--for", "1m", seat="a")
    # Stopped after it has looked for expired leases, and before it looks at the row.
    take = partial(leases.take, world.session("b"), [row])
    results = race(world, [take], at="workboard_private.seats", meanwhile=lambda: world.pass_time(61))
    assert refusals(results) == ["held"]


def test_of_two_edits_from_one_revision_one_conflicts(world):
    row = world.add(ready=False)
    edits = [
        partial(rows.edit, world.session(seat), row, lambda draft, seat=seat: draft._replace(body=seat), revision=1)
        for seat in "ab"
    ]
    assert refusals(race(world, edits)) == ["conflict"]
    assert world.row(row)["revision"] == 2


def test_thirty_notes_at_once_are_thirty_notes_and_the_log_has_no_gap(world):
    row = world.add()
    race(world, [partial(rows.note, world.session("a"), row, f"note {number}") for number in range(30)])
    assert len({note["text"] for note in world.ok("show", row)["row"]["notes"]}) == 30
    numbers = [event["seq"] for event in world.sql("select seq from workboard.events order by seq")]
    assert numbers == list(range(1, len(numbers) + 1))


def test_two_halves_of_a_cycle_cannot_both_be_added(world):
    one, two = world.add(), world.add()
    edits = [
        partial(rows.edit, world.session("a"), row, lambda draft, other=other: draft._replace(after=(other,)))
        for row, other in ((one, two), (two, one))
    ]
    assert refusals(race(world, edits)) == ["cycle"]


def test_the_same_title_added_at_once_makes_one_row(world):
    adds = [partial(rows.add, world.session(seat), Draft("Accept empty files", BRIEF)) for seat in "abc"]
    assert refusals(race(world, adds)) == ["duplicate"] * 2


@pytest.mark.slow
def test_thirty_processes_race_for_one_row_twenty_times(world):
    world.add_seats(*SEATS)
    for _ in range(20):
        row = world.add()
        running = [world.spawn("work-task", "take", row, "--json", seat=seat) for seat in SEATS]
        results = [finish(process) for process in running]
        assert sorted(result.code for result in results) == [0] + [1] * 29
        winner = world.row(row)["holder"]
        assert all(winner in result.json["message"] for result in results if result.code)
        world.ok("release", "--to", "done", "--evidence", "Won the race.", seat=winner)
