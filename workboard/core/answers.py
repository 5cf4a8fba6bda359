"""Values as JSON: the one form that commands and tools answer in, and that the board is sent."""

import dataclasses
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from enum import Enum
from pathlib import PurePath
from typing import Any

from workboard.core.errors import InvalidError, WorkboardError

HIDDEN = {"json": False}  # as a dataclass field's metadata, keeps it out of the JSON


def plain(value: object) -> Any:
    """Convert for JSON: dataclasses and named tuples to objects, times to ISO 8601 in UTC, durations to seconds.

    msgspec's `to_builtins` writes named tuples, times and durations differently, and has no hook for them.
    """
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


def success(data: object) -> Mapping[str, Any]:
    """Build the answer to a command or tool call. `data` is a mapping, a named tuple or a dataclass."""
    return {"ok": True, **plain(data)}


def failure(error: WorkboardError) -> Mapping[str, Any]:
    return {"ok": False, **plain(error.details), "code": error.code, "message": error.message, "hint": error.hint}


def explained(error: Exception) -> WorkboardError:
    """Turn any exception into an error that can be reported. A bug's traceback goes to standard error."""
    if isinstance(error, WorkboardError):
        return error
    if isinstance(error, OSError):
        return InvalidError("file_error", f"{error.filename or 'a file'}: {error.strerror or error}")
    if isinstance(error, MemoryError):
        return InvalidError("out_of_memory", "the command ran out of memory", "Split its input, or allow it more.")
    import traceback

    traceback.print_exception(error)
    return WorkboardError("bug", f"{type(error).__name__}: {error}", "This is a bug in workboard.")
