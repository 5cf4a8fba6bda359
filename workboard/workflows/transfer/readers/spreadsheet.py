"""Read CSV from a spreadsheet, or from a tracker's export."""

import re
from collections.abc import Iterator
from dataclasses import replace

from workboard.core.backlog import Comment, Link, Record, Remark, Role
from workboard.core.text import MAX_BRIEF, MAX_NOTE, MAX_TITLE, one_line
from workboard.workflows.transfer.readers import dates
from workboard.workflows.transfer.readers.fields import Fields
from workboard.workflows.transfer.readers.files import TextFile, unreadable
from workboard.workflows.transfer.readers.sheet import Line, read_table
from workboard.workflows.transfer.readers.vocabulary import kind_of, letters, priority_of, status_of, with_distinct_ids

# Each field's headers, best first: of two that a sheet has, the other is kept in `extra`.
_HEADERS = {
    "title": "title summary subject taskname tasktitle issuetitle cardname name task issue item todo",
    "id": "issuekey key id taskid issueid ticket ticketid identifier number no ref",
    "body": "description body brief desc carddescription details content",
    "acceptance": "acceptancecriteria acceptance donewhen definitionofdone",
    "status": "status state",
    "type": "kind type issuetype tasktype",
    "priority": "priority prio",
    "repo": "repo repository",
    "labels": "labels label tags tag",
    "after": "after dependson dependencies depends blockedby predecessors",
    "parent": "parent parentid parentkey parenttask parentissue",
    "comments": "comments comment notes note",
    "author": "createdby author reporter creator",
    "created": "created createdat createddate createdon datecreated",
    "updated": "updated updatedat updateddate updatedon lastupdated lastmodified modified",
    "finished": "finishedat closedat closed completedat completed resolved resolvedat",
}
# Jira writes a column for each value of these.
_REPEATED = ("labels", "after", "comments")
_DATES = ("created", "updated", "finished")
_KNOWN = {header: field for field, headers in _HEADERS.items() for header in headers.split()}
_SEPARATOR = re.compile(r"[,;|\n]")
_WINDOWS = "the file is not UTF-8, so it was read as Windows-1252; check the accents"


def read_spreadsheet(original: TextFile) -> Iterator[Record | Remark]:
    file = original if original.is_utf8 else original.as_windows_1252()
    file.require_text()
    if not (table := read_table(file, _score)):
        hint = 'CSV needs a header row with a column "Title" (or Summary, Name, Task). See: workboard import --help'
        raise unreadable(file.where(1), "this is not JSON, nor CSV with a column of titles", hint)
    header, lines = table
    columns = _columns(header.cells)
    rows = [_fields(file, header, columns, line) for line in lines]
    day_first = dates.day_comes_first(row.peek(name) or "" for row in rows for name in _DATES)

    records = []
    for line, fields in zip(lines, rows, strict=True):
        if [*map(str.strip, line.cells)] == [*map(str.strip, header.cells)]:
            yield Remark(f"line {line.number}", fields.where, "the row repeats the header")
        elif not fields.peek("title"):
            yield Remark(one_line(fields.peek("id") or f"line {line.number}"), fields.where, "the row has no title")
        else:
            if file is not original and not "".join(line.cells).isascii():
                fields.adjustments.append(_WINDOWS)
            records.append(_record(fields, day_first))
    yield from _linked(list(with_distinct_ids(records)))


def _header(cell: str) -> str:
    return "number" if cell.strip() == "#" else letters(cell[:100])


def _score(cells: list[str]) -> int:
    """A row that names only the titles may itself be the sheet's title, so one that names more is preferred."""
    fields = {_KNOWN.get(_header(cell)) for cell in cells} - {None}
    return min(len(fields), 2) if "title" in fields else 0


def _columns(cells: list[str]) -> list[str]:
    """The field or the key in `extra` of each column."""
    headers = [_header(cell) for cell in cells]
    chosen: dict[int, str] = {}
    for field, known in _HEADERS.items():
        places = [place for word in known.split() for place, header in enumerate(headers) if header == word]
        chosen |= dict.fromkeys(places if field in _REPEATED else places[:1], field)
    taken = set(_HEADERS)
    names = []
    for place, cell in enumerate(cells):
        name = one_line(cell)
        if not name or letters(name) in taken:
            name = f"{name} (column {place + 1})".strip()
        taken.add(letters(name))
        names.append(chosen.get(place, name))
    return names


def _fields(file: TextFile, header: Line, columns: list[str], line: Line) -> Fields:
    where = file.where(line.number)
    if any(map(str.strip, line.cells[len(columns) :])):
        why = f"the row has {len(line.cells)} cells, and the header on line {header.number} has {len(columns)}"
        raise unreadable(where, why, "Put quotes around a cell that holds the delimiter.")
    values: dict[str, str] = {}
    repeated: dict[str, list[str]] = {}
    for name, cell in zip(columns, map(_unguarded, line.cells), strict=False):
        if cell and name in _REPEATED:
            repeated.setdefault(name, []).extend([cell] if name == "comments" else _SEPARATOR.split(cell))
        elif cell:
            values[name] = cell
    return Fields(where, {**values, **repeated})


def _unguarded(cell: str) -> str:
    """Without what exports add so that a spreadsheet takes a cell for text: ="007" and '=sum."""
    cell = cell.strip()
    if found := re.fullmatch(r'="([^"]*)"', cell):
        return found[1]
    return cell[1:] if re.match("'[=+@-]", cell) else cell


def _record(fields: Fields, day_first: bool | None) -> Record:
    title = fields.title("title", MAX_BRIEF, fallback="")
    status = status_of(fields, fields.word("status"), "a spreadsheet")
    comments = [Fields(fields.where, {"comment": text}).text("comment", MAX_NOTE) for text in fields.items("comments")]
    fields.drop("comments")
    parent = one_line(fields.text("parent", MAX_TITLE))
    links = [Link(Role.PARENT, "parent", parent)] if parent else []
    record = Record(
        source_id=_whole(one_line(fields.text("id", MAX_TITLE))) or title,
        where=fields.where,
        title=title,
        body=fields.brief("body", {"acceptance": "Acceptance criteria"}),
        kind=kind_of(fields, "type"),
        priority=priority_of(fields),
        labels=fields.labels(),
        repo=fields.word("repo") or None,
        created_by=fields.text("author", MAX_TITLE) or None,
        created_at=dates.take(fields, "created", day_first),
        updated_at=dates.take(fields, "updated", day_first),
        finished_at=dates.take(fields, "finished", day_first) if status.state.finished else None,
        comments=tuple(map(Comment, comments)),
        links=(*links, *(Link(Role.AFTER, "dependency", name) for name in fields.names("after"))),
        **status._asdict(),
    )
    return fields.finish(record)


def _whole(name: str) -> str:
    """A column of whole numbers with a gap in it is often saved as 7.0."""
    return name[:-2] if re.fullmatch(r"[0-9]+\.0", name) else name


def _linked(records: list[Record]) -> Iterator[Record]:
    """People name another row by its id in any case, with or without `#`, or by its title."""

    def key(name: str) -> str:
        return _whole(name).casefold().removeprefix("#")

    known = {key(record.title): record.source_id for record in reversed(records)}
    known |= {key(record.source_id): record.source_id for record in reversed(records)}

    def targets(name: str) -> list[str]:
        if key(name) in known:
            return [known[key(name)]]
        words = [key(word) for word in name.split()]
        return [known[word] for word in words] if all(word in known for word in words) else [name]

    for record in records:
        links = (replace(link, target=target) for link in record.links for target in targets(link.target))
        yield replace(record, links=tuple(dict.fromkeys(links)))
