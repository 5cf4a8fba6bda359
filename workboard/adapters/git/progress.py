"""How far the work in a worktree has got. Nothing here changes a worktree or locks its index."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from workboard.adapters.git.clone import Clone, tracking_ref
from workboard.adapters.git.command import diff_names, git, try_git
from workboard.adapters.git.worktree import Worktree


def committed_files(worktree: Worktree, base: str) -> list[str]:
    """What the worktree's commits change against the base as last fetched. A rename counts under both names."""
    worktree.clone.deepen()
    return diff_names(worktree.path, f"{tracking_ref(base)}...HEAD")


def commits_ahead(worktree: Worktree, base: str) -> int:
    worktree.clone.deepen()
    return int(git(worktree.path, "rev-list", "--count", f"{tracking_ref(base)}..HEAD"))


def is_pushed(worktree: Worktree) -> bool:
    worktree.clone.deepen()
    return not git(worktree.path, "rev-list", "--max-count=1", "HEAD", "--not", "--remotes")


def last_change(worktree: Worktree, admin: Path, uncommitted: list[str]) -> float:
    """When a file was last edited, added or deleted, or HEAD last moved."""
    paths = [admin / "HEAD", admin / "logs" / "HEAD", *(worktree.path / name for name in uncommitted)]
    # A deletion shows in the time of the nearest folder that is left.
    left = (next(place for place in (path, *path.parents) if os.path.lexists(place)) for path in paths)
    return max(place.lstat().st_mtime for place in left)


def index_locked_at(admin: Path) -> float | None:
    with suppress(FileNotFoundError):
        return (admin / "index.lock").stat().st_mtime
    return None


def worktree_tip(path: Path) -> str | None:
    """The commit that a worktree is at. None if it is gone, or is on a branch with no commit yet."""
    if not (path / ".git").exists():
        return None
    return try_git(path, "rev-parse", "--verify", "--quiet", "HEAD").stdout.strip() or None


def committed_at(clone: Clone, commit: str) -> datetime | None:
    """When a commit was made. None if the clone does not have it."""
    shown = try_git(clone.path, "log", "-1", "--format=%ct", commit, "--")
    return datetime.fromtimestamp(int(shown.stdout), UTC) if shown.ok else None
