"""Reading a seat's process and worktrees for the fleet. This runs on the seat's own machine."""

import hashlib
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from workboard.adapters.git import progress
from workboard.adapters.git.worktree import Worktree
from workboard.adapters.hooks import records
from workboard.adapters.host.commits import commits_in_progress
from workboard.board import leases
from workboard.core.errors import WorkboardError
from workboard.core.fleet import Pulse, is_test_file
from workboard.core.leases import Lease
from workboard.workflows.dispatch.errands import Errand
from workboard.workflows.work import identity, worktrees
from workboard.workflows.work.session import Session


@dataclass(frozen=True)
class PulseOrder:
    seat: str


@dataclass(frozen=True)
class Pulses:
    """One for each row that the seat holds."""

    of_rows: tuple[Pulse, ...]


def _read_seat(session: Session, order: PulseOrder) -> Pulses:
    commits = commits_in_progress()
    found = []
    for lease in leases.live(session.board, order.seat):
        pulse = _read_lease(session, lease, commits)
        found += [replace(pulse, row=row) for row in lease.rows]
    return Pulses(tuple(found))


def _read_lease(session: Session, lease: Lease, commits: Mapping[Path, float]) -> Pulse:
    events = records.read(session.settings.home, lease.seat).events
    pulse = Pulse(lease.rows[0], identity.is_dead(lease.instance), _age(events[-1].at if events else None))
    if lease.worktree is None:
        return pulse
    try:
        repo = session.roster.repo(lease.repo or "")
        return _with_worktree(pulse, worktrees.of_lease(repo, lease), repo.base, commits)
    except (WorkboardError, OSError) as error:
        return replace(pulse, unreadable=str(error))


def _with_worktree(pulse: Pulse, worktree: Worktree, base: str, commits: Mapping[Path, float]) -> Pulse:
    admin = worktree.admin_dir()
    if admin is None:
        return replace(pulse, unreadable=f"{worktree.path} is no longer a worktree")
    uncommitted = worktree.uncommitted()
    changed_at = progress.last_change(worktree, admin, uncommitted)
    pushed = progress.is_pushed(worktree)
    committing = [at for at in (commits.get(worktree.path.resolve()), progress.index_locked_at(admin)) if at]
    return replace(
        pulse,
        change_age=_age(changed_at),
        commit_age=_age(min(committing, default=None)),
        fingerprint=hashlib.sha256(ascii((worktree.head(), uncommitted, changed_at, pushed)).encode()).hexdigest(),
        uncommitted=len(uncommitted),
        commits=progress.commits_ahead(worktree, base),
        tests_only=all(map(is_test_file, [*uncommitted, *progress.committed_files(worktree, base)])),
        pushed=pushed,
    )


def _age(at: float | None) -> float | None:
    return None if at is None else max(0.0, time.time() - at)


PULSES = Errand("pulses", PulseOrder, Pulses, _read_seat)
