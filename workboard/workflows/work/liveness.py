"""Whether a row's holder is still alive, judged by its process, heartbeats, hooks and changing files."""

import hashlib
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from enum import StrEnum
from pathlib import Path

from workboard.adapters.git import progress as git_progress
from workboard.adapters.git.worktree import Worktree
from workboard.adapters.host.processes import is_dead
from workboard.core.errors import WorkboardError
from workboard.core.fleet import LedgerEntry, Phase
from workboard.core.leases import Lease
from workboard.core.rows import State
from workboard.core.units import format_duration
from workboard.workflows.work import worktrees
from workboard.workflows.work.session import Session

_TEST_FILE = re.compile(r"(^|/)(tests?|specs?|__tests__|testdata)/|(^|/)(test_|conftest\.)|[._](test|spec)\.|Tests?\.")


@dataclass(frozen=True)
class Liveness:
    """A reading of a held row on its own machine. Ages are seconds by that machine's clock, and None if unknown."""

    row: int
    process_gone: bool = False
    hook_age: float | None = None
    change_age: float | None = None
    changed_at: float | None = None
    commit_age: float | None = None  # of a commit that is in progress
    fingerprint: str = ""
    uncommitted: int = 0
    commits: int = 0
    tests_only: bool = False
    pushed: bool = False
    interrupted: bool = False  # its process went with the machine or the tmux server
    unreadable: str | None = None


class Symptom(StrEnum):
    PROCESS_GONE = "process_gone"
    NO_HEARTBEAT = "no_heartbeat"
    WORKTREE_UNCHANGED = "worktree_unchanged"
    COMMIT_STUCK = "commit_stuck"


def symptoms(entry: LedgerEntry, liveness: Liveness, interval: timedelta) -> dict[Symptom, str]:
    """List the reasons to presume the unit dead, each with its words. A live unit has none."""
    found = {}
    if liveness.process_gone:
        found[Symptom.PROCESS_GONE] = f"the process in {entry.seat} has ended"
    if (committing := timedelta(seconds=liveness.commit_age or 0)) >= interval:
        found[Symptom.COMMIT_STUCK] = f"a commit has been in progress for {format_duration(committing)}"
    if entry.questions:
        return found  # it is meant to be still

    silent = entry.silent_for
    if entry.unit is None:  # a seat that leads nothing never ticks, and shows by its work that it is alive
        ages = (age for age in (liveness.hook_age, liveness.change_age) if age is not None)
        silent = min([silent, entry.answered_for, *(timedelta(seconds=age) for age in ages)])
    if silent >= 2 * interval:
        found[Symptom.NO_HEARTBEAT] = f"no heartbeat for {format_duration(silent)}"
    if entry.phase.changes_files and liveness.change_age is not None:
        still = min(entry.in_phase_for, entry.answered_for, timedelta(seconds=liveness.change_age))
        if still >= 2 * interval:
            found[Symptom.WORKTREE_UNCHANGED] = f"no file changed for {format_duration(still)} in phase {entry.phase}"
    return found


def real_phase(entry: LedgerEntry, liveness: Liveness) -> Phase:
    """The phase that the worktree shows, whatever the ledger says."""
    if liveness.change_age is None:
        return entry.phase
    if entry.state is State.IN_REVIEW:
        return Phase.DRAIN
    if not (liveness.uncommitted or liveness.commits):
        return Phase.PLAN
    if liveness.pushed and not liveness.uncommitted:
        return Phase.PR
    if liveness.tests_only:
        return Phase.RED
    return Phase.GREEN if liveness.uncommitted else Phase.REVIEW


def read_liveness(session: Session, lease: Lease, hook_at: float | None, committing: Mapping[Path, float]) -> Liveness:
    """Read a lease's process and worktree, on its own machine. `committing` has each running commit's start."""
    liveness = Liveness(lease.rows[0], is_dead(lease.instance.process), _age(hook_at))
    if lease.worktree is None:
        return liveness
    try:
        repo = session.roster.repo(lease.repo or "")
        return _with_worktree(liveness, worktrees.of_lease(repo, lease), repo.base, committing)
    except (WorkboardError, OSError) as error:
        return replace(liveness, unreadable=str(error))


def _with_worktree(liveness: Liveness, worktree: Worktree, base: str, commits: Mapping[Path, float]) -> Liveness:
    admin = worktree.admin_dir()
    if admin is None:
        return replace(liveness, unreadable=f"{worktree.path} is no longer a worktree")
    uncommitted = worktree.uncommitted()
    changed_at = git_progress.last_change(worktree, admin, uncommitted)
    pushed = git_progress.is_pushed(worktree)
    committing = [at for at in (commits.get(worktree.path.resolve()), git_progress.index_locked_at(admin)) if at]
    return replace(
        liveness,
        change_age=_age(changed_at),
        changed_at=changed_at,
        commit_age=_age(min(committing, default=None)),
        fingerprint=hashlib.sha256(ascii((worktree.head(), uncommitted, changed_at, pushed)).encode()).hexdigest(),
        uncommitted=len(uncommitted),
        commits=git_progress.commits_ahead(worktree, base),
        tests_only=all(map(_TEST_FILE.search, [*uncommitted, *git_progress.committed_files(worktree, base)])),
        pushed=pushed,
    )


def _age(at: float | None) -> float | None:
    return None if at is None else max(0.0, time.time() - at)
