"""Removing the worktrees and branches of finished rows, only where it is proven that nothing goes with them."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from workboard.adapters.git import leftovers
from workboard.adapters.git.changes import obtain
from workboard.adapters.git.clone import Clone
from workboard.adapters.git.worktree import Worktree
from workboard.adapters.host.occupants import occupant
from workboard.adapters.host.processes import machine_name
from workboard.board import cleanups
from workboard.board.cleanups import Leftover
from workboard.core.errors import InvalidError, UnavailableError
from workboard.core.roster.model import Repo
from workboard.workflows.work.session import Session

# Ignored folders that tools fill again by themselves. The roster's `disposable` adds to them.
_CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".venv", "node_modules", ".DS_Store")


class Judged(NamedTuple):
    """`reason` says why a worktree is kept; it is None for one that is, or would be, removed."""

    rows: tuple[int, ...]
    worktree: Path
    branch: str
    reason: str | None


class Cleaned(NamedTuple):
    """`unread` are the errors of remotes that could not be read."""

    removed: list[Judged]
    kept: list[Judged]
    unread: list[str]


class _Remotes:
    """Each remote is asked once, even one that fails: a silent one would cost its time-out for every worktree."""

    def __init__(self) -> None:
        self._pushed: dict[str, list[str]] = {}
        self.failures: dict[str, UnavailableError] = {}

    def pushed(self, repo: Repo) -> list[str]:
        if repo.name in self.failures:
            raise self.failures[repo.name]
        if repo.name not in self._pushed:
            try:
                self._pushed[repo.name] = leftovers.pushed_commits(Clone(repo.path))
            except UnavailableError as error:
                self.failures[repo.name] = error
                raise
        return self._pushed[repo.name]


def cleanup(session: Session, repo: str | None = None, *, dry_run: bool = False) -> Cleaned:
    """Look at every worktree that takes have made on this machine. A dry run gives the same answer."""
    result = Cleaned([], [], [])
    remotes = _Remotes()
    for leftover in cleanups.leftovers(session.board, machine_name(), repo=repo and session.roster.repo(repo).name):
        try:
            if not (reason := _in_use(leftover)):
                home = session.roster.repo(leftover.repo)
                reason = _clean(session, home, leftover, remotes.pushed(home), dry_run=dry_run)
        except (UnavailableError, InvalidError, OSError) as error:
            reason = f"it can't be shown to be safe: {error}"
        judged = Judged(leftover.rows, leftover.path, leftover.branch, reason)
        if reason:
            result.kept.append(judged)
        elif leftover.made:  # a take that failed cleanly left nothing to speak of
            result.removed.append(judged)
    return result._replace(unread=[error.message for error in remotes.failures.values()])


def _in_use(leftover: Leftover) -> str | None:
    return f"{leftover.holder} holds a live lease on it" if leftover.holder else leftover.unfinished


def _clean(session: Session, repo: Repo, leftover: Leftover, pushed: list[str], *, dry_run: bool) -> str | None:
    worktree = Worktree(Clone(repo.path), leftover.path, leftover.branch)
    if os.path.lexists(worktree.path) and (doubt := leftovers.why_not_a_worktree(worktree)):
        return f"refused: {doubt}"
    for head in leftover.merged_heads:
        with suppress(UnavailableError):  # made on the forge or another machine; without it, less counts as merged
            obtain(worktree.clone, head)
    saved = [*pushed, *leftover.merged_heads, *leftover.reviewed_heads]
    # The lock that a take holds while it prepares this worktree. The board is asked again under it.
    with worktree.clone.lock(worktree.path.name):
        for now in cleanups.leftovers(session.board, machine_name(), path=leftover.path):
            if reason := _in_use(now) or "; ".join(_losses(repo, worktree, saved)):
                return reason
            if not dry_run:
                leftovers.remove(worktree)
                cleanups.record_cleaned(session.board, session.actor, now)
    return None


def _losses(repo: Repo, worktree: Worktree, saved: list[str]) -> Iterator[str]:
    if worktree.path.exists():
        if process := occupant(worktree.path):
            yield f"a live {process} is inside it"
        disposable = [*(f"**/{name}" for name in _CACHES), *repo.review.disposable]
        yield from leftovers.unsaved_files(worktree.path, disposable, originals=repo.path)
    yield from leftovers.unsaved_commits(worktree, saved)
