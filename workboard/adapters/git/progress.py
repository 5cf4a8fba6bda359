"""How far the work in a worktree has got. Nothing here changes a worktree or locks its index."""

import os
from contextlib import suppress
from pathlib import Path

from workboard.adapters.git.command import git, try_git
from workboard.adapters.git.worktree import Worktree


def committed_files(worktree: Worktree, base: str) -> list[str]:
    """What the worktree's commits change against the base as last fetched. A rename counts under both names."""
    worktree.clone.deepen()
    return _changed(worktree.path, f"refs/remotes/origin/{base}...HEAD")


def commits_ahead(worktree: Worktree, base: str) -> int:
    worktree.clone.deepen()
    return int(git(worktree.path, "rev-list", "--count", f"refs/remotes/origin/{base}..HEAD"))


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


def top_level(folder: Path) -> Path:
    return Path(git(folder, "rev-parse", "--show-toplevel"))


def hooks_folder(clone: Path) -> Path:
    return clone / git(clone, "rev-parse", "--git-path", "hooks")


def staged_files(folder: Path, index: str | None) -> list[str]:
    """What the commit being made changes, less what a merge brings. `commit -a` stages in an `index` of its own."""
    env = {"GIT_INDEX_FILE": index} if index else {}
    files = _changed(folder, "--cached", env=env)
    if try_git(folder, "rev-parse", "--quiet", "--verify", "MERGE_HEAD").ok:
        return sorted(set(files) & set(_changed(folder, "--cached", "MERGE_HEAD", env=env)))
    return files


def _changed(folder: Path, *what: str, env: dict[str, str] | None = None) -> list[str]:
    listing = git(folder, "diff", "--name-only", "--no-renames", "-z", *what, "--", env=env or {})
    return [name for name in listing.split("\0") if name]
