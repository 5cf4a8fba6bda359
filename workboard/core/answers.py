"""The one JSON object that answers a command or a tool call."""

from collections.abc import Mapping
from typing import Any

from workboard.core.errors import InvalidError, WorkboardError
from workboard.core.plain import plain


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
