"""What a check reports."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

from workboard.core.errors import WorkboardError


class Severity(StrEnum):
    OK = "ok"
    WARNING = "warning"  # work goes on, with less than it could have
    FAILED = "failed"
    SKIPPED = "skipped"  # it needs a part that failed


class Finding(NamedTuple):
    """One thing that a check found. `fix` is a shell command."""

    state: Severity
    message: str
    fix: str | None = None


def ok(message: str) -> Finding:
    return Finding(Severity.OK, message)


def warning(message: str, fix: str) -> Finding:
    return Finding(Severity.WARNING, message, fix)


def failed(message: str, fix: str) -> Finding:
    return Finding(Severity.FAILED, message, fix)


def guarded(findings: Iterable[Finding], fix: str, subject: str = "") -> Iterator[Finding]:
    """Yield the findings up to an error, and then the error as one more, so that the other checks still run."""
    try:
        yield from findings
    except (WorkboardError, OSError) as error:
        hint = error.hint if isinstance(error, WorkboardError) else ""
        message = f"{str(error).removesuffix('.')}. {hint}" if hint else str(error)
        yield failed(f"{subject}: {message}" if subject else message, fix)
