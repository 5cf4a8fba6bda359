"""Match each record with the row that an earlier import made of it, and each of its links with a row."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field

from workboard.board.imports import Edge, ImportedRow, PlainLink, digest
from workboard.core.backlog import Record, Role, SourceLink
from workboard.core.rows import State


@dataclass(frozen=True, slots=True)
class Match:
    """A record with its row, or with the negative id that its new row goes by."""

    id: int
    record: Record
    row: ImportedRow | None
    project: str

    @property
    def outdated(self) -> bool:
        ours, theirs = self.row and self.row.baseline.updated_at, self.record.updated_at
        return bool(ours and theirs and theirs < ours)

    @property
    def moved(self) -> bool:
        row = self.row
        return row is not None and (row.moved or row.status.state is not row.baseline.state)

    @property
    def worked_on(self) -> bool:
        """Work was done against the row as it stands, so the source may no longer change it."""
        row = self.row
        return row is not None and (row.taken or (self.moved and row.status.state in (State.IN_REVIEW, State.DONE)))


class Matches:
    """Rows are known by their id in the source, never by the file's name, which changes."""

    def __init__(
        self, records: Sequence[Record], rows: Sequence[ImportedRow], repo: str | None, *, local_ids: bool
    ) -> None:
        self._repo = repo
        self._source_ids = {row.source_id for row in rows}
        project = ""
        if local_ids:
            projects = _projects_of(records, rows, repo)
            rows = [row for row in rows if row.baseline.project in projects]
            project = projects[0] if projects else uuid.uuid4().hex
        self._rows: dict[str, list[ImportedRow]] = defaultdict(list)
        for row in rows:
            self._rows[row.source_id].append(row)
        self.by_source_id: dict[str, Match] = {}
        self.created = 0
        for record in records:
            found = self._row_of(record)
            self.created += found is None
            self.by_source_id[record.source_id] = Match(
                found.id if found else -self.created, record, found, found.baseline.project if found else project
            )

    def target(self, source_id: str) -> int | None:
        """The row that a link means: one in this file, else the only such row from an earlier import."""
        if match := self.by_source_id.get(source_id):
            return match.id
        rows = self._rows.get(source_id, [])
        rows = [row for row in rows if row.content.repo == self._repo] or rows
        return rows[0].id if len(rows) == 1 else None

    def has_namesake(self, source_id: str) -> bool:
        return source_id in self._source_ids

    def _row_of(self, record: Record) -> ImportedRow | None:
        """Two projects can both have a `bd-1`. It is another record if two of birth, repository and title differ."""

        def differences(row: ImportedRow) -> tuple[bool, bool, bool]:
            known = row.baseline
            return (
                bool(known.created_at and record.created_at and known.created_at != record.created_at),
                bool(known.content.repo and self._repo and known.content.repo != self._repo),
                known.content.title != record.title,
            )

        def could_be(row: ImportedRow) -> bool:
            birth, repo, title = differences(row)
            return birth + repo + title < 2

        return min(filter(could_be, self._rows.get(record.source_id, [])), key=differences, default=None)


def _projects_of(records: Sequence[Record], rows: Sequence[ImportedRow], repo: str | None) -> list[str]:
    """The earlier imports that these records continue, likeliest first.

    Every Task Master file has a task 1, and often one title for it, so no single record can tell. They vote: half of
    the ids that a project shares with the file must also agree in title, brief or time of creation.
    """
    by_id = {record.source_id: record for record in records}
    shared: Counter[str] = Counter()
    agreed: Counter[str] = Counter()
    for row in rows:
        if record := by_id.get(row.source_id):
            known = row.baseline
            signs = (
                known.content.title == record.title,
                bool(record.body) and known.content.body == digest(record.body),
                bool(known.created_at and known.created_at == record.created_at and known.created_at.second),
            )
            elsewhere = bool(repo and known.content.repo and repo != known.content.repo)
            shared[known.project] += 1
            agreed[known.project] += sum(signs) > elsewhere
    return [project for project, votes in agreed.most_common() if 2 * votes >= shared[project]]


# Turn records' links into dependencies and parents. One that can't be either stays as a plain link, with a reason.


@dataclass(slots=True)
class RowLinks:
    """One record's links. `parent` and `after` map each row to the link that named it."""

    parent: dict[int, SourceLink] = field(default_factory=dict)
    after: dict[int, SourceLink] = field(default_factory=dict)
    plain: list[PlainLink] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)

    def keep_plain(self, link: SourceLink, target_id: int | None, why: str | None) -> None:
        self.plain.append(PlainLink(link.kind, link.target, target_id))
        if why:
            self.reasons.append(f'the "{link.kind}" link to {link.target} is only a plain link: {why}')

    def of(self, role: Role) -> dict[int, SourceLink]:
        return self.after if role is Role.AFTER else self.parent


def resolve_links(
    matches: Matches, board_edges: Callable[[], tuple[set[Edge], set[Edge]]]
) -> tuple[dict[int, RowLinks], bool]:
    """Each row's links, and whether it rests on the board's own graph, which must then hold still."""
    row_links = {match.id: _resolved(match, matches) for match in matches.by_source_id.values()}
    changeable = [match for match in matches.by_source_id.values() if not (match.worked_on or match.outdated)]
    rewires = False
    for place, role in enumerate((Role.AFTER, Role.PARENT)):
        added: list[Edge] = []
        removed: set[Edge] = set()
        for match in changeable:
            gains, losses = _difference(match, role, row_links[match.id].of(role).keys())
            added += [(match.id, target) for target in sorted(gains)]
            removed.update((match.id, target) for target in losses)
        # Nothing on the board points at a new row, so a cycle can pass through the board only if an old row gains.
        fixed: set[Edge] = set()
        if any(row_id > 0 for row_id, _ in added):
            rewires = True
            fixed = board_edges()[place] - removed
        for row_id, target in sorted(closing_edges(fixed, added)):
            links = row_links[row_id]
            links.keep_plain(links.of(role).pop(target), target, "it would close a cycle")
    return row_links, rewires


def _resolved(match: Match, matches: Matches) -> RowLinks:
    links = RowLinks()
    for link in match.record.links:
        target = matches.target(link.target)
        if target is None:
            links.keep_plain(link, None, "its target is missing")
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


# Choose which new edges to leave out so that a graph stays free of cycles.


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
