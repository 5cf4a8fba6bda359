"""Laying out the graph of dependencies on a row's page."""

from collections import defaultdict
from collections.abc import Sequence
from graphlib import TopologicalSorter
from statistics import fmean
from typing import NamedTuple

from workboard.core.rows import Row

NODE_WIDTH, NODE_HEIGHT = 164, 68
_ACROSS, _DOWN = NODE_WIDTH + 36, NODE_HEIGHT + 14


class Node(NamedTuple):
    row: Row
    x: int
    y: int


class Graph(NamedTuple):
    """A drawing of dependencies. `arrows` are SVG paths."""

    nodes: list[Node]
    arrows: list[str]
    width: int
    height: int
    node_width: int = NODE_WIDTH
    node_height: int = NODE_HEIGHT


def lay_out(rows: Sequence[Row], edges: Sequence[tuple[int, int]]) -> Graph:
    """Place a row's dependencies from left to right: each row stands to the right of all that it waits for."""
    awaited = {row.id: [first for first, second in edges if second == row.id] for row in rows}
    depth: dict[int, int] = {}
    upstream: dict[int, set[int]] = {}
    for row_id in TopologicalSorter(awaited).static_order():
        # An arrow that a longer path implies says nothing, and would run behind the rows on that path.
        implied = {earlier for first in awaited[row_id] for earlier in upstream[first]}
        upstream[row_id] = implied.union(awaited[row_id])
        awaited[row_id] = [first for first in awaited[row_id] if first not in implied]
        depth[row_id] = max((depth[first] + 1 for first in awaited[row_id]), default=0)
    columns = defaultdict(list)
    for row in rows:
        columns[depth[row.id]].append(row)

    tallest = max(map(len, columns.values()))
    placed: dict[int, Node] = {}
    for place, column in sorted(columns.items()):
        # Level with what it waits for, so that few arrows cross.
        column.sort(key=lambda row: (fmean([placed[first].y for first in awaited[row.id]] or [0]), row.id))
        top = (tallest - len(column)) * _DOWN // 2
        placed |= {row.id: Node(row, place * _ACROSS, top + line * _DOWN) for line, row in enumerate(column)}
    nodes = list(placed.values())
    arrows = [_arrow(placed[first], node) for node in nodes for first in awaited[node.row.id]]
    return Graph(nodes, arrows, max(node.x for node in nodes) + NODE_WIDTH, max(node.y for node in nodes) + NODE_HEIGHT)


def _arrow(start: Node, end: Node) -> str:
    x1, y1, x2, y2 = start.x + NODE_WIDTH, start.y + NODE_HEIGHT // 2, end.x - 7, end.y + NODE_HEIGHT // 2
    middle = (x1 + x2) // 2
    return f"M{x1} {y1}C{middle} {y1} {middle} {y2} {x2} {y2}"
