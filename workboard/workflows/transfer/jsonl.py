"""Read JSON Lines as editors and shells save them, and name the line of whatever can't be read."""

import codecs
import io
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workboard.core.errors import InvalidError

MAX_FILE_BYTES = 1_000_000_000
MAX_LINE = 16_000_000
MAX_DEPTH = 64

_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_ESCAPED_UNSTORABLE = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")
_NOTHING_IMPORTED = "Nothing was imported."


@dataclass(frozen=True)
class Line:
    """`repaired` says that characters which Postgres can't store were replaced."""

    where: str
    fields: dict[str, Any]
    repaired: bool


def unreadable(where: str, why: str, hint: str = "Mend or remove that line.") -> InvalidError:
    return InvalidError("bad_import", f"{where}: {why}", f"{_NOTHING_IMPORTED} {hint}")


def read_objects(path: Path) -> Iterator[Line]:
    for number, line in enumerate(_text_lines(path), start=1):
        where = f"{path.name} line {number}"
        if len(line) > MAX_LINE:
            raise unreadable(where, f"the line is longer than the limit of {MAX_LINE:,} characters")
        # Files that were joined with `cat` have a byte order mark at each seam.
        if text := line.lstrip("\ufeff").strip():
            yield _parse(where, text)


def _text_lines(path: Path) -> Iterator[str]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise unreadable(str(path), f"the file is over the limit of {MAX_FILE_BYTES:,} bytes", "Split it.")
        with path.open("rb") as raw:
            wide = raw.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            with io.TextIOWrapper(raw, "utf-16" if wide else "utf-8", "surrogateescape") as text:
                yield from iter(lambda: text.readline(MAX_LINE + 1), "")
    except OSError as error:
        raise unreadable(str(path), error.strerror or "can't be read", "Check the path.") from None
    except UnicodeDecodeError:
        raise unreadable(str(path), "the file is not valid UTF-16", "Save it as UTF-8.") from None


def _parse(where: str, text: str) -> Line:
    if not text.isascii() and _NOT_UTF8.search(text):
        raise unreadable(where, "the line is not valid UTF-8", "Save the file as UTF-8.")
    too_deep = f"the record is nested deeper than the limit of {MAX_DEPTH} levels"
    try:
        value = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise _not_json(where, text, error) from None
    except RecursionError:
        raise unreadable(where, too_deep) from None
    except ValueError:
        raise unreadable(where, "a number has too many digits") from None
    if not isinstance(value, dict):
        raise unreadable(where, "the line is not a JSON object", "JSON Lines has one {...} record on each line.")
    if _is_too_deep(value):
        raise unreadable(where, too_deep)
    storable = _storable(value) if _ESCAPED_UNSTORABLE.search(text) else value
    return Line(where, storable, repaired=storable != value)


def _not_json(where: str, text: str, error: json.JSONDecodeError) -> InvalidError:
    if text.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return unreadable(where, "the file has git conflict markers", "Resolve the merge first.")
    if "\0" in text:
        return unreadable(where, "the line has a NUL byte", "Is the file binary, or UTF-16? Save it as UTF-8.")
    if text in ("[", "{", "[{"):
        return unreadable(where, "this is indented JSON, not JSON Lines", "Put each record on a line of its own.")
    return unreadable(where, f"not valid JSON at column {error.colno}: {error.msg.removesuffix(' at')}")


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        children = (child for each in level for child in (each.values() if isinstance(each, dict) else each))
        level = [child for child in children if isinstance(child, dict | list)]
        if not level:
            return False
    return True


def _storable(value: Any) -> Any:
    match value:
        case str():
            return _UNSTORABLE.sub("\ufffd", value)
        case list():
            return [_storable(item) for item in value]
        case dict():
            return {_storable(key): _storable(item) for key, item in value.items()}
    return value


def _finite(text: str) -> float | str:
    """Postgres's JSON has no NaN or infinity, so those stay text."""
    number = float(text)
    return number if math.isfinite(number) else text


_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=str)
