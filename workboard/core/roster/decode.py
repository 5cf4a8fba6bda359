"""From parsed TOML to dataclasses, by their type hints, collecting every problem on the way.

A field is a key. A mapping of dataclasses with a `name` field is a table of named things. A dataclass refuses a value
by raising ValueError in `__post_init__`; the problem is put at the line of the first key that the message names.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import MISSING, Field, fields, is_dataclass
from datetime import timedelta
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from workboard.core.errors import InvalidError
from workboard.core.roster.source import Keys, Problem
from workboard.core.text import suggestion
from workboard.core.units import parse_duration

INLINE = {"inline": True}  # marks a field whose own keys stand directly in its owner's table

_EXPECTED = {
    str: "text in quotes",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list in [brackets]",
    dict: "a table",
}


class Decoder:
    """Decodes values and collects problems. A faulty value is None, and left out, so that the rest is still read."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.problems: list[Problem] = []

    def value(self, kind: Any, raw: object, keys: Keys, **given: object) -> Any:
        """Decode `raw`, found at `keys`. `given` fills the fields of a dataclass that are not keys of the file."""
        try:
            return self._convert(kind, raw, keys, given)
        except ValueError as error:
            self.problems.append(Problem(keys, str(error)))
        except InvalidError as error:
            self.problems.append(Problem(keys, error.with_hint))
        return None

    def _convert(self, kind: Any, raw: object, keys: Keys, given: Mapping[str, object]) -> object:
        origin, args = get_origin(kind), get_args(kind)
        if origin in (UnionType, Union):
            (present,) = (arg for arg in args if arg is not NoneType)
            return self._convert(present, raw, keys, given)
        if origin is Literal:
            return _choice(raw, args)
        if origin is tuple:
            items = (self.value(args[0], item, (*keys, at)) for at, item in enumerate(_expect(list, raw)))
            return tuple(item for item in items if item is not None)
        if origin in (Mapping, dict):
            return self._named(args[1], _expect(dict, raw), keys)
        if origin is re.Pattern:
            return _pattern(_expect(str, raw))
        if is_dataclass(kind):
            return self._table(kind, _expect(dict, raw), keys, given)
        if kind is Path:
            return resolve_path(_expect(str, raw), self.folder)
        if kind is timedelta:
            return _duration(raw)
        if kind is object:
            return raw
        if issubclass(kind, Enum):
            return kind(_choice(raw, [member.value for member in kind]))
        return _expect(kind, raw)

    def _named(self, kind: Any, table: dict[str, object], keys: Keys) -> dict[str, object]:
        has_name = is_dataclass(kind) and "name" in kind.__dataclass_fields__
        values = {
            name: self.value(kind, raw, (*keys, name), **({"name": name} if has_name else {}))
            for name, raw in table.items()
        }
        return {name: value for name, value in values.items() if value is not None}

    def _table(self, kind: Any, table: dict[str, object], keys: Keys, given: Mapping[str, object]) -> object:
        known = [key for key in _keys_of(kind) if key not in given]
        for key in table:
            if key not in known:
                self.problems.append(
                    Problem((*keys, key), f"unknown key. {suggestion(key, known)}", is_unknown_key=True)
                )
        return self._build(kind, table, keys, given)

    def _build(self, kind: Any, table: dict[str, object], keys: Keys, given: Mapping[str, object]) -> object:
        values, whole = dict(given), True
        for field in fields(kind):
            if field.name in given or not field.init:
                continue
            value = None
            if field.metadata.get("inline"):
                value = self._build(field.type, table, keys, {})
            elif field.name in table:
                value = self.value(field.type, table[field.name], (*keys, field.name))
            elif _is_required(field):
                self.problems.append(Problem(keys, f"the key {field.name!r} is missing"))
            if value is not None:
                values[field.name] = value
            elif _is_required(field):
                whole = False
        try:
            return kind(**values) if whole else None
        except ValueError as error:
            named = [word for word in re.findall(r"\w+", str(error)) if word in table]
            self.problems.append(Problem((*keys, *named[:1]), str(error)))
            return None


def resolve_path(text: str, folder: Path) -> Path:
    try:
        return folder / Path(text).expanduser()
    except RuntimeError:
        raise ValueError(f"{text!r} names a home folder that does not exist") from None


def _keys_of(kind: Any) -> Iterator[str]:
    for field in fields(kind):
        if field.metadata.get("inline"):
            yield from _keys_of(field.type)
        elif field.init:
            yield field.name


def _is_required(field: Field[Any]) -> bool:
    return field.default is MISSING and field.default_factory is MISSING


def _expect(kind: type, raw: Any) -> Any:
    # By exact type, since Python counts true as a whole number.
    if type(raw) is not kind and not (kind is float and type(raw) is int):
        raise ValueError(f"expected {_EXPECTED[kind]}, found {_describe(raw)}")
    if type(raw) is float and not math.isfinite(raw):
        raise ValueError(f"expected a finite number, found {raw}")
    if isinstance(raw, str) and not raw.strip():
        raise ValueError("is empty. Give it a value or leave it out")
    if isinstance(raw, str) and "\0" in raw:
        raise ValueError("contains a NUL character")
    return raw


def _describe(raw: object) -> str:
    if isinstance(raw, list | dict):
        return _EXPECTED[type(raw)]
    return f"the text {raw[:40]!r}" if isinstance(raw, str) else str(raw).lower()[:40]


def _choice(raw: object, options: Iterable[object]) -> object:
    if raw not in options:
        raise ValueError(f"{_describe(raw)} is not one of {', '.join(map(str, options))}")
    return raw


def _duration(raw: object) -> timedelta:
    if not isinstance(raw, str):
        raise ValueError(f'expected a duration in quotes, such as "90s" or "2h", found {_describe(raw)}')
    return parse_duration(raw)


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.MULTILINE)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"is not a regular expression: {error}") from None
