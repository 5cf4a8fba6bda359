"""What a check finds, and how it is reported."""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from workboard.core.errors import WorkboardError
from workboard.workflows.work.session import Session


class Severity(StrEnum):
    OK = "ok"
    WARNING = "warning"  # work goes on, with less than it could have
    FAILED = "failed"
    SKIPPED = "skipped"  # it needs a part that failed


class Diagnosis(NamedTuple):
    """One thing that a check found. `fix` is a shell command."""

    state: Severity
    message: str
    fix: str | None = None


def ok(message: str) -> Diagnosis:
    return Diagnosis(Severity.OK, message)


def warning(message: str, fix: str) -> Diagnosis:
    return Diagnosis(Severity.WARNING, message, fix)


def failed(message: str, fix: str) -> Diagnosis:
    return Diagnosis(Severity.FAILED, message, fix)


def guarded(findings: Iterable[Diagnosis], fix: str, subject: str = "") -> Iterator[Diagnosis]:
    """Yield the findings up to an error, and then the error as one more, so that the other checks still run."""
    try:
        yield from findings
    except (WorkboardError, OSError) as error:
        message = error.with_hint if isinstance(error, WorkboardError) else str(error)
        yield failed(f"{subject}: {message}" if subject else message, fix)


@dataclass(frozen=True)
class CheckResult:
    """A finding as `doctor` prints it. `mend`, a released key, is the command that fixes it."""

    check: str
    state: Severity
    message: str
    mend: str | None


def edit_roster(session: Session) -> str:
    return edit(session.settings.roster_path)


def edit(path: Path) -> str:
    return f"${{EDITOR:-vi}} {shlex.quote(str(path))}"
