"""Plan the import of an export: its rows go on the board as they were, and no row that the board has is touched."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from workboard.board import imports
from workboard.board.connection import Board
from workboard.board.imports import ExportLine, Resident
from workboard.core.backlog import Remark
from workboard.core.titles import title_key
from workboard.workflows.transfer.export_format import SHAPES, shaped
from workboard.workflows.transfer.merging import UNCHANGED
from workboard.workflows.transfer.readers.export import Export, ExportEntry
from workboard.workflows.transfer.readers.files import unreadable


@dataclass(frozen=True)
class Restoration:
    """`residents` is how many rows the board had when this was planned."""

    lines: list[ExportLine]
    created: int
    skipped: list[Remark]
    remarks: list[Remark]
    residents: int


def plan_restoration(board: Board, export: Export, repo: str | None) -> Restoration:
    """`repo` goes to the rows that have none."""
    residents, roster_repos = imports.residents(board)
    known = _recognised(export.rows, residents)
    new = [entry for entry in export.rows if entry.values["id"] not in known]
    ids = _placed([entry.values["id"] for entry in new], residents)
    new_ids = set(ids.values())
    ids |= {id: resident.id for id, resident in known.items()}

    plan = Restoration([], len(new), [], [], len(residents))
    for entry in export.rows:
        if resident := known.get(entry.values["id"]):
            plan.skipped.append(_remark(entry, _why_skipped(entry.values, resident)))
            continue
        row = shaped(entry.values, SHAPES["row"], ids.__getitem__)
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
            plan.lines.extend(_history_lines(kind, shaped(values, SHAPES[kind], ids.__getitem__), new_ids))
    return plan


def _recognised(rows: Sequence[ExportEntry], residents: Sequence[Resident]) -> dict[int, Resident]:
    """A row's id may change on the way, but not its moment of birth. Rows born together are paired in order."""
    born: dict[tuple[datetime, str | None], deque[Resident]] = defaultdict(deque)
    for resident in residents:
        born[resident.created_at, resident.source_id].append(resident)
    known = {}
    for _, _, row in rows:
        if twins := born.get((datetime.fromisoformat(row["created_at"]), row.get("source_id"))):
            known[row["id"]] = twins.popleft()
    return known


def _placed(wanted: Sequence[int], residents: Sequence[Resident]) -> dict[int, int]:
    """Their own ids if all are free, else the next ones, in the same order."""
    if {resident.id for resident in residents}.isdisjoint(wanted):
        return {id: id for id in wanted}
    return {id: place for place, id in enumerate(wanted, start=residents[-1].id + 1)}


def _why_skipped(row: Mapping[str, Any], resident: Resident) -> str:
    if (datetime.fromisoformat(row["updated_at"]), len(row["notes"])) == (resident.updated_at, resident.notes):
        return UNCHANGED
    return f"it is row {resident.id} here and differs; the board's version stays"


def _remark(entry: ExportEntry, reason: str) -> Remark:
    return Remark(str(entry.values["id"]), entry.where, reason)


def _row_lines(row: dict[str, Any]) -> Iterator[ExportLine]:
    own = {"row_id": row["id"]}
    yield from (ExportLine("dependency", own | {"after_id": other}) for other in sorted(set(row.pop("after"))))
    yield from (ExportLine("link", own | link) for link in row.pop("links"))
    yield from (ExportLine("note", own | note) for note in row.pop("notes"))
    if origin := row.pop("origin"):
        yield ExportLine("origin", own | origin)
    yield ExportLine("row", row | {"title_key": title_key(row["title"])})


def _history_lines(kind: str, values: dict[str, Any], new_ids: Set[int]) -> Iterator[ExportLine]:
    """The history of a row that the board has is the board's own."""
    if kind == "lease":
        if holds := [hold for hold in values.pop("holds") if hold["row_id"] in new_ids]:
            yield ExportLine(kind, values)
            yield from (ExportLine("hold", hold | {"fence": values["fence"]}) for hold in holds)
    elif (owner := values.get("review_id") or values.get("row_id")) is None or owner in new_ids:
        yield ExportLine(kind, values)
