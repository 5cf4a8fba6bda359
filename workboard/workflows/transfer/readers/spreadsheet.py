"""Read CSV from a spreadsheet or a tracker: find its delimiter and header, then make a record of each row."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from workboard.core.backlog import Record, Remark, Role, SourceComment, SourceLink
from workboard.core.rows import State
from workboard.core.text import MAX_BRIEF, MAX_NOTE, MAX_TITLE, one_line
from workboard.core.titles import word_set
from workboard.workflows.transfer.readers.fields import (
    Fields,
    MappedStatus,
    check_count,
    day_comes_first,
    is_status,
    kind_of,
    letters,
    priority_of,
    read_date,
    status_of,
    unreadable,
    with_distinct_ids,
)
from workboard.workflows.transfer.readers.files import TextFile

MAX_COLUMNS = 20_000
MAX_TITLE_ROWS = 100

_DELIMITERS = ",;\t|"
_DECLARED = re.compile(r'\s*"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
_HEAD = 1_000_000
_TOO_WIDE = f"the row has more cells than the limit of {MAX_COLUMNS:,}"

# Each field's headers, best first: of two that a sheet has, the other is kept in `extra`.
_HEADERS = {
    "title": "title summary subject taskname tasktitle issuetitle cardname name task issue item todo",
    "id": "issuekey key id taskid issueid ticket ticketid identifier number no ref",
    "body": "description body brief desc carddescription details content",
    "acceptance": "acceptancecriteria acceptance donewhen definitionofdone",
    "status": "status state",
    "type": "kind type issuetype tasktype workitemtype",
    "priority": "priority prio",
    "repo": "repo repository",
    "labels": "labels label tags tag",
    "after": "after dependson dependencies depends blockedby blockedbydependencies inwardissuelinkblocks predecessors",
    "parent": "parent parentid parentkey parenttask parentissue",
    "comments": "comments comment notes note",
    "author": "createdby author reporter creator",
    "created": "created createdat createddate createdon datecreated",
    "updated": "updated updatedat updateddate updatedon lastupdated lastmodified modified lastactivitydate",
    "finished": "finishedat closedat closed completedat completed resolved resolvedat done complete",
}
# Jira writes a column for each value of these.
_REPEATED = ("labels", "after", "comments")
_DATES = ("created", "updated", "finished")
_ENDINGS = ("finished", "canceled", "cancelled")
_KNOWN = {header: field for field, headers in _HEADERS.items() for header in headers.split()}
# Headers that are also values: of a type, a status or a tick.
_DOUBTFUL = word_set("task issue item todo ticket closed complete completed resolved done no")
_TOTALS = word_set("total totals grandtotal")
_TICKS = word_set("true yes y x 1 done ✓ ✔ ☑ ✅")
_DEFERRED = word_set("deferred onhold postponed paused icebox someday archived")
_UNDER_WAY = word_set("doing inprogress review inreview")
_NOTHING = word_set("- \u2013 \u2014 none n/a")
_SEPARATOR = re.compile(r"[,;|\n]")
_FENCE = "```"  # ends a table that was copied from a chat
_SOURCE = "a spreadsheet"
_WINDOWS = "the file is not UTF-8, so it was read as Windows-1252; check the accents"


class SheetRow(NamedTuple):
    """A row of the sheet. `number` is the line of the file on which it begins."""

    number: int
    cells: list[str]
    after_blank: bool


class Likeness(NamedTuple):
    """How many fields a row would name as a header, and whether all those names could as well be values.

    `lead` is its first cell, if that names the column of titles.
    """

    fields: int
    doubtful: bool
    lead: str | None


@dataclass(frozen=True)
class SheetTable:
    """A sheet with its header found. `doubted` is the line of a rival header above it, and `last` the last row's."""

    file: TextFile
    delimiter: str
    header: SheetRow
    doubted: int | None
    last: int

    def rows(self) -> Iterator[SheetRow]:
        """Those that are not blank, from the doubted one on. Each call reads them afresh, so that none is kept."""
        first = self.doubted or self.header.number
        return (x for x in _rows(self.file, self.delimiter) if x.number >= first and x.number != self.header.number)


class _Candidate(NamedTuple):
    """A row that may be the header. `rival` is another that is just as like one."""

    line: SheetRow
    likeness: Likeness
    width: int
    rival: SheetRow | None = None


def read_spreadsheet(file: TextFile) -> Iterator[Record | Remark]:
    if not (table := _read_table(file)):
        hint = 'CSV needs a header row with a column "Title" (or Summary, Name, Task). See: workboard import --help'
        raise unreadable(file.where(1), "this is not JSON, nor CSV with a column of titles", hint)
    header = table.header
    columns, headings = _columns(header.cells), _filled(header)
    dated = [place for place, name in enumerate(columns) if name in _DATES]
    lines = table.rows() if dated else ()
    day_first = day_comes_first(
        _unguarded(line.cells[place]) for line in lines for place in dated if place < len(line.cells)
    )
    has_status = "status" in columns

    records = []
    for line in table.rows():
        if line.number < header.number:
            why = f"the row is above line {header.number}, which was taken for the header"
            yield Remark(f"line {line.number}", file.where(line.number), why)
            continue
        fields = _fields(file, header, columns, line)
        if _filled(line) == headings:
            yield Remark(f"line {line.number}", fields.where, "the row repeats the header")
        elif fields.peek("title") in (None, _FENCE):
            yield Remark(one_line(fields.peek("id") or f"line {line.number}"), fields.where, "the row has no title")
        elif line.number == table.last and _is_total(fields):
            yield Remark(f"line {line.number}", fields.where, "the row is the sheet's total")
        else:
            if file.was_windows_1252 and not "".join(line.cells).isascii():
                fields.adjustments.append(_WINDOWS)
            records.append(_record(fields, day_first, has_status=has_status))
    yield from _linked(list(with_distinct_ids(records)))


def _read_table(file: TextFile) -> SheetTable | None:
    """Find the sheet's delimiter and header. None if no row can be a header."""
    head = file.data[:_HEAD].decode(errors="replace")
    declared = _DECLARED.match(head)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BRIEF + 1))
    candidates = {
        delimiter: found
        for delimiter in (declared[1] if declared and declared[1] != '"' else _DELIMITERS)
        if (found := _find_header(_parsed(file, io.StringIO(head), delimiter, strict=False)))
    }
    if not candidates:
        return None
    delimiter, (header, _, _, rival) = max(
        candidates.items(), key=lambda x: (x[1].likeness.fields > 1, -x[1].line.number, len(x[1].line.cells))
    )
    if rival and rival.number > header.number:
        why = f"this row or line {header.number} could be the header"
        hint = f'Delete the rows above the header; or, if it is line {header.number}, call its first column "Title".'
        raise unreadable(file.where(rival.number), why, hint)
    count = last = 0
    for line in _rows(file, delimiter):
        count, last = count + (line.number > header.number), line.number
        check_count(file.name, count)
    return SheetTable(file, delimiter, header, rival.number if rival else None, last)


def _find_header(lines: Iterable[SheetRow]) -> _Candidate | None:
    """Pick the header. All above it is dropped, so a row such as `Fix it, Task, Closed` must not displace it."""
    best = None
    top = list(itertools.islice(lines, MAX_TITLE_ROWS))
    for line in top:
        if not (likeness := _likeness(line.cells)):
            continue
        this = _Candidate(line, likeness, sum(bool(cell.strip()) for cell in line.cells))
        if (
            best is None
            or (this.width > best.width and likeness.fields >= best.likeness.fields)
            or (likeness.fields > best.likeness.fields and not likeness.doubtful)
        ):
            best = this
        elif line is not top[-1] and not best.rival and _may_be_a_caption(best, this):
            if line.after_blank:
                best = this._replace(rival=best.line)
            elif best.likeness.lead == "name":
                best = best._replace(rival=line)
    return best


def _may_be_a_caption(above: _Candidate, below: _Candidate) -> bool:
    """Whether the upper row may be a caption, as `Name, Sprint 4` may be above `Title, Owner`."""
    return (
        above.likeness.fields == 1
        and bool(above.likeness.lead)
        and below.width == above.width > 1
        and below.line.cells != above.line.cells
        and bool(below.likeness.lead or not below.likeness.doubtful)
    )


def _rows(file: TextFile, delimiter: str) -> Iterator[SheetRow]:
    def narrow(number: int, text: str) -> str:
        # Before the line is split, which takes many times its size. A brief in quotes may hold the delimiter too.
        if len(text) > MAX_BRIEF and text.count(delimiter) > MAX_COLUMNS + MAX_BRIEF:
            raise unreadable(file.where(number), _TOO_WIDE)
        return text

    return _parsed(file, itertools.starmap(narrow, enumerate(file.lines(), start=1)), delimiter, strict=True)


def _parsed(file: TextFile, texts: Iterable[str], delimiter: str, *, strict: bool) -> Iterator[SheetRow]:
    """Parse the rows. Unless `strict`, as when the delimiter is a guess, an unclosed quote swallows the rest."""
    reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=strict)
    number, after_blank = 1, False
    try:
        for cells in reader:
            if strict and len(cells) > MAX_COLUMNS:
                raise unreadable(file.where(number), _TOO_WIDE)
            if filled := any(map(str.strip, cells)):
                yield SheetRow(number, cells, after_blank)
            number, after_blank = reader.line_num + 1, not filled
    except csv.Error as error:
        if "limit" in str(error):
            raise unreadable(file.where(number), f"a cell is over the limit of {MAX_BRIEF:,} characters") from None
        why = "a cell's opening quote is never closed, or text follows the closing one"
        raise unreadable(file.where(number), why, 'Inside a quoted cell, write a quote as "".') from None


def _filled(line: SheetRow) -> list[str]:
    return [text for cell in line.cells if (text := cell.strip())]


def _header(cell: str) -> str:
    return "number" if cell.strip() == "#" else letters(cell[:100].replace("(UTC)", ""))


def _likeness(cells: list[str]) -> Likeness | None:
    """Judge a row as a header. None if it can't be one."""
    headers = [_header(cell) for cell in cells[:MAX_COLUMNS] if cell.strip()]
    known = _KNOWN.keys() & headers
    fields = {_KNOWN[header] for header in known}
    if "title" not in fields:
        return None
    return Likeness(len(fields), known <= _DOUBTFUL, headers[0] if _KNOWN.get(headers[0]) == "title" else None)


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


def _fields(file: TextFile, header: SheetRow, columns: list[str], line: SheetRow) -> Fields:
    where = file.where(line.number)
    if any(map(str.strip, line.cells[len(columns) :])):
        why = f"the row has {len(line.cells)} cells, and the header on line {header.number} has {len(columns)}"
        raise unreadable(where, why, "Put quotes around a cell that holds the delimiter.")
    values: dict[str, str] = {}
    repeated: dict[str, list[str]] = {}
    for name, cell in zip(columns, map(_unguarded, line.cells), strict=False):
        if cell and name in _REPEATED:
            repeated.setdefault(name, []).extend(_SEPARATOR.split(cell) if name == "labels" else [cell])
        elif cell:
            values[name] = cell
    return Fields(where, {**values, **repeated})


def _is_total(fields: Fields) -> bool:
    return letters(fields.peek("title")) in _TOTALS and not any(map(fields.peek, ("id", "body", "status")))


def _unguarded(cell: str) -> str:
    """Remove what exports add so that a spreadsheet takes a cell for text: ="007" and '=sum."""
    cell = cell.strip()
    if found := re.fullmatch(r'="([^"]*)"', cell):
        return found[1]
    return cell[1:] if re.match("'[=+@-]", cell) else cell


def _is_ticked(fields: Fields, *names: str) -> bool:
    """Whether one of these cells has a tick or a date."""
    for text in filter(None, map(fields.peek, names)):
        with contextlib.suppress(ValueError):
            if text.casefold().strip("[]\ufe0f") in _TICKS or read_date(text, day_first=True):
                return True
    return False


def _is_archived(fields: Fields) -> bool:
    return _is_ticked(fields, "archived", "archived at", "archived date", "is archived")


def _status_word(fields: Fields, *, has_status: bool) -> str:
    """Find a row's status: its column, else a checklist's tick or date, else the name of its list on a board."""
    if has_status:
        return fields.word("status")
    if _is_ticked(fields, "finished", "due complete"):
        return "done"
    place = (fields.peek("list name") or fields.peek("section/column") or "").casefold()
    return place if is_status(place) or letters(place) in _DEFERRED | _UNDER_WAY else ""


def _status(fields: Fields, word: str) -> MappedStatus:
    """Map a status. Jira's Resolution tells dropped from done, and Linear and Trello archive in any status."""
    if _is_archived(fields) and not status_of(Fields(fields.where, {}), word, _SOURCE).state.finished:
        fields.adjustments.append("it was archived unfinished, so it is cancelled")
        return MappedStatus(State.CANCELLED, f"archived in {_SOURCE}")
    status = status_of(fields, word, _SOURCE)
    if status.state is State.DONE:
        resolution = status_of(Fields(fields.where, {}), (fields.peek("resolution") or "").casefold(), _SOURCE)
        return resolution if resolution.state is State.CANCELLED else status
    return status


def _links(fields: Fields) -> tuple[SourceLink, ...]:
    """Read the links. A cell of dependencies is left whole, as its commas may be those of a title."""
    links = [SourceLink(Role.PARENT, "parent", one_line(fields.text("parent", MAX_TITLE)))]
    links += [SourceLink(Role.AFTER, "dependency", cell) for cell in fields.items("after")]
    fields.drop("after")
    return tuple(link for link in links if link.target and link.target.casefold() not in _NOTHING)


def _record(fields: Fields, day_first: bool | None, *, has_status: bool) -> Record:
    title = fields.title("title", MAX_BRIEF, fallback="")
    word = _status_word(fields, has_status=has_status)
    status = _status(fields, word)
    deferred = letters(word) in _DEFERRED or (status.state is State.CANCELLED and _is_archived(fields))
    ended = next((name for name in _ENDINGS if any(map(str.isdigit, (fields.peek(name) or "")[1:]))), None)
    comments = [Fields(fields.where, {"comment": text}).text("comment", MAX_NOTE) for text in fields.items("comments")]
    fields.drop("comments")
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
        created_at=fields.time("created", day_first),
        updated_at=fields.time("updated", day_first),
        finished_at=fields.time(ended, day_first) if ended and status.state.finished else None,
        comments=tuple(map(SourceComment, comments)),
        links=_links(fields),
        deferred=deferred,
        **status._asdict(),
    )
    return fields.finish(record)


def _whole(name: str) -> str:
    """Drop the `.0` with which a column of whole numbers is often saved, if it has a gap."""
    return name[:-2] if re.fullmatch(r"[0-9]+\.0", name) else name


def _linked(records: list[Record]) -> Iterator[Record]:
    """Resolve links, which name a row by its id in any case, with or without `#`, its title, or Jira's Issue id."""

    def key(name: str) -> str:
        return _whole(name).casefold().removeprefix("#")

    known = {key(record.title): record.source_id for record in reversed(records)}
    known |= {key(str(number)): record.source_id for record in records if (number := record.extra.get("Issue id"))}
    known |= {key(record.source_id): record.source_id for record in reversed(records)}

    def targets(name: str) -> list[str]:
        if key(name) in known:
            return [known[key(name)]]
        words = [key(word) for word in name.split()]
        return [known[word] for word in words] if all(word in known for word in words) else [name]

    def names(link: SourceLink, where: str) -> list[str]:
        if link.role is Role.PARENT or key(link.target) in known:
            return [link.target]
        return Fields(where, {"after": _SEPARATOR.split(link.target)}).names("after")

    for record in records:
        links = (
            replace(link, target=target)
            for link in record.links
            for name in names(link, record.where)
            for target in targets(name)
        )
        yield replace(record, links=tuple(dict.fromkeys(links)))
