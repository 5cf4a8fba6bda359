"""What a lease is."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from workboard.core.answers import HIDDEN
from workboard.core.units import format_duration

DEFAULT_TERM = timedelta(hours=2)
DEFAULT_TERM_TEXT = format_duration(DEFAULT_TERM)


class Instance(NamedTuple):
    """The process that sits in a seat. `process` names one whose death would prove it gone, if any is known."""

    token: str
    process: str | None = None


@dataclass(frozen=True)
class Lease:
    """A seat's hold on some rows, for a term.

    `worktree` and `branch` are None until the worktree is whole; `plan` has them from the start. `left` is by the
    board's clock.
    """

    seat: str
    fence: int
    rows: tuple[int, ...]
    expires_at: datetime
    worktree: Path | None
    branch: str | None
    repo: str | None
    unit: str | None
    machine: str | None
    base_commit: str | None
    instance: Instance = field(metadata=HIDDEN)
    term: timedelta = field(metadata=HIDDEN)
    left: timedelta = field(metadata=HIDDEN)
    plan: tuple[Path, str] | None = field(metadata=HIDDEN)


class Attempt(NamedTuple):
    """An earlier lease on a row. `outcome` is released, forced, expired, handed_over, superseded or abandoned."""

    seat: str
    fence: int
    started_at: datetime
    ended_at: datetime
    outcome: str
    left_in: str | None
    reason: str | None
    machine: str | None
    worktree: Path | None
    branch: str | None


def name_rows(ids: tuple[int, ...]) -> str:
    return ("row " if len(ids) == 1 else "rows ") + ", ".join(map(str, ids))
