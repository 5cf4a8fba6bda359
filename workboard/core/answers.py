"""Values as JSON holds them: the one form that the CLI prints and the board is sent."""

import dataclasses
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from enum import Enum
from pathlib import PurePath
from typing import Any

from workboard.core.errors import InvalidError, WorkboardError

HIDDEN = {"json": False}  # as a dataclass field's metadata, keeps it out of the JSON


def plain(value: object) -> Any:
    """Dataclasses and named tuples become objects, times ISO 8601 in UTC, and durations seconds."""
    match value:
        case Enum():
            return value.value
        case None | str() | int() | float():
            return value
        case datetime():
            return value.astimezone(UTC).isoformat(timespec="microseconds")
        case timedelta():
            return value.total_seconds()
        case PurePath():
            return str(value)
        case Mapping():
            return {str(key): plain(item) for key, item in value.items()}
        case tuple() if hasattr(value, "_asdict"):
            return plain(value._asdict())
        case tuple() | list():
            return [plain(item) for item in value]
        case set() | frozenset():
            return sorted(plain(item) for item in value)
    if dataclasses.is_dataclass(value):
        shown = (field.name for field in dataclasses.fields(value) if field.metadata.get("json", True))
        return {name: plain(getattr(value, name)) for name in shown}
    raise TypeError(f"{type(value).__name__} has no JSON form")


# The one JSON object that answers a command or a tool call.


def success(data: object) -> Mapping[str, Any]:
    """`data` is a mapping, a named tuple or a dataclass."""
    return {"ok": True, **plain(data)}


def failure(error: WorkboardError) -> Mapping[str, Any]:
    return {"ok": False, **plain(error.details), "code": error.code, "message": error.message, "hint": error.hint}


def explained(error: Exception) -> WorkboardError:
    """Any exception as an error that can be reported. A bug's traceback goes to standard error."""
    if isinstance(error, WorkboardError):
        return error
    if isinstance(error, OSError):
        return InvalidError("file_error", f"{error.filename or 'a file'}: {error.strerror or error}")
    if isinstance(error, MemoryError):
        return InvalidError("out_of_memory", "the command ran out of memory", "Split its input, or allow it more.")
    import traceback

    traceback.print_exception(error)
    return WorkboardError("bug", f"{type(error).__name__}: {error}", "This is a bug in workboard.")
