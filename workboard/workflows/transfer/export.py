"""The board's own export: its lines, how it is written, and how it is read and planned onto a board."""

import json
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Struct

from workboard.board import imports
from workboard.board.connection import Board
from workboard.board.imports import ExistingRow, ExportLine
from workboard.core.backlog import UNCHANGED, Remark
from workboard.core.decoding import DecodeError, convert
from workboard.core.rows import Kind, State
from workboard.core.text import MAX_BRIEF, MAX_TITLE, cut
from workboard.core.titles import title_key
from workboard.workflows.transfer.links import closing_edges
from workboard.workflows.transfer.readers.fields import Fields, unreadable
from workboard.workflows.transfer.readers.files import TextFile
from workboard.workflows.work.session import Session

VERSION_KEY = "workboard_export"
# Raise it with any change to `LINE_TYPES`, and keep reading the versions before.
VERSION = 2

Number = Annotated[int, Meta(ge=0, lt=2**53)]
RowId = Annotated[int, Meta(gt=0, lt=2**53)]
Commit = Annotated[str, Meta(pattern=r"^[0-9a-f]{7,64}\Z")]
# Text, so that a time is exported just as Postgres wrote it.
Time = Annotated[str, Meta(pattern=r"^\d{4}-\d\d-\d\d.+(Z|[+-][\d:]+)$")]

# The fields that hold a `RowId`, besides a row's own `id`.
_ROW_FIELDS = frozenset({"row_id", "review_id", "target_id", "parent", "after", "question", "carried"})
_OWN_PARTS = frozenset({"links", "origin", "holds"})
_NEEDS = {State.DONE: "evidence", State.BLOCKED: "reason", State.CANCELLED: "reason"}
_AGAIN = "Export again."


class _Seat(Struct):
    name: str
    vendor: str
    model: str | None = None


class _Link(Struct):
    kind: str
    target: str
    target_id: RowId | None = None


class _Note(Struct, kw_only=True):
    id: Number
    at: Time
    author: str | None = None
    text: str


class _Origin(Struct, kw_only=True):
    format: str
    baseline: dict[str, Any]
    parent: RowId | None = None
    after: list[RowId]


class _Row(Struct, kw_only=True):
    id: RowId
    title: Annotated[str, Meta(pattern=r"\S", max_length=MAX_TITLE)]
    kind: Kind
    state: State
    priority: Annotated[int, Meta(ge=0, le=4)]
    body: Annotated[str, Meta(max_length=MAX_BRIEF)]
    labels: list[str]
    parent: RowId | None = None
    after: list[RowId]
    links: list[_Link]
    notes: list[_Note]
    paths: list[str]
    shared: bool
    repo: str | None = None
    reason: str | None = None
    evidence: str | None = None
    branch: str | None = None
    head_commit: str | None = None
    pr_url: str | None = None
    brief_waiver: str | None = None
    source_id: str | None = None
    created_by: str | None = None
    revision: Number
    created_at: Time
    updated_at: Time
    finished_at: Time | None = None
    not_before: Time | None = None
    extra: dict[str, Any]
    origin: _Origin | None = None


class _Hold(Struct):
    row_id: RowId
    ended_at: Time
    outcome: str
    ended_by: str | None = None
    left_in: str | None = None
    excuse: str | None = None
    reason: str | None = None


class _Usage(Struct):
    conversation: str
    model: str
    input_tokens: Number | None = None
    cached_tokens: Number | None = None
    output_tokens: Number | None = None
    cost_usd: Annotated[float, Meta(ge=0)] | None = None


class _Lease(Struct, kw_only=True):
    fence: Number
    seat: str
    unit: str
    instance: str
    term: str
    outcome: str
    granted_at: Time
    expires_at: Time
    ended_at: Time
    process: str | None = None
    repo: str | None = None
    machine: str | None = None
    worktree: str | None = None
    branch: str | None = None
    base_commit: str | None = None
    extensions: Number
    worktree_ready: bool
    cleaned_at: Time | None = None
    holds: list[_Hold]
    usage: tuple[_Usage, ...] = ()


class _Verdict(Struct):
    id: Number
    row_id: RowId
    at: Time
    reviewer: str
    decision: str
    commit: Commit
    comment_id: Number | None = None


class _ReviewRequest(Struct):
    review_id: RowId
    row_id: RowId
    commit: Commit
    for_human: bool


class _Unit(Struct, kw_only=True):
    row_id: RowId
    phase: str | None = None
    phase_seat: str | None = None
    restart_reason: str | None = None
    phase_at: Time | None = None
    heartbeat_at: Time | None = None
    restarts: Number
    lead_restarts: Number
    question: RowId | None = None


class _Deploy(Struct, kw_only=True):
    id: Number
    repo: str
    place: str
    outcome: str
    commit: Commit
    carried: list[RowId]
    seat: str | None = None
    started_at: Time
    deadline: Time
    finished_at: Time | None = None


class _Dispatch(Struct, kw_only=True):
    id: Number
    excuse: str | None = None
    row_id: RowId
    batch: str
    outcome: str
    detail: str
    at: Time
    updated_at: Time
    settled_at: Time
    sent_by: str | None = None
    seat: str | None = None
    gate: str | None = None
    step: str | None = None
    route: str | None = None
    clear: str | None = None
    waiver: str | None = None
    taken_by: str | None = None
    waived: list[str]
    taken_at: Time | None = None


class _Memory(Struct):
    id: Number
    seat: str
    everyone: bool
    at: Time
    text: str


class _Event(Struct, kw_only=True):
    row_id: RowId
    at: Time
    kind: str
    seat: str | None = None
    data: dict[str, Any]


LINE_TYPES: Mapping[str, type[Struct]] = {
    "seat": _Seat,
    "row": _Row,
    "lease": _Lease,
    "verdict": _Verdict,
    "review_request": _ReviewRequest,
    "unit": _Unit,
    "deploy": _Deploy,
    "dispatch": _Dispatch,
    "memory": _Memory,
    "event": _Event,
}


class ExportEntry(NamedTuple):
    where: str
    kind: str
    values: dict[str, Any]


@dataclass(frozen=True)
class Export:
    name: str
    rows: list[ExportEntry]
    history: list[ExportEntry]


@dataclass(frozen=True)
class RestorePlan:
    """The lines to add to the board, and the report. `existing` is how many rows the board had when it was made."""

    lines: list[ExportLine]
    created: int
    skipped: list[Remark]
    remarks: list[Remark]
    existing: int


def export_board(session: Session) -> Iterator[str]:
    """Write the board as lines of ASCII, which no terminal obeys. The last counts the rest, to show a cut."""
    lines = imports.lines(session.board)
    yield json.dumps({VERSION_KEY: VERSION})
    count = 0
    for kind, values in lines:
        count += 1
        yield json.dumps({"type": kind, **_checked(kind, values)})
    yield json.dumps({"type": "end", "lines": count})


def _checked(kind: str, values: dict[str, Any]) -> dict[str, Any]:
    """Check the values against the line's type, and return just its fields, in its order."""
    return dict(msgspec.to_builtins(convert(values, LINE_TYPES[kind])))


def _renumbered(kind: str, values: dict[str, Any], ids: Mapping[int, int]) -> dict[str, Any]:
    """Copy a line, with each row's id replaced by its entry in `ids`."""

    def replaced(name: str, value: Any) -> Any:
        if value is None or not (name in _ROW_FIELDS or name in _OWN_PARTS):
            return value
        if isinstance(value, list):
            return [replaced(name, item) for item in value]
        return _renumbered(name, value, ids) if name in _OWN_PARTS else ids[value]

    copy = {name: replaced(name, value) for name, value in values.items()}
    return copy | {"id": ids[values["id"]]} if kind == "row" else copy


def read_export(file: TextFile, header: Fields, lines: Iterator[Fields]) -> Export:
    """Read an export, and check that it is whole and that its references hold."""
    version = header.peek(VERSION_KEY)
    if type(version) is not int or version < 1:
        raise unreadable(header.where, f'"{VERSION_KEY}" should be the number of a version', _AGAIN)
    if version > VERSION:
        why = f"the export has version {version}, and this workboard reads up to version {VERSION}"
        raise unreadable(header.where, why, "Upgrade workboard to a newer release.")
    entries = list(_entries(file, lines))
    rows = sorted((entry for entry in entries if entry.kind == "row"), key=lambda entry: entry.values["id"])
    _check_references(rows, entries)
    return Export(file.name, rows, [entry for entry in entries if entry.kind != "row"])


def _entries(file: TextFile, lines: Iterator[Fields]) -> Iterator[ExportEntry]:
    for count, fields in enumerate(lines):
        kind = fields.left.pop("type", None)
        if kind != "end":
            yield _entry(kind, fields)
            continue
        if fields.left.get("lines") != count:
            why = f"the export has {count:,} lines between its first and its last, which counts otherwise"
            raise unreadable(fields.where, why, f'If you changed it, set "lines" to {count}. If not, export again.')
        if following := next(lines, None):
            raise unreadable(following.where, "something follows the end of the export", "Import each by itself.")
        return
    raise unreadable(file.where(file.last_line), "the export is cut short: its last line is missing", _AGAIN)


def _entry(kind: object, fields: Fields) -> ExportEntry:
    where = fields.where
    if not isinstance(kind, str) or kind not in LINE_TYPES:
        raise unreadable(where, f'"type" should be one of {", ".join(LINE_TYPES)}')
    if fields.adjustments:
        raise unreadable(where, "it has a NUL or half a surrogate pair, which no export holds")
    try:
        values = _checked(kind, fields.left)
        if kind == "row":
            convert([values["created_at"], values["updated_at"]], list[datetime])
    except DecodeError as error:
        raise unreadable(where, f"a field of the {kind} is wrong: {cut(str(error), 200)}") from None
    if unknown := fields.left.keys() - values.keys():
        raise unreadable(where, f'"{min(unknown)[:100]}" is not a field of this version')
    if kind == "row" and (needed := _NEEDS.get(values["state"])) and not (values[needed] or "").strip():
        raise unreadable(where, f'a row that is {values["state"]} needs "{needed}"')
    return ExportEntry(where, kind, values)


def _check_references(rows: list[ExportEntry], entries: list[ExportEntry]) -> None:
    places: dict[int, str] = {}
    for where, _, row in rows:
        if places.setdefault(row["id"], where) is not where:
            raise unreadable(where, f"{places[row['id']]} is row {row['id']} too")
    ids = {id: id for id in places}
    for where, kind, values in entries:
        try:
            _renumbered(kind, values, ids)
        except KeyError as missing:
            raise unreadable(where, f"it names row {missing}, which the export lacks") from None
    after = [(row["id"], other) for _, _, row in rows for other in row["after"]]
    parents = [(row["id"], row["parent"]) for _, _, row in rows if row["parent"]]
    for start, end in sorted(closing_edges((), after) | closing_edges((), parents)):
        raise unreadable(places[start], f"its link to row {end} closes a cycle", "Remove that link.")


def plan_restore(board: Board, export: Export, repo: str | None) -> RestorePlan:
    """Plan to add the export's rows as they were, and touch none that the board has. `repo` goes to those with none."""
    existing, roster_repos = imports.existing_rows(board)
    known = _recognised(export.rows, existing)
    new = [entry for entry in export.rows if entry.values["id"] not in known]
    ids = _free_ids([entry.values["id"] for entry in new], existing)
    new_ids = set(ids.values())
    ids |= {id: row.id for id, row in known.items()}

    plan = RestorePlan([], len(new), [], [], len(existing))
    for entry in export.rows:
        if ours := known.get(entry.values["id"]):
            plan.skipped.append(_skipped(entry, ours))
            continue
        row = _renumbered("row", entry.values, ids)
        row["repo"] = row["repo"] or repo
        if row["origin"] and not imports.is_baseline(row["origin"]["baseline"]):
            raise unreadable(entry.where, '"origin" is not as an export wrote it', "Set it to null.")
        if row["id"] != entry.values["id"]:
            plan.remarks.append(_remark(entry, f"the board has rows with the export's ids, so it is row {row['id']}"))
        if row["repo"] and row["repo"] not in roster_repos:
            plan.remarks.append(_remark(entry, f"add repository {row['repo']} to the roster before work on it begins"))
        plan.lines.extend(_row_lines(row))
    if new or not export.rows:
        for _, kind, values in export.history:
            plan.lines.extend(_history_lines(kind, _renumbered(kind, values, ids), new_ids))
    return plan


def _recognised(rows: Sequence[ExportEntry], existing: Sequence[ExistingRow]) -> dict[int, ExistingRow]:
    """Find the exported rows that the board has, by when they were created. Those of one moment pair up in order."""
    created: dict[tuple[datetime, str | None], deque[ExistingRow]] = defaultdict(deque)
    for ours in existing:
        created[ours.created_at, ours.source_id].append(ours)
    known = {}
    for _, _, row in rows:
        if same := created.get((convert(row["created_at"], datetime), row["source_id"])):
            known[row["id"]] = same.popleft()
    return known


def _free_ids(wanted: Sequence[int], existing: Sequence[ExistingRow]) -> dict[int, int]:
    """Give the rows their own ids if all are free, else the next ones, in the same order."""
    if {row.id for row in existing}.isdisjoint(wanted):
        return {id: id for id in wanted}
    return {id: place for place, id in enumerate(wanted, start=existing[-1].id + 1)}


def _skipped(entry: ExportEntry, ours: ExistingRow) -> Remark:
    if (convert(entry.values["updated_at"], datetime), len(entry.values["notes"])) == (ours.updated_at, ours.notes):
        return _remark(entry, UNCHANGED, unchanged=True)
    return _remark(entry, f"it is row {ours.id} here and differs; the board's version stays")


def _remark(entry: ExportEntry, reason: str, *, unchanged: bool = False) -> Remark:
    return Remark(str(entry.values["id"]), entry.where, reason, unchanged)


def _row_lines(row: dict[str, Any]) -> Iterator[ExportLine]:
    own = {"row_id": row["id"]}
    yield from (ExportLine("dependency", own | {"after_id": other}) for other in sorted(set(row.pop("after"))))
    yield from (ExportLine("link", own | link) for link in row.pop("links"))
    yield from (ExportLine("note", own | note) for note in row.pop("notes"))
    if origin := row.pop("origin"):
        yield ExportLine("origin", own | origin)
    yield ExportLine("row", row | {"title_key": title_key(row["title"])})


def _history_lines(kind: str, values: dict[str, Any], new_ids: Set[int]) -> Iterator[ExportLine]:
    """Split a line by table. The history of a row that the board has is left out."""
    if kind == "lease":
        if holds := [hold for hold in values.pop("holds") if hold["row_id"] in new_ids]:
            yield from (ExportLine("usage", used | {"fence": values["fence"]}) for used in values.pop("usage"))
            yield ExportLine(kind, values)
            yield from (ExportLine("hold", hold | {"fence": values["fence"]}) for hold in holds)
    elif (owner := values.get("review_id") or values.get("row_id")) is None or owner in new_ids:
        yield ExportLine(kind, values)
