"""Read a backlog's file as text, JSON or JSON Lines, and name the line of each record and of each error."""

import io
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workboard.core.errors import InvalidError
from workboard.core.json_objects import is_deeper
from workboard.core.text import NotTextError, decode, storable
from workboard.workflows.transfer.readers.fields import Fields, check_count, unreadable

MAX_FILE_BYTES = 1_000_000_000
MAX_DEPTH = 64
MAX_OBJECTS = 3_000_000

_TOO_DEEP = f"the record is nested deeper than the limit of {MAX_DEPTH} levels"
_ESCAPED_UNSTORABLE = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}]')
_CONFLICT = re.compile(r"^(?:<{7}|={7}|>{7})", re.MULTILINE)
_VALUE = re.compile(r"\S")
_SIGNATURE_BYTES = 16
_BINARY = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x1f\x8b": "compressed with gzip",
    b"SQLite format": "a SQLite database",
}


@dataclass(frozen=True)
class TextFile:
    """A file's text, whose lines end in a bare newline. `data` is UTF-8, as a str could take four times the memory."""

    name: str
    data: bytes
    was_windows_1252: bool = False

    def where(self, line: int) -> str:
        return f"{self.name} line {line}"

    @property
    def last_line(self) -> int:
        return self.data.count(b"\n") + (not self.data.endswith(b"\n"))

    def text(self) -> str:
        return self.data.decode()

    def lines(self) -> Iterator[str]:
        return map(bytes.decode, io.BytesIO(self.data))


def read_text(path: Path, name: str | None = None, *, may_be_csv: bool = False) -> TextFile:
    """Read a file. The path is read once, so it may be a pipe."""
    name = (name or path.name).encode(errors="replace").decode()
    data = _read_bytes(path, name)
    if (wide := json.detect_encoding(data)).endswith(("-le", "-be")):  # as iconv and database exports write it
        data = "\ufeff".encode(wide) + data
    try:
        # Excel saves CSV as Windows-1252. A file that is partly UTF-8 is damaged, and would be garbled.
        text, encoding = decode(data, windows_1252=may_be_csv and data.decode(errors="ignore").isascii())
    except NotTextError as error:
        raise unreadable(f"{name} line {error.line}", str(error), "Is it a text file?") from None
    # Files that were joined with `cat` have a byte order mark at each seam, and DOS tools end one with Ctrl-Z.
    return TextFile(name, text.replace("\n\ufeff", "\n").removesuffix("\x1a").encode(), encoding == "cp1252")


def _read_bytes(path: Path, name: str) -> bytes:
    data = io.BytesIO()
    try:
        _check_size(name, path.stat().st_size)
        with path.open("rb") as file:
            _check_signature(name, start := file.read(_SIGNATURE_BYTES))
            data.write(start)
            while chunk := file.read(1 << 20):
                data.write(chunk)
                _check_size(name, data.tell())
    except OSError as error:
        raise unreadable(str(path), error.strerror or "can't be read", "Check the path.") from None
    return data.getvalue()


def _check_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise unreadable(name, f"the file is over the limit of {MAX_FILE_BYTES:,} bytes", "Split it.")


def _check_signature(name: str, start: bytes) -> None:
    for magic, what in _BINARY.items():
        if start.startswith(magic):
            raise unreadable(name, f"the file is {what}, not text", "Unpack it, or save it as CSV or JSON.")
    if b"\0" * 4 in start or (0 in start and json.detect_encoding(start).startswith("utf-8")):
        raise unreadable(name, "the file has a NUL byte, so it is not text", "Save it as CSV or JSON.")


def read_lines(file: TextFile) -> Iterator[Fields]:
    """The records of JSON Lines."""
    for number, line in enumerate(file.lines(), start=1):
        if not (text := line.strip()):
            continue
        where = file.where(number)
        try:
            value = _DECODER.decode(text)
        except (ValueError, RecursionError) as error:
            raise _not_json(where, text, error) from None
        if not isinstance(value, dict):
            raise unreadable(where, "the line is not a JSON object", "JSON Lines has one {...} record on each line.")
        # An export has a record's own fields one level down, under "extra".
        limit = MAX_DEPTH + ("extra" in value and value.get("type") == "row")
        if text.count("{") + text.count("[") > limit and is_deeper(value, limit):
            raise unreadable(where, _TOO_DEEP)
        yield repaired(where, value) if _ESCAPED_UNSTORABLE.search(text) else Fields(where, value)


class JsonDocument:
    """A file of JSON. It may hold several `values` in a row, as `jq` and paged requests write them."""

    def __init__(self, file: TextFile) -> None:
        text = file.text()
        self._file = file
        self._objects: list[dict[str, Any]] = []  # kept, so that no id is used twice
        self.values = list(self._decode(text))
        check_count(file.name, sum(1 for _ in self._listed()))
        self._lines = dict(zip(map(id, self._objects), _object_lines(text), strict=True))
        self._needs_repair = bool(_ESCAPED_UNSTORABLE.search(text))

    def where(self, value: object) -> str:
        return self._file.where(self._lines[id(value)]) if id(value) in self._lines else self._file.name

    def fields(self, value: object, inside: str) -> Fields:
        """One of the document's objects. `inside` is where to point if the value is something else."""
        if not isinstance(value, dict):
            raise unreadable(inside, f"{json.dumps(value)[:40]} stands where a {{...}} record should", "Fix the list.")
        return repaired(self.where(value), value) if self._needs_repair else Fields(self.where(value), value)

    def records(self) -> Iterator[Fields]:
        return (self.fields(item, self._file.name) for item in self._listed())

    def _listed(self) -> Iterator[Any]:
        """Each record, be it alone, in a list, or in a list of pages as `gh api --slurp` writes them."""
        return (item for value in self.values for page in _items(value) for item in _items(page))

    def _decode(self, text: str) -> Iterator[Any]:
        def note(value: dict[str, Any]) -> dict[str, Any]:
            self._objects.append(value)
            if len(self._objects) > MAX_OBJECTS:
                why = f"the file has more {{...}} objects than the limit of {MAX_OBJECTS:,}"
                raise unreadable(self._file.name, why, "Split it, or put each record on a line of its own.")
            return value

        def where(offset: int) -> str:
            return self._file.where(text.count("\n", 0, offset) + 1)

        decoder = json.JSONDecoder(parse_float=_finite, parse_constant=str, object_hook=note)
        end = 0
        while start := _VALUE.search(text, end):
            try:
                value, end = decoder.raw_decode(text, start.start())
            except (ValueError, RecursionError) as error:
                offset = error.pos if isinstance(error, json.JSONDecodeError) else start.start()
                raise _not_json(where(offset), text, error) from None
            if is_deeper([value], MAX_DEPTH):
                raise unreadable(where(start.start()), _TOO_DEEP)
            yield value


def _object_lines(text: str) -> Iterator[int]:
    """The first line of each object, in the order that they close, which is how the decoder reports them."""
    line, counted = 1, 0
    opened = []
    for token in _STRING_OR_BRACE.finditer(text):
        if token[0] == "{":
            line += text.count("\n", counted, token.start())
            counted = token.start()
            opened.append(line)
        elif token[0] == "}":
            yield opened.pop()


def is_wrapper(value: object) -> bool:
    """Whether it is no record but holds them, as the answers of GitHub's search do."""
    return isinstance(value, dict) and _items(value) != [value]


def _items(value: Any) -> list[Any]:
    if isinstance(value, dict) and "title" not in value:
        lists = [value[key] for key in ("items", "issues", "nodes") if isinstance(value.get(key), list)]
        return [item for each in lists for item in each] if lists else [value]
    return value if isinstance(value, list) else [value]


def repaired(where: str, value: dict[str, Any]) -> Fields:
    fields = Fields(where, _storable(value))
    if fields.left != value:
        fields.adjustments.append("a NUL or half a surrogate pair, which Postgres can't store, became U+FFFD")
    return fields


def _not_json(where: str, text: str, error: Exception) -> InvalidError:
    if isinstance(error, RecursionError):
        return unreadable(where, _TOO_DEEP)
    if not isinstance(error, json.JSONDecodeError):
        return unreadable(where, "a number has too many digits")
    if _CONFLICT.search(text):
        return unreadable(where, "the file has git conflict markers", "Resolve the merge first.")
    if text in ("[", "{", "[{"):
        return unreadable(where, "this is indented JSON, not JSON Lines", "Put each record on a line of its own.")
    why = f"not valid JSON at column {error.colno}: {error.msg.removesuffix(' at')}"
    if text[: error.pos + 1].rstrip("]}").rstrip().endswith(","):
        return unreadable(where, why, "JSON allows no comma after the last item.")
    if text.startswith(("//", "/*", "#", "```"), error.pos):
        return unreadable(where, why, "JSON allows no comments and no Markdown fences.")
    return unreadable(where, why, "Fix that line, or see if the file was cut short.")


def _storable(value: Any) -> Any:
    match value:
        case str():
            return storable(value)
        case list():
            return [_storable(item) for item in value]
        case dict():
            return {_storable(key): _storable(item) for key, item in value.items()}
    return value


def _finite(text: str) -> float | str:
    """Parse a number. Postgres's JSON has no NaN or infinity, so those stay text."""
    number = float(text)
    return number if math.isfinite(number) else text


_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=str)
