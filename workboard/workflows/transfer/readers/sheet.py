"""Find the table in a CSV file: its delimiter, and its header below any title rows."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from workboard.core.text import MAX_BRIEF
from workboard.workflows.transfer.readers.files import TextFile, unreadable

MAX_COLUMNS = 20_000
MAX_TITLE_ROWS = 100

_DELIMITERS = ",;\t|"
_DECLARED = re.compile(r'\s*"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
_HEAD = 1_000_000


class Line(NamedTuple):
    """A row of the sheet. `number` is the line of the file on which it begins."""

    number: int
    cells: list[str]


class Likeness(NamedTuple):
    """How many fields a row would name as a header, and whether all those names could as well be values."""

    fields: int
    doubtful: bool


Judge = Callable[[list[str]], Likeness | None]


def read_table(file: TextFile, judge: Judge) -> tuple[Line, list[Line]] | None:
    """The header and the rows that are not blank. `judge` answers None for a row that can't be the header."""
    declared = _DECLARED.match(file.text)
    delimiters = declared[1] if declared and declared[1] != '"' else _DELIMITERS
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BRIEF + 1))
    candidates = [
        (found.fields > 1, -found.line.number, len(found.line.cells), -place)
        for place, delimiter in enumerate(delimiters)
        if (found := _header(file, delimiter, judge))
    ]
    if not candidates:
        return None
    _, header_at, _, place = max(candidates)
    header, *rows = (line for line in _lines(file, delimiters[-place]) if line.number >= -header_at)
    return header, rows


class _Candidate(NamedTuple):
    line: Line
    fields: int
    width: int


def _header(file: TextFile, delimiter: str, judge: Judge) -> _Candidate | None:
    """All above the header is dropped, so a row such as `Fix it, Task, Closed` must not displace the real one."""
    best = None
    for line in itertools.islice(_head(file, delimiter), MAX_TITLE_ROWS):
        if not (likeness := judge(line.cells)):
            continue
        this = _Candidate(line, likeness.fields, sum(bool(cell.strip()) for cell in line.cells))
        if (
            best is None
            or (this.width > best.width and this.fields >= best.fields)
            or (this.fields > best.fields and not likeness.doubtful)
        ):
            best = this
    return best


def _head(file: TextFile, delimiter: str) -> Iterator[Line]:
    """Leniently, as the delimiter may be the wrong one."""
    return _lines(replace(file, text=file.text[:_HEAD]), delimiter, strict=False)


def _lines(file: TextFile, delimiter: str, *, strict: bool = True) -> Iterator[Line]:
    """Unless `strict`, a quote that is never closed swallows the rows after it."""
    reader = csv.reader(io.StringIO(file.text), delimiter=delimiter, skipinitialspace=delimiter != " ", strict=strict)
    number = 1
    try:
        for cells in reader:
            if strict and len(cells) > MAX_COLUMNS:
                raise unreadable(file.where(number), f"the row has more cells than the limit of {MAX_COLUMNS:,}")
            if any(map(str.strip, cells)):
                yield Line(number, cells)
            number = reader.line_num + 1
    except csv.Error as error:
        if "limit" in str(error):
            raise unreadable(file.where(number), f"a cell is over the limit of {MAX_BRIEF:,} characters") from None
        why = "a cell's opening quote is never closed, or text follows the closing one"
        raise unreadable(file.where(number), why, 'Inside a quoted cell, write a quote as "".') from None
