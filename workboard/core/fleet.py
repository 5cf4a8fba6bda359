"""What the ledger holds, and the pure rules that judge a unit."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from pathlib import Path

from workboard.core.answers import HIDDEN
from workboard.core.leases import Instance
from workboard.core.rows import State
from workboard.core.units import format_duration

_TEST_FILE = re.compile(r"(^|/)(tests?|specs?|__tests__|testdata)/|(^|/)(test_|conftest\.)|[._](test|spec)\.|Tests?\.")


class Phase(StrEnum):
    PLAN = "plan"
    RED = "red"
    GREEN = "green"
    REVIEW = "review"
    PR = "pr"
    DRAIN = "drain"

    @property
    def changes_files(self) -> bool:
        """In the other phases a unit reads or waits, and a still worktree says nothing."""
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
    cleared_to_restart: bool = field(metadata=HIDDEN)

    @property
    def name(self) -> str:
        return f"unit {self.unit} (row {self.row})" if self.unit else f"row {self.row}"


@dataclass(frozen=True)
class Liveness:
    """A reading of a held row on its own machine. Ages are seconds by that machine's clock, and None if unknown."""

    row: int
    process_gone: bool = False
    hook_age: float | None = None
    change_age: float | None = None
    commit_age: float | None = None  # of a commit that is in progress
    fingerprint: str = ""
    uncommitted: int = 0
    commits: int = 0
    tests_only: bool = False
    pushed: bool = False
    unreadable: str | None = None


class Symptom(StrEnum):
    PROCESS_GONE = "process_gone"
    NO_HEARTBEAT = "no_heartbeat"
    WORKTREE_UNCHANGED = "worktree_unchanged"
    COMMIT_STUCK = "commit_stuck"


def symptoms(entry: LedgerEntry, pulse: Liveness, interval: timedelta) -> dict[Symptom, str]:
    """Why the unit is presumed dead, each reason with its words. None of them holds of a live one."""
    found = {}
    if pulse.process_gone:
        found[Symptom.PROCESS_GONE] = f"the process in {entry.seat} has ended"
    if (committing := timedelta(seconds=pulse.commit_age or 0)) >= interval:
        found[Symptom.COMMIT_STUCK] = f"a commit has been in progress for {format_duration(committing)}"
    if entry.questions:
        return found  # it is meant to be still

    silent = entry.silent_for
    if entry.unit is None:  # a seat that leads nothing never ticks, and shows by its work that it is alive
        ages = (age for age in (pulse.hook_age, pulse.change_age) if age is not None)
        silent = min([silent, entry.answered_for, *(timedelta(seconds=age) for age in ages)])
    if silent >= 2 * interval:
        found[Symptom.NO_HEARTBEAT] = f"no heartbeat for {format_duration(silent)}"
    if entry.phase.changes_files and pulse.change_age is not None:
        still = min(entry.in_phase_for, entry.answered_for, timedelta(seconds=pulse.change_age))
        if still >= 2 * interval:
            found[Symptom.WORKTREE_UNCHANGED] = f"no file changed for {format_duration(still)} in phase {entry.phase}"
    return found


def real_phase(entry: LedgerEntry, pulse: Liveness) -> Phase:
    """The phase that the worktree shows, whatever the ledger says."""
    if pulse.change_age is None:
        return entry.phase
    if entry.state is State.IN_REVIEW:
        return Phase.DRAIN
    if not (pulse.uncommitted or pulse.commits):
        return Phase.PLAN
    if pulse.pushed and not pulse.uncommitted:
        return Phase.PR
    if pulse.tests_only:
        return Phase.RED
    return Phase.GREEN if pulse.uncommitted else Phase.REVIEW


def is_test_file(path: str) -> bool:
    return _TEST_FILE.search(path) is not None
