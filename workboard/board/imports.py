"""Typed calls for import and export. A row that is not on the board yet goes by a negative id: -1, -2 and so on."""

import hashlib
import json
import uuid
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, LiteralString, NamedTuple

from msgspec import to_builtins

from workboard.board.connection import Answer, Board, accepted, as_jsonb
from workboard.core.answers import plain
from workboard.core.backlog import Record, SourceComment
from workboard.core.decoding import convert
from workboard.core.rows import Kind, State
from workboard.core.titles import title_key

_IDS_A_READ = 2_000
_BYTES_A_BATCH = 1_000_000
_ENCODER = json.JSONEncoder(default=datetime.isoformat, ensure_ascii=False)

Edge = tuple[int, int]


class ExportLine(NamedTuple):
    """A line of an export, or of what is staged from it: one record of the table that `kind` stands for."""

    kind: str
    values: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Content:
    """The fields that both the source and the board can change. `body` is a digest."""

    title: str
    body: str
    kind: Kind
    priority: int
    labels: tuple[str, ...]
    repo: str | None
    parent: int | None
    after: frozenset[int]
    not_before: datetime | None = None


@dataclass(frozen=True, slots=True)
class RowStatus:
    state: State
    reason: str | None
    evidence: str | None
    waiver: str | None
    finished_at: datetime | None


class PlainLink(NamedTuple):
    kind: str
    target: str
    target_id: int | None


@dataclass(frozen=True, slots=True)
class Baseline:
    """What the source said when it was last imported. `status`, `extra` and `comments` are digests.

    `project` tells apart the backlogs of a format in which they all use the same ids.
    """

    content: Content
    state: State
    status: str
    extra: str
    comments: frozenset[str]
    links: frozenset[tuple[str, str, bool]]
    created_at: datetime | None
    updated_at: datetime | None
    project: str


@dataclass(frozen=True, slots=True)
class ImportedRow:
    """A row that import made. `taken` and `moved` say whether anyone here ever leased it, or changed its state."""

    id: int
    source_id: str
    content: Content
    status: RowStatus
    baseline: Baseline
    taken: bool
    moved: bool


@dataclass(frozen=True, slots=True)
class RowChange:
    """A row as it is to be. `changed` names the fields that differ from now; for a new row it is empty.

    `unlinks` says that it loses a dependency or its parent.
    """

    id: int
    record: Record
    content: Content
    status: RowStatus
    baseline: Baseline
    notes: tuple[SourceComment, ...]
    links: tuple[PlainLink, ...]
    changed: tuple[str, ...] = ()
    unlinks: bool = False


@dataclass(frozen=True)
class BoardPosition:
    """The board's last event and highest row id."""

    event: int
    row: int


@dataclass(frozen=True)
class ImportPlan:
    """What an import's changes rest on: that none of their rows has changed since `event`.

    With `rewires`, no other row may have been edited either. Each part that is applied gives the next its `base` and
    `since`.
    """

    format: str
    source: str
    repo: str | None
    event: int
    rewires: bool
    base: int | None = None
    since: int | None = None


def digest(text: str) -> str:
    """Hash text as the board hashes a brief."""
    return hashlib.sha256(text.encode()).hexdigest()


def position(board: Board, repo: str | None) -> BoardPosition:
    return board.read_as(BoardPosition, "import_mark", None, {"repo": repo})


def imported_rows(board: Board, format: str, source_ids: Sequence[str]) -> Iterator[ImportedRow]:
    for start in range(0, len(source_ids), _IDS_A_READ):
        args = {"format": format, "source_ids": source_ids[start : start + _IDS_A_READ]}
        yield from map(_imported_row, board.read("imported", None, args)["rows"])


def edges(board: Board) -> tuple[set[Edge], set[Edge]]:
    """All the board's dependencies, and all its pairs of child and parent."""
    answer = board.read("edges", None, {})
    return set(map(tuple, answer["after"])), set(map(tuple, answer["parents"]))


@dataclass(frozen=True)
class Staging:
    """The batches of one write."""

    board: Board
    actor: str | None
    id: uuid.UUID

    def send(self, changes: Iterable[RowChange]) -> list[str]:
        """Stage the changes, and return their source ids."""
        sent = []

        def noted(change: RowChange) -> dict[str, object]:
            sent.append(change.record.source_id)
            return _staged(change)

        deque(self._send("select workboard.stage_import(%s, %s::jsonb)", map(noted, changes)), maxlen=0)
        return sent

    def send_lines(self, lines: Iterable[ExportLine]) -> Iterator[int]:
        staged = ({"place": place, "kind": kind, "line": values} for place, (kind, values) in enumerate(lines))
        return self._send("select workboard.stage_restore(%s, %s::jsonb)", staged)

    def restore(self, *, source: str, lines: int, existing: int) -> None:
        """Add the staged lines. Refused, as a `conflict`, unless the board still has `existing` rows."""
        self._apply("restore", {"source": source, "lines": lines, "residents": existing})

    def apply(self, plan: ImportPlan, rows: int) -> ImportPlan:
        """Apply the staged rows, and return the plan for a next part. Refused, as a `conflict`, if it is outdated."""
        answer = self._apply("import", {**plain(plan), "mark": plan.event, "rows": rows})
        return replace(plan, base=answer["base"], since=answer["since"])

    def _apply(self, verb: str, args: Mapping[str, object]) -> Answer:
        params = (verb, uuid.uuid4(), self.actor, as_jsonb({"import": str(self.id), **args}))
        return accepted(
            self.board.query("select workboard.apply_staged(%s, %s, %s, %s) as answer", params)[0]["answer"]
        )

    def clear(self) -> None:
        self.board.query("select workboard.end_import(%s, false)", (self.id,))

    def _send(self, statement: LiteralString, items: Iterable[object]) -> Iterator[int]:
        for batch in _batches(map(_ENCODER.encode, items)):
            self.board.query(statement, (self.id, f"[{','.join(batch)}]"))
            yield len(batch)


def analyze(board: Board) -> None:
    """Renew the planner's statistics after an import."""
    board.query("select workboard.end_import(null, true)")


def _batches(texts: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for text in texts:
        batch.append(text)
        size += len(text)
        if size >= _BYTES_A_BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _staged(change: RowChange) -> dict[str, object]:
    record, baseline = change.record, change.baseline
    is_new = change.id < 0
    remembered = to_builtins(baseline.content)
    return {
        **to_builtins(change.content),
        **to_builtins(change.status),
        "id": change.id,
        "changed": change.changed,
        "source_id": record.source_id,
        "title_key": title_key(change.content.title),
        "body": record.body if is_new or "body" in change.changed else None,
        "extra": record.extra if is_new or "extra" in change.changed else None,
        "created_by": record.created_by,
        "created_at": record.created_at,
        "updated_at": record.updated_at,
        "after": sorted(change.content.after),
        "notes": [{"text": note.text, "author": note.author, "at": note.at} for note in change.notes],
        "links": [link._asdict() for link in change.links],
        # These two have columns of their own, since the board must put real ids in them.
        "baseline_parent": remembered.pop("parent"),
        "baseline_after": sorted(remembered.pop("after")),
        "baseline": {
            "content": remembered,
            "state": baseline.state,
            "standing": baseline.status,  # the key that boards have stored
            "extra": baseline.extra,
            "comments": sorted(baseline.comments),
            "links": sorted(baseline.links),
            "created_at": baseline.created_at,
            "updated_at": baseline.updated_at,
            "project": baseline.project,
        },
    }


def is_baseline(saved: Mapping[str, Any]) -> bool:
    """Whether a later import could read it."""
    try:
        _baseline(saved, None, [])
    except (LookupError, TypeError, ValueError):
        return False
    return True


def _baseline(saved: Mapping[str, Any], parent: int | None, after: list[int]) -> Baseline:
    content = saved["content"] | {"parent": parent, "after": after}
    return convert({**saved, "content": content, "status": saved["standing"]}, Baseline)


def _imported_row(row: Mapping[str, Any]) -> ImportedRow:
    baseline = _baseline(row["baseline"], row["baseline_parent"], row["baseline_after"])
    now = convert(row["now"] | {"labels": sorted(row["now"]["labels"])}, Content)
    content = baseline.content if now == baseline.content else now  # most rows are unchanged, and need no second copy
    status = convert(row, RowStatus)
    return ImportedRow(row["id"], row["source_id"], content, status, baseline, row["taken"], row["moved"])


class ExistingRow(NamedTuple):
    """A row that the board has."""

    id: int
    created_at: datetime
    source_id: str | None
    updated_at: datetime
    notes: int


def lines(board: Board) -> Iterator[ExportLine]:
    """Read an export's lines, all before the first is given, so that a slow reader holds no snapshot open."""
    found = board.query("select kind, line from workboard.export_lines()")
    return (ExportLine(each["kind"], json.loads(each["line"])) for each in found)


def existing_rows(board: Board) -> tuple[list[ExistingRow], set[str]]:
    """Every row, by id, and the roster's repositories."""
    answer = board.read("residents", None, {})
    rows = convert(answer["rows"], list[ExistingRow])
    return rows, set(answer["repos"])
