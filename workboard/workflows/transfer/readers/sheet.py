"""Find the table in a CSV file: its delimiter, and its header below any title rows."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from workboard.core.text import MAX_BRIEF
from workboard.workflows.transfer.readers.files import TextFile, check_count, unreadable

MAX_COLUMNS = 20_000
MAX_TITLE_ROWS = 100

_DELIMITERS = ",;\t|"
_DECLARED = re.compile(r'\s*"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
_HEAD = 1_000_000
_TOO_WIDE = f"the row has more cells than the limit of {MAX_COLUMNS:,}"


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


Judge = Callable[[list[str]], Likeness | None]


@dataclass(frozen=True)
class SheetTable:
    """`doubted` is the line of a row above the header that could be the header too, and `last` the last row's."""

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
    """`rival` is another row that is just as like a header."""

    line: SheetRow
    likeness: Likeness
    width: int
    rival: SheetRow | None = None


def read_table(file: TextFile, judge: Judge) -> SheetTable | None:
    """`judge` answers None for a row that can't be the header."""
    head = file.data[:_HEAD].decode(errors="replace")
    declared = _DECLARED.match(head)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BRIEF + 1))
    candidates = {
        delimiter: found
        for delimiter in (declared[1] if declared and declared[1] != '"' else _DELIMITERS)
        if (found := _header(_parsed(file, io.StringIO(head), delimiter, strict=False), judge))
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


def _header(lines: Iterable[SheetRow], judge: Judge) -> _Candidate | None:
    """All above the header is dropped, so a row such as `Fix it, Task, Closed` must not displace the real one."""
    best = None
    top = list(itertools.islice(lines, MAX_TITLE_ROWS))
    for line in top:
        if not (likeness := judge(line.cells)):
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
    """As `Name, Sprint 4` may be, above `Title, Owner`."""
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
    """Unless `strict`, as when the delimiter is a guess, a quote that is never closed swallows the rows after it."""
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
