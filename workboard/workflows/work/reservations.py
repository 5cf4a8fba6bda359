"""Holding work to the paths that its row declared. The board itself keeps declarations from overlapping."""

from workboard.adapters.git import progress
from workboard.board import rows
from workboard.core.errors import WorkboardError
from workboard.core.fleet import covers
from workboard.core.leases import Lease
from workboard.workflows.work import worktrees
from workboard.workflows.work.session import Session


def outside_paths(session: Session, lease: Lease) -> tuple[str, ...] | None:
    """The files changed in the lease's worktree, committed or not, that none of its rows declared.

    Empty if the rows declare nothing. None if the worktree can't be read, which is no reason to fail a release.
    """
    if lease.worktree is None:
        return ()
    declared = [path for row in lease.rows for path in rows.show(session.board, row).paths]
    if not declared:
        return ()
    try:
        repo = session.roster.repo(lease.repo or "")
        worktree = worktrees.of_lease(repo, lease)
        changed = {*worktree.uncommitted(), *progress.committed_files(worktree, repo.base)}
    except (WorkboardError, OSError):
        return None
    return tuple(sorted(file for file in changed if not covers(declared, file)))
