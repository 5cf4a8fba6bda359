"""Decoding JSON into typed values, with msgspec. It is the inverse of `answers.plain`.

Unknown keys are ignored and missing ones take their defaults, so that two releases can read each other.
"""

from collections.abc import Callable
from datetime import timedelta
from functools import cache
from pathlib import Path, PurePath
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

T = TypeVar("T")

_type_info: Callable[[Any], inspect.Type] = cache(inspect.type_info)


class DecodeError(ValueError):
    """The data is not JSON, or not of the type asked for. The message says where, as in `$.rows[2].id`."""


def decode(text: str | bytes, into: type[T]) -> T:
    """Parse JSON text as a value of the given type. The caller limits the size."""
    try:
        data = msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise DecodeError(str(error)) from None
    return convert(data, into)


def decode_file(path: Path, into: type[T]) -> T | None:
    """Decode a file that we keep. None if it is gone, can't be read, or is of another type."""
    try:
        return decode(path.read_bytes(), into)
    except (OSError, DecodeError):
        return None


def decode_files(folder: Path, into: type[T]) -> dict[Path, T]:
    """Decode those of a folder's JSON files that can be, in order of name."""
    return {path: found for path in sorted(folder.glob("*.json")) if (found := decode_file(path, into)) is not None}


def convert(data: object, into: type[T]) -> T:
    """Turn parsed JSON into a dataclass, named tuple, enum, path, time or duration, or a collection of them."""
    try:
        try:
            return msgspec.convert(data, into, dec_hook=_custom, str_keys=True)
        except msgspec.ValidationError:  # reshaping walks the data in Python, so only types that need it pay for it
            return msgspec.convert(_reshaped(data, _type_info(into)), into, dec_hook=_custom, str_keys=True)
    except (msgspec.ValidationError, OverflowError, UnicodeError, RecursionError) as error:
        raise DecodeError(str(error)) from None


def _custom(into: type, value: Any) -> object:
    return into(value) if issubclass(into, PurePath) else value


def _reshaped(data: Any, shape: inspect.Type) -> Any:
    """Convert our forms to msgspec's: a named tuple from an object to an array, and a duration from seconds."""
    match data, shape:
        case _, inspect.UnionType():
            for member in shape.types:
                data = _reshaped(data, member)
        case dict(), inspect.NamedTupleType():
            if missing := [field.name for field in shape.fields if field.required and field.name not in data]:
                raise DecodeError(f"Object missing required field `{missing[0]}`")
            return [_reshaped(data.get(field.name, field.default), field.type) for field in shape.fields]
        case dict(), inspect.DataclassType():
            return {field.name: _reshaped(data[field.name], field.type) for field in shape.fields if field.name in data}
        case dict(), inspect.DictType():
            return {key: _reshaped(item, shape.value_type) for key, item in data.items()}
        case list(), inspect.CollectionType():
            return [_reshaped(item, shape.item_type) for item in data]
        case int() | float(), inspect.TimeDeltaType():
            return timedelta(seconds=data)
    return data
