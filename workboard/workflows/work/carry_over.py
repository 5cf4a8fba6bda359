"""Carrying work over: what an ended lease left in its worktree is saved, and the row's next holder starts with it.

The earlier worktree is only ever read. Everything here runs on the machine that has it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from workboard.adapters.git import snapshots
from workboard.adapters.git.clone import REMOTE, Clone
from workboard.adapters.git.snapshots import Snapshot
from workboard.adapters.git.worktree import Worktree
from workboard.adapters.host.processes import machine_name
from workboard.board import leases
from workboard.core.errors import UnavailableError
from workboard.core.leases import Attempt
from workboard.core.roster.model import Repo
from workboard.core.rows import FullRow, State
from workboard.core.text import some
from workboard.workflows.work.session import Session


class EarlierWork(NamedTuple):
    """What the row's last holder on this machine left. `left_out` is what could not be saved."""

    attempt: Attempt
    worktree: Worktree
    snapshot: Snapshot
    left_out: Sequence[str]


class Start(NamedTuple):
    """How a new worktree takes up earlier work: it starts at `snapshot.head`. None if the work can't be applied."""

    snapshot: Snapshot | None
    with_commits: bool = False


def save(worktree: Worktree) -> Snapshot | None:
    """Save the uncommitted files of a worktree whose lease has ended, and return all that it has.

    The last snapshot stands for a worktree that has since been deleted or wiped, and else its branch does.
    """
    clone, ref = worktree.clone, snapshots.saved_ref(worktree)
    before = snapshots.stored(clone, ref)
    if worktree.admin_dir() is None:
        tip = clone.commit(f"refs/heads/{worktree.branch}")
        return before if before and tip in (None, before.head) else Snapshot(tip, tip) if tip else None
    now = snapshots.snapshot(worktree, worktree.uncommitted())
    if before and before.head == now.head and not now.has_edits:
        return before
    if (wanted := now if now.has_edits else None) != before:
        snapshots.store(clone, ref, wanted)
    return now


def save_if_ended(session: Session, seat: str, worktree: Worktree) -> bool:
    """Save a worktree's uncommitted files, unless the seat is still at work in it. Says whether any were saved."""
    if not worktree.uncommitted() or _in_use(session, seat, worktree):
        return False
    saved = save(worktree)
    return bool(saved and saved.has_edits)


def find(session: Session, taken: Sequence[FullRow], own: Worktree) -> EarlierWork | None:
    """Save and return what the last holder of these rows on this machine left in a worktree other than `own`."""
    attempts = sorted((attempt for row in taken for attempt in row.attempts), key=lambda attempt: -attempt.fence)
    for attempt in attempts:
        if attempt.left_in == State.DONE or attempt.worktree == own.path:
            return None
        if not (attempt.worktree and attempt.branch):
            continue
        worktree = Worktree(own.clone, attempt.worktree, attempt.branch)
        is_here = worktree.admin_dir() is not None
        if not is_here and attempt.machine != machine_name():
            continue
        return None if _in_use(session, attempt.seat, worktree) else _earlier_work(attempt, worktree, is_here=is_here)
    return None


def _earlier_work(attempt: Attempt, worktree: Worktree, *, is_here: bool) -> EarlierWork | None:
    try:
        snapshot = save(worktree)
        left_out = (
            [name for name in worktree.uncommitted() if not snapshots.can_save(worktree, name)] if is_here else []
        )
    except (UnavailableError, OSError) as error:  # the files stay where they are, and the row can still be taken
        head = worktree.clone.commit(f"refs/heads/{worktree.branch}")
        snapshot, left_out = Snapshot(head, head) if head else None, [f"its uncommitted files ({error})"]
    return EarlierWork(attempt, worktree, snapshot, left_out) if snapshot else None


def plan_start(clone: Clone, earlier: EarlierWork, start: str, *, is_pushed_work: bool) -> Start:
    """Decide how a worktree that would begin at `start` takes up the earlier work. Nothing is merged or rewritten."""
    snapshot = earlier.snapshot
    submitted = earlier.attempt.left_in == State.IN_REVIEW  # its commits are on the remote, perhaps rewritten since
    with_commits = not (submitted or clone.contains(start, snapshot.head))
    if not with_commits and (moved := snapshots.rebased(clone, snapshot, start)):
        return Start(moved)
    # Going back to where the earlier holder was avoids any conflict, but must not leave out what was pushed since.
    if submitted or (is_pushed_work and not clone.contains(snapshot.head, start)):
        return Start(None)
    return Start(snapshot, with_commits)


def apply(repo: Repo, worktree: Worktree, earlier: EarlierWork, start: Start | None) -> list[str]:
    """Put the earlier work into a new worktree, and return what its holder must be told.

    `start` is None if a take that crashed had already made the worktree.
    """
    start = start or plan_start(worktree.clone, earlier, worktree.head(), is_pushed_work=True)
    seat, path, snapshot = earlier.attempt.seat, earlier.worktree.path, start.snapshot
    if snapshot is None or snapshot.head != worktree.head():
        where = snapshots.saved_ref(earlier.worktree) if earlier.snapshot.has_edits else earlier.snapshot.head
        return [f"the work that {seat} left could not be applied here. It is kept: git log -p HEAD..{where}"]
    notices = [f"not carried over from {path}: {some(earlier.left_out)}"] if earlier.left_out else []
    parts = ["unpushed commits"] * start.with_commits + ["uncommitted files"] * snapshot.has_edits
    if not parts:
        return notices
    if start.with_commits:
        worktree.adopt_commits()
    snapshots.apply(worktree, snapshot)
    snapshots.store(worktree.clone, snapshots.carried_ref(earlier.worktree), earlier.snapshot)
    notices.insert(0, f"carried over: the {' and '.join(parts)} that {seat} left are in your worktree. Go on from them")
    base = worktree.clone.last_fetched(repo.base)
    if base and not worktree.clone.contains(snapshot.head, base):
        notices.append(f"that work is behind {repo.base}. Once it is committed: git merge {REMOTE}/{repo.base}")
    return notices


def take_back(worktree: Worktree) -> list[str]:
    """Drop the snapshot of a worktree that its seat has again. If the files have gone since, put them back first."""
    ref = snapshots.saved_ref(worktree)
    saved = snapshots.stored(worktree.clone, ref)
    if saved is None:
        return []
    wiped = saved.head == worktree.head() and not worktree.uncommitted()
    if wiped:
        snapshots.apply(worktree, saved)
    snapshots.store(worktree.clone, ref, None)
    return ["carried over: the uncommitted files that you left are back in your worktree"] if wiped else []


def passed_on(worktree: Worktree) -> tuple[list[str], set[str]]:
    """Find the commits and changed paths of a worktree that a later holder was given, if nothing has changed since."""
    carried = snapshots.stored(worktree.clone, snapshots.carried_ref(worktree))
    if carried is None:
        return [], set()
    changed = worktree.uncommitted() if worktree.admin_dir() else []
    unchanged = changed and snapshots.snapshot(worktree, changed) == carried
    return [carried.commit], {name for name in changed if unchanged and snapshots.can_save(worktree, name)}


def drop_if_safe(worktree: Worktree, safe: Sequence[str]) -> None:
    """Delete the snapshots of a removed worktree whose whole content is, or was, in one of the `safe` commits."""
    clone = worktree.clone
    for ref in (snapshots.saved_ref(worktree), snapshots.carried_ref(worktree)):
        if (commit := clone.commit(ref)) and any(clone.merged_at(tip, commit) for tip in safe):
            snapshots.store(clone, ref, None)


def _in_use(session: Session, seat: str, worktree: Worktree) -> bool:
    return any(lease.worktree == worktree.path for lease in leases.live(session.board, seat))
