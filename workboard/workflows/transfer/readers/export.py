"""Read workboard's own export, and make sure that it is whole and holds together."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from workboard.core.rows import State
from workboard.workflows.transfer.cycles import closing_edges
from workboard.workflows.transfer.export_format import MARK, SHAPES, VERSION, misfit, shaped
from workboard.workflows.transfer.readers.fields import Fields
from workboard.workflows.transfer.readers.files import TextFile, unreadable

_AGAIN = "Export again."
_NEEDS = {State.DONE: "evidence", State.BLOCKED: "reason", State.CANCELLED: "reason"}


class ExportEntry(NamedTuple):
    where: str
    kind: str
    values: dict[str, Any]


@dataclass(frozen=True)
class Export:
    name: str
    rows: list[ExportEntry]
    history: list[ExportEntry]


def read_export(file: TextFile, header: Fields, lines: Iterator[Fields]) -> Export:
    version = header.peek(MARK)
    if type(version) is not int or version < 1:
        raise unreadable(header.where, f'"{MARK}" should be the number of a version', _AGAIN)
    if version > VERSION:
        why = f"the export has version {version}, and this workboard reads up to version {VERSION}"
        raise unreadable(header.where, why, "Upgrade workboard to a newer release.")
    entries = list(_entries(file, lines))
    rows = sorted((entry for entry in entries if entry.kind == "row"), key=lambda entry: entry.values["id"])
    _check_references(rows, entries)
    return Export(file.name, rows, [entry for entry in entries if entry.kind != "row"])


def _entries(file: TextFile, lines: Iterator[Fields]) -> Iterator[ExportEntry]:
    for count, fields in enumerate(lines):
        where, values = fields.where, fields.left
        kind = values.pop("type", None)
        if kind == "end":
            if values.get("lines") != count:
                why = f"the export has {count:,} lines between its first and its last, which counts otherwise"
                raise unreadable(where, why, f'If you changed it, set "lines" to {count}. If not, export again.')
            if following := next(lines, None):
                raise unreadable(following.where, "something follows the end of the export", "Import each by itself.")
            return
        if not isinstance(kind, str) or kind not in SHAPES:
            raise unreadable(where, f'"type" should be one of {", ".join(SHAPES)}')
        if fields.adjustments:
            raise unreadable(where, "it has a NUL or half a surrogate pair, which no export holds", "Mend that line.")
        if problem := misfit(values, SHAPES[kind]):
            raise unreadable(where, problem, "Mend that line.")
        if kind == "row" and (needed := _NEEDS.get(values["state"])) and not (values.get(needed) or "").strip():
            raise unreadable(where, f'a row that is {values["state"]} needs "{needed}"', "Mend that line.")
        yield ExportEntry(where, kind, values)
    raise unreadable(file.where(file.last_line), "the export is cut short: its last line is missing", _AGAIN)


def _check_references(rows: list[ExportEntry], entries: list[ExportEntry]) -> None:
    places: dict[int, str] = {}
    for where, _, row in rows:
        if places.setdefault(row["id"], where) is not where:
            raise unreadable(where, f"{places[row['id']]} is row {row['id']} too")
    ids = {id: id for id in places}
    for where, kind, values in entries:
        try:
            shaped(values, SHAPES[kind], ids.__getitem__)
        except KeyError as missing:
            raise unreadable(where, f"it names row {missing}, which the export lacks") from None
    after = [(row["id"], other) for _, _, row in rows for other in row["after"]]
    parents = [(row["id"], row["parent"]) for _, _, row in rows if row.get("parent")]
    for start, end in sorted(closing_edges((), after) | closing_edges((), parents)):
        raise unreadable(places[start], f"its link to row {end} closes a cycle", "Remove that link.")
