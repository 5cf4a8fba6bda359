"""Dataclasses as JSON, for the trip to another machine."""

import json
from dataclasses import fields, is_dataclass
from datetime import datetime
from enum import Enum
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from workboard.core.plain import plain


def dumps(value: object) -> str:
    return json.dumps(plain(value))


def build(kind: Any, data: Any) -> Any:
    """Rebuild a value of the annotated type. Keys that this version doesn't know are dropped."""
    if data is None:
        return None
    if get_origin(kind) is UnionType:
        return build(next(arm for arm in get_args(kind) if arm is not NoneType), data)
    if get_origin(kind) is tuple:
        return tuple(build(get_args(kind)[0], item) for item in data)
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(
            **{each.name: build(hints[each.name], data[each.name]) for each in fields(kind) if each.name in data}
        )
    if kind is datetime:
        return datetime.fromisoformat(data)
    return kind(data) if isinstance(kind, type) and issubclass(kind, Enum) else data
