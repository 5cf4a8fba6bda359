from graphlib import TopologicalSorter

from hypothesis import given, settings
from hypothesis import strategies as st

from workboard.workflows.transfer.links import closing_edges

EDGES = st.sets(st.tuples(st.integers(0, 7), st.integers(0, 7)), max_size=20)


def reaches(edges, start, goal):
    seen = {start}
    while more := {end for node, end in edges if node in seen} - seen:
        seen |= more
    return goal in seen


@settings(derandomize=True, deadline=None, database=None)
@given(EDGES, EDGES)
def test_only_new_edges_on_cycles_are_left_out_and_no_cycle_remains(old, new):
    fixed = {(start, end) for start, end in old if start < end}
    left_out = closing_edges(fixed, sorted(new))
    assert left_out <= new - fixed
    assert all(reaches(fixed | new, end, start) for start, end in left_out)
    remaining = TopologicalSorter()
    for start, end in fixed | (new - left_out):
        remaining.add(start, end)
    remaining.prepare()


def test_long_ring_loses_one_edge():
    assert len(closing_edges([], [(n, (n + 1) % 20_000) for n in range(20_000)])) == 1
