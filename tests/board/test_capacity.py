"""Caps and reservations: the rules one at a time, then thirty racers against each."""

from functools import partial

import pytest

from tests.support.races import race, refusals, winners
from workboard.board import rows as board_rows
from workboard.core.errors import RefusedError
from workboard.core.rows import Proof, State
from workboard.workflows.work import leases, rows

SEATS = [f"seat-{number}" for number in range(30)]


@pytest.fixture
def api(world):
    def configure(keys=""):
        world.configure(f'[repos.api]\npath = "{world.folder}"\n{keys}\n[repos.web]\npath = "{world.home}"\n')

    return configure


def add(world, *paths, repo="api", **fields):
    return world.add(repo=repo, paths=paths, **fields)


def take(world, seat, *ids):
    return leases.take(world.session(seat), ids, worktree=False).lease.rows


def refusal(world, seat, *ids):
    with pytest.raises(RefusedError) as refused:
        take(world, seat, *ids)
    return refused.value.code


def to_review(world, seat, *ids, branch=None):
    """Past the checks of evidence, which are not the board's."""
    session = world.session(seat)
    proofs = dict.fromkeys(ids, Proof(branch=branch))
    return board_rows.release(session.board, leases.claimant(session, ids), State.IN_REVIEW, proofs)


@pytest.mark.parametrize(
    ("held", "wanted", "overlaps"),
    [
        ("src/api", "src/api/x.py", True),
        ("src/api/x.py", "src", True),
        ("src/api", "src/api", True),
        (".", "docs", True),
        ("src/api", "src/api2", False),
        ("src/a_b", "src/axb/c", False),
        ("src/%", "src/api", False),
    ],
)
def test_paths_are_compared_by_segment(world, api, held, wanted, overlaps):
    api()
    take(world, "a", add(world, held))
    assert world.task("take", add(world, wanted), "--no-worktree", seat="b").code == int(overlaps)


def test_a_reservation_stands_through_review_and_in_its_own_repository_only(world, api):
    api()
    first = add(world, "src")
    take(world, "a", first)
    to_review(world, "a", first)
    assert refusal(world, "b", add(world, "src/x.py")) == "overlap"
    assert take(world, "b", add(world, "src", repo="web"))
    assert take(world, "c", first)


def test_an_expired_lease_reserves_nothing(world, api):
    api("max_units = 1")
    take(world, "a", add(world, "src", shared=True))
    world.pass_time(3 * 3600)
    assert take(world, "b", add(world, "src"))


def test_rows_of_one_lease_may_overlap_and_be_reworked_one_at_a_time(world, api):
    api()
    both = add(world, "src"), add(world, "src/x.py")
    take(world, "a", *both)
    to_review(world, "a", *both, branch="one-branch")
    assert take(world, "a", both[0])
    assert refusal(world, "b", both[1]) == "overlap"


def test_a_shared_row_runs_alone(world, api):
    api()
    shared, plain = add(world, shared=True), add(world)
    assert refusal(world, "a", shared, plain) == "shared"
    take(world, "a", shared)
    assert refusal(world, "b", plain) == "shared"
    to_review(world, "a", shared)
    assert refusal(world, "b", plain) == "shared"


def test_a_shared_row_waits_for_what_is_in_flight(world, api):
    api()
    take(world, "a", add(world))
    assert refusal(world, "b", add(world, shared=True)) == "shared"


def test_a_shared_row_that_waits_for_an_answer_still_runs_alone(world, api):
    api()
    take(world, "a", add(world, shared=True))
    world.ok("ask", "Rename the module?", seat="a")
    assert refusal(world, "b", add(world)) == "shared"


def test_max_units_counts_rows_and_not_leases(world, api):
    api("max_units = 3")
    take(world, "a", add(world), add(world))
    assert refusal(world, "b", add(world), add(world)) == "max_units"
    assert take(world, "b", add(world))


def test_max_reviews_stops_new_work_but_not_rework(world, api):
    api("max_reviews = 1")
    first = add(world)
    take(world, "a", first)
    to_review(world, "a", first)
    assert refusal(world, "b", add(world)) == "max_reviews"
    take(world, "a", first)
    assert to_review(world, "a", first).rows[0].state is State.IN_REVIEW


def test_review_rows_are_exempt_and_use_up_nothing(world, api):
    api("max_units = 1")
    take(world, "a", add(world, "src", kind="review"))
    take(world, "b", add(world, "src", shared=True))
    review = add(world, "src", kind="review")
    assert take(world, "c") == (review,)


def test_next_and_ls_free_skip_what_would_be_refused(world, api):
    api()
    take(world, "a", add(world, "src"))
    add(world, "src/x.py", priority=0)
    add(world, shared=True, priority=0)
    free = add(world, "docs", priority=4)
    assert [row["id"] for row in world.ok("ls", "--free")["rows"]] == [free]
    assert take(world, "b") == (free,)


def test_a_held_row_cannot_be_edited_into_an_overlap(world, api):
    api()
    take(world, "a", add(world, "src"))
    (row,) = take(world, "b", add(world, "docs"))
    with pytest.raises(RefusedError, match="has reserved src"):
        rows.edit(world.session("b"), row, lambda draft: draft._replace(paths=("src/x.py",)))


def race_to_take(world, wanted):
    world.add_seats(*SEATS)
    return race(world, [partial(take, world, seat, *ids) for seat, ids in zip(SEATS, wanted, strict=True)])


@pytest.mark.parametrize("by_id", [True, False])
def test_thirty_racers_never_exceed_max_units(world, api, by_id):
    api("max_units = 4")
    ids = [add(world) for _ in SEATS]
    results = race_to_take(world, [[row] if by_id else [] for row in ids])
    assert len(winners(results)) == len(world.sql("select fence from workboard.leases")) == 4
    assert set(refusals(results)) == {"max_units" if by_id else "nothing_free"}


def test_thirty_racers_never_overlap_a_path(world, api):
    api()
    results = race_to_take(world, [[add(world, f"part{number % 3}/src" + "/deeper" * number)] for number in range(30)])
    held = sorted(world.row(row)["paths"][0].split("/")[0] for (row,) in winners(results))
    assert held == ["part0", "part1", "part2"]
    assert refusals(results) == ["overlap"] * 27


def test_thirty_racers_never_run_beside_a_shared_row(world, api):
    api()
    results = race_to_take(world, [[add(world, shared=number % 2 == 0)] for number in range(30)])
    assert [world.row(row)["shared"] for (row,) in winners(results)] in ([True], [False] * 15)


def test_thirty_racers_never_exceed_max_reviews(world, api):
    api("max_reviews = 3")
    world.add_seats(*SEATS)
    releases = [partial(to_review, world, seat, *take(world, seat, add(world))) for seat in SEATS[:15]]
    moves = [
        partial(rows.move, world.session(seat), add(world, kind="research"), State.IN_REVIEW) for seat in SEATS[15:]
    ]
    results = race(world, releases + moves)
    assert len(world.sql("select id from workboard.board where state = 'in_review'")) == 3
    assert refusals(results) == ["max_reviews"] * 27
    assert len(world.sql("select fence from workboard.leases")) == len(refusals(results[:15]))
