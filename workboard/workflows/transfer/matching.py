"""Match each record with the row that an earlier import made of it."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from workboard.board.imports import ImportedRow, digest
from workboard.core.backlog import Record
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
    """The row of each record, found by its id in the source and never by the file's name, which changes."""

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
        """Find a record's row. Projects share ids, so it is another's if two of birth, repository and title differ."""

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
