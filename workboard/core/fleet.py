"""The ledger: each row in flight, with its holder and phase."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from pathlib import Path

from workboard.core.answers import HIDDEN
from workboard.core.leases import Instance
from workboard.core.rows import State


class Phase(StrEnum):
    PLAN = "plan"
    RED = "red"
    GREEN = "green"
    REVIEW = "review"
    PR = "pr"
    DRAIN = "drain"

    @property
    def changes_files(self) -> bool:
        """Whether files should be changing. In the other phases a unit reads or waits."""
        return self in (Phase.RED, Phase.GREEN)


@dataclass(frozen=True)
class LedgerEntry:
    """A row in flight. In review and not `held`, its `unit`, `seat` and `worktree` are its last lease's."""

    row: int
    title: str
    repo: str | None
    state: State
    unit: str | None
    seat: str | None
    held: bool
    phase: Phase
    heartbeat_at: datetime | None
    worktree: Path | None
    branch: str | None
    machine: str | None
    fence: int | None
    paths: tuple[str, ...]
    pr_url: str | None
    restarts: int
    lead_restarts: int
    questions: tuple[int, ...]
    head_commit: str | None = field(metadata=HIDDEN)
    instance: Instance | None = field(metadata=HIDDEN)
    silent_for: timedelta = field(metadata=HIDDEN)
    in_phase_for: timedelta = field(metadata=HIDDEN)
    answered_for: timedelta = field(metadata=HIDDEN)  # time spent waiting for an answer is not held against it
    deaths: int = field(metadata=HIDDEN)  # those of the restarts under this take that were for a death
    lead_deaths: int = field(metadata=HIDDEN)
    was_kept_waiting: bool = field(metadata=HIDDEN)  # by a question or a limit, and has not gone on since
    cleared_to_restart: bool = field(metadata=HIDDEN)

    @property
    def name(self) -> str:
        return f"unit {self.unit} (row {self.row})" if self.unit else f"row {self.row}"
