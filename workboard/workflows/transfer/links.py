"""Turn records' links into dependencies and parents, with those that a child inherits, and with no cycle.

A link that can't be either stays as a plain link, with a reason.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from datetime import datetime

from workboard.board.imports import Edge, PlainLink
from workboard.core.backlog import Role, SourceLink
from workboard.core.rows import State
from workboard.workflows.transfer.matching import Match, Matches
from workboard.workflows.transfer.readers.fields import unreadable

MAX_ANCESTORS = 50  # as in Beads
MAX_INHERITED = 1_000_000


@dataclass(slots=True)
class RowLinks:
    """One record's links. `parent` and `after` map each row to the link that named it.

    `held` is why the record can't be ready, for a cause that no dependency can stand for. `not_before` is the latest
    of its own and its ancestors'.
    """

    parent: dict[int, SourceLink] = field(default_factory=dict)
    after: dict[int, SourceLink] = field(default_factory=dict)
    plain: list[PlainLink] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    held: str | None = None
    not_before: datetime | None = None

    def keep_plain(self, link: SourceLink, target_id: int | None, why: str | None) -> None:
        self.plain.append(PlainLink(link.kind, link.target, target_id))
        if why:
            self.reasons.append(f'the "{link.kind}" link to {link.target} is only a plain link: {why}')

    def of(self, role: Role) -> dict[int, SourceLink]:
        return self.after if role is Role.AFTER else self.parent


def resolve_links(
    matches: Matches, board_edges: Callable[[], tuple[set[Edge], set[Edge]]]
) -> tuple[dict[int, RowLinks], bool]:
    """Resolve each row's links, and say whether they rest on the board's own graph, which must then hold still."""
    row_links = {match.id: _resolved(match, matches) for match in matches.by_source_id.values()}
    changeable = [match for match in matches.by_source_id.values() if not (match.worked_on or match.outdated)]

    def graph(role: Role) -> tuple[set[Edge], list[Edge]]:
        """The edges of the board that a cycle could pass through, and those that the import adds."""
        added: list[Edge] = []
        removed: set[Edge] = set()
        for match in changeable:
            gains, losses = _difference(match, role, row_links[match.id].of(role).keys())
            added += [(match.id, target) for target in sorted(gains)]
            removed.update((match.id, target) for target in losses)
        # Nothing on the board points at a new row, so a cycle can pass through the board only if an old row gains.
        return board_edges()[role is Role.PARENT] - removed if _rewires(added) else set(), added

    def break_cycles(role: Role, fixed: Collection[Edge], added: Collection[Edge]) -> None:
        for row_id, target in sorted(closing_edges(fixed, added)):
            links = row_links[row_id]
            links.keep_plain(links.of(role).pop(target), target, "it would close a cycle")

    fixed, new_parents = graph(Role.PARENT)
    break_cycles(Role.PARENT, fixed, new_parents)
    inherited = _inherit(matches, row_links, board_edges)
    # The source's own dependencies are settled first, so that one which is inherited never displaces them.
    fixed, added = graph(Role.AFTER)
    break_cycles(Role.AFTER, fixed, [edge for edge in added if edge not in inherited])
    own = [(row_id, target) for row_id, target in added if target in row_links[row_id].after]
    closing = closing_edges(fixed | (set(own) - inherited.keys()), [edge for edge in own if edge in inherited])
    for (row_id, target), ancestor in inherited.items():
        links = row_links[row_id]
        name = links.after[target].target
        if (row_id, target) in closing:
            del links.after[target]
            links.reasons.append(f"it doesn't wait for {name} as {ancestor} above it does: that would close a cycle")
        else:
            links.reasons.append(f"it waits for {name}, as {ancestor} above it does")
    return row_links, _rewires([*new_parents, *added])


def _rewires(added: Iterable[Edge]) -> bool:
    return any(row_id > 0 for row_id, _ in added)


def _inherit(
    matches: Matches, row_links: dict[int, RowLinks], board_edges: Callable[[], tuple[set[Edge], set[Edge]]]
) -> dict[Edge, str]:
    """Make each unfinished record wait for what its ancestors wait for. Returns each new edge with that ancestor."""
    records = {match.id: match.record for match in matches.by_source_id.values()}
    parents = {row_id: parent for row_id, links in row_links.items() for parent in links.parent}
    after = {row_id: list(links.after) for row_id, links in row_links.items() if links.after}
    if not records.keys() >= set(parents.values()):  # an earlier import brought some of the ancestors
        board_after, board_parents = board_edges()
        parents |= {child: parent for child, parent in board_parents if child not in records}
        for row_id, target in sorted(edge for edge in board_after if edge[0] not in records):
            after.setdefault(row_id, []).append(target)

    def name(row_id: int) -> str:
        return records[row_id].source_id if row_id in records else f"row {row_id}"

    def ancestors(row_id: int) -> Iterator[int]:
        for _ in range(MAX_ANCESTORS):
            if not (row_id := parents.get(row_id, 0)):
                return
            yield row_id

    @functools.cache
    def passed_down(ancestor: int) -> list[int]:
        """List what an ancestor's descendants wait for too. That it waits for its own children is not passed on."""
        live = (x for x in after.get(ancestor, ()) if x not in records or records[x].state is not State.CANCELLED)
        return [target for target in live if target != ancestor and ancestor not in ancestors(target)]

    held = {id: "is held back" for id, links in row_links.items() if links.held}
    held |= {id: "is put aside" for id, record in records.items() if record.deferred}
    inherited = {}
    for row_id in (id for id, record in records.items() if not record.state.finished):
        links = row_links[row_id]
        for ancestor in ancestors(row_id):
            if ancestor in held and not links.held:
                links.held = f"{name(ancestor)} above it {held[ancestor]}"
            if until := ancestor in records and records[ancestor].not_before:
                links.not_before = max(until, links.not_before or until)
            for target in passed_down(ancestor):
                if target not in links.after:
                    links.after[target] = SourceLink(Role.AFTER, "dependency", name(target))
                    inherited[row_id, target] = name(ancestor)
        if len(inherited) > MAX_INHERITED:
            why = f"records inherit more dependencies from their parents than the limit of {MAX_INHERITED:,}"
            raise unreadable(records[row_id].where, why, "Split the file.")
    return inherited


def _resolved(match: Match, matches: Matches) -> RowLinks:
    links = RowLinks(not_before=match.record.not_before)
    for link in match.record.links:
        target = matches.target(link.target)
        if target is None:
            links.keep_plain(link, None, "its target is missing")
            if link.required:
                links.held = f"its source holds it back for {link.target}, which is not here"
        elif link.role is Role.PLAIN:
            links.keep_plain(link, target, None)
        elif why := _obstacle(match, link, links, matches):
            links.keep_plain(link, target, why)
        else:
            links.of(link.role)[target] = link
    return links


def _obstacle(match: Match, link: SourceLink, links: RowLinks, matches: Matches) -> str | None:
    target = matches.by_source_id.get(link.target)
    if match.row and match.worked_on and (link.kind, link.target, True) in match.row.baseline.links:
        return "it was one when work on the row began"
    if link.role is Role.PARENT:
        return "a row has one parent" if links.parent else None
    if target and target.record.state is State.CANCELLED and not match.record.state.finished:
        return "its target was deleted or cancelled, and would hold the row back for ever"
    return None


def _difference(match: Match, role: Role, wanted: Set[int]) -> tuple[Set[int], Set[int]]:
    """The edges that the merge will add to the row, and those that it will take away."""
    if match.row is None:
        return wanted, set()
    now, before = match.row.content, match.row.baseline.content
    if role is Role.AFTER:
        return wanted - before.after - now.after, before.after - wanted
    if now.parent != before.parent:
        return set(), set()
    present = {now.parent} if now.parent else set()
    return wanted - present, present - wanted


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
