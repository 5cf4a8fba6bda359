"""Reading the JSON that agent programs write, on the standard library, for the hook. The caller limits the size."""

import json
from typing import Any

MAX_DEPTH = 200


def parse_json(text: str | bytes) -> Any:
    """Parse JSON, or raise a ValueError. Bytes that aren't UTF-8 read as U+FFFD, and every number fits a float."""
    if isinstance(text, bytes):
        text = text.decode(errors="replace")
    too_deep = f"it is nested more than {MAX_DEPTH} deep"
    try:
        value = _DECODER.decode(text.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON: {error}") from None
    except RecursionError:
        raise ValueError(too_deep) from None
    if text.count("{") + text.count("[") > MAX_DEPTH and is_deeper(value, MAX_DEPTH):
        raise ValueError(too_deep)
    return value


def parse_object(text: str | bytes) -> dict[str, Any]:
    if not isinstance(value := parse_json(text), dict):
        raise ValueError("it must be one JSON object")
    return value


def object_or_empty(text: str | bytes) -> dict[str, Any]:
    try:
        return parse_object(text)
    except ValueError:
        return {}


def lookup(value: Any, *keys: str) -> Any:
    """Follow nested keys. None if one is missing, or leads to anything but an object."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def is_deeper(value: object, limit: int) -> bool:
    """Whether parsed JSON nests more than `limit` objects and lists."""
    level = [value]
    for _ in range(limit):
        holders = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        if not (level := [item for items in holders for item in items if isinstance(item, dict | list)]):
            return False
    return True


def _float(digits: str) -> float:
    if not abs(number := float(digits)) < float("inf"):  # without `math`, which the hook would have to load
        raise ValueError(f"the number {digits[:20]} is out of range")
    return number


def _int(digits: str) -> int:
    _float(digits)
    return int(digits)


_DECODER = json.JSONDecoder(parse_float=_float, parse_int=_int, parse_constant=_float)
