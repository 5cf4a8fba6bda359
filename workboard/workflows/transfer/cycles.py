"""Choose which new edges to leave out so that a graph stays free of cycles."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from workboard.board.imports import Edge


def closing_edges(fixed: Collection[Edge], new: Collection[Edge]) -> set[Edge]:
    """Edges of `new`, each on a cycle, without which there is none. `fixed` has no cycle, and loses no edge."""
    left_out: set[Edge] = set()
    while True:
        graph: dict[int, dict[int, bool]] = defaultdict(dict)
        for start, end in new:
            if (start, end) not in left_out:
                graph[start][end] = True
        for start, end in fixed:
            graph[start][end] = False
        found = set(_search(graph))
        if not found:
            return left_out
        left_out |= found


def _search(graph: Mapping[int, Mapping[int, bool]]) -> Iterator[Edge]:
    """For each cycle that one depth-first walk meets, its last new edge. It has its own stack, as chains are long."""
    seen: set[int] = set()
    for root in graph:
        if root in seen:
            continue
        seen.add(root)
        on_path = {root}
        path: list[tuple[int, Iterator[tuple[int, bool]], Edge | None]] = [(root, iter(graph[root].items()), None)]
        while path:
            node, edges, last_new = path[-1]
            for target, is_new in edges:
                latest = (node, target) if is_new else last_new
                if target not in seen:
                    seen.add(target)
                    on_path.add(target)
                    path.append((target, iter(graph.get(target, {}).items()), latest))
                    break
                if target in on_path and latest:
                    yield latest
            else:
                on_path.remove(node)
                path.pop()
