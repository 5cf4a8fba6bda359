"""Whatever is said, raced or killed, only what the rules allow reaches the base, once, and no row is done without it.

To walk more seeds: WORKBOARD_TEST_WALKS=20 pytest -m slow -s tests/workflows/review/test_merge_properties.py
"""

import itertools
import os
import re

import pytest

from tests.support.merging.checker import Violation
from tests.support.merging.walk import EVENTS, METHODS, POINTS, Walk


def walk(world, seed, interruptions):
    counts = Walk(world, seed).run(interruptions)
    print("counts:", dict(sorted(counts.items())))
    assert all(counts[f"{event} {point}"] for point, event in interruptions)
    assert min(counts["reconcile after a kill"], counts["merge after a kill"]) >= 1
    return counts


def alter(world, function, pattern, replacement):
    (found,) = world.sql("select pg_get_functiondef(%s::regproc) as source", f"workboard_private.{function}")
    source, changes = re.subn(pattern, replacement, found["source"], count=1)
    assert changes, f"{function} no longer has: {pattern}"
    world.sql("set search_path = workboard_private")
    world.sql(source)


@pytest.mark.slow
def test_a_short_walk_breaks_no_rule(world):
    interruptions = [(POINTS[0], "no"), (POINTS[2], "no"), (POINTS[1], "kill"), (POINTS[3], "kill")]
    counts = walk(world, 1, interruptions)
    assert counts["landings"] >= 2
    assert min(counts["no accepted in a merge"], counts["no refused in a merge"], counts["rows done"]) >= 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("WORKBOARD_TEST_WALKS", "1"))))
def test_a_walk_with_every_event_at_every_point_of_a_merge_breaks_no_rule(world, seed):
    counts = walk(world, seed, list(itertools.product(POINTS, EVENTS)))
    assert min(counts["landings"], counts["rows done"]) >= 8
    reached = ["single merges", "batch merges", "merges with a stale roster", "changes of several rows", "pushes"]
    reached += ["roster changes", "reverts", "no refused in a merge", *(f"landed by {method}" for method in METHODS)]
    assert [name for name in reached if not counts[name]] == []


def test_the_checker_notices_when_the_merging_mark_is_taken_out(world):
    alter(world, "merge_under_way", "where change_id = change.id", "where false")
    with pytest.raises(Violation, match="landed after a no"):
        walk(world, 1, [("before the push", "no")] * 3)


@pytest.mark.slow
def test_the_checker_notices_when_the_mark_is_set_without_judging(world):
    alter(world, "verb_start_merge", "where first_obstacle is not null", "where false")
    with pytest.raises(Violation, match="landed after a no"):
        walk(world, 1, [("before the mark", "no")] * 3)
