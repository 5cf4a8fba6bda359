"""Removing the worktrees and branches of finished rows, only where it is proven that nothing goes with them."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

from workboard.adapters.git import leftovers
from workboard.adapters.git.changes import obtain
from workboard.adapters.git.clone import Clone
from workboard.adapters.git.worktree import Worktree, sole_use
from workboard.adapters.host.processes import machine_name, occupant
from workboard.board import leases
from workboard.board.leases import Leftover
from workboard.core.errors import InvalidError, RefusedError, UnavailableError
from workboard.core.forge import ItemState
from workboard.core.roster.model import Repo
from workboard.workflows.runner import prompts
from workboard.workflows.work import places
from workboard.workflows.work.forges import hosted_forge, is_hosted
from workboard.workflows.work.session import Session

# Ignored folders that tools fill again by themselves. The roster's `disposable` adds to them.
_CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".venv", "node_modules", ".DS_Store")


class Judged(NamedTuple):
    """`reason` says why a worktree is kept; None if it is, or would be, removed. An issue's has no rows."""

    rows: tuple[int, ...]
    worktree: Path
    branch: str
    reason: str | None


class Remotes:
    """Each remote is asked once, even one that fails: a silent one would cost its time-out for every worktree."""

    def __init__(self) -> None:
        self._pushed: dict[str, list[str]] = {}
        self.failures: dict[str, UnavailableError] = {}

    @contextmanager
    def asking(self, repo: Repo) -> Iterator[None]:
        """Around a question to the repository's remote or forge."""
        if repo.name in self.failures:
            raise self.failures[repo.name]
        try:
            yield
        except UnavailableError as error:
            self.failures[repo.name] = error
            raise

    def pushed(self, repo: Repo) -> list[str]:
        with self.asking(repo):
            if repo.name not in self._pushed:
                self._pushed[repo.name] = leftovers.pushed_commits(Clone(repo.path))
        return self._pushed[repo.name]


def row_worktrees(session: Session, repo: str | None, remotes: Remotes, *, dry_run: bool) -> Iterator[Judged]:
    """Look at every worktree that takes have made on this machine. A dry run gives the same answer."""
    for leftover in leases.leftovers(session.board, machine_name(), repo=repo):
        reason = _in_use(leftover) or or_doubt(partial(_clean, session, leftover, remotes, dry_run=dry_run))
        if reason or leftover.made:  # a take that failed cleanly left nothing to speak of
            yield Judged(leftover.rows, leftover.path, leftover.branch, reason)


def or_doubt(judge: Callable[[], str | None]) -> str | None:
    """The reason to keep a worktree. An error in finding out is one."""
    try:
        return judge()
    except (UnavailableError, InvalidError, OSError) as error:
        return f"it can't be shown to be safe: {error}"


def fetched(clone: Clone, merged_heads: Sequence[str]) -> Sequence[str]:
    for head in merged_heads:
        with suppress(UnavailableError):  # made on the forge or another machine; without it, less counts as merged
            obtain(clone, head)
    return merged_heads


def remove_if_safe(repo: Repo, worktree: Worktree, saved: list[str], *, dry_run: bool) -> str | None:
    """Returns why it is kept, if it is. `saved` are commits that are safe elsewhere. The caller holds its lock."""
    if os.path.lexists(worktree.path) and (doubt := leftovers.why_not_a_worktree(worktree)):
        return f"refused: {doubt}"
    if losses := "; ".join(_losses(repo, worktree, saved)):
        return losses
    if not dry_run:
        leftovers.remove(worktree)
    return None


def _in_use(leftover: Leftover) -> str | None:
    return f"{leftover.holder} holds a live lease on it" if leftover.holder else leftover.unfinished


def _clean(session: Session, leftover: Leftover, remotes: Remotes, *, dry_run: bool) -> str | None:
    repo = session.roster.repo(leftover.repo)
    worktree = Worktree(Clone(repo.path), leftover.path, leftover.branch)
    saved = [*remotes.pushed(repo), *fetched(worktree.clone, leftover.merged_heads), *leftover.reviewed_heads]
    # The lock that a take holds while it prepares this worktree. The board is asked again under it.
    with worktree.clone.lock(worktree.path.name):
        for now in leases.leftovers(session.board, machine_name(), path=leftover.path):
            if reason := _in_use(now) or remove_if_safe(repo, worktree, saved, dry_run=dry_run):
                return reason
            if not dry_run:
                leases.record_cleaned(session.board, session.actor, now)
    return None


def _losses(repo: Repo, worktree: Worktree, saved: list[str]) -> Iterator[str]:
    if worktree.path.exists():
        if process := occupant(worktree.path):
            yield f"a live {process} is inside it"
        disposable = [*(f"**/{name}" for name in _CACHES), *repo.review.disposable]
        yield from leftovers.unsaved_files(worktree.path, disposable, originals=repo.path)
    yield from leftovers.unsaved_commits(worktree, saved)


# `cleanup`: the worktrees of rows, and what runners leave behind, on a machine that may have no board.


RUNS_KEPT = timedelta(days=30)


class Cleaned(NamedTuple):
    """`logs` counts the runs whose log went. `unread` are the errors of remotes that could not be read."""

    removed: list[Judged]
    kept: list[Judged]
    logs: int
    unread: list[str]


def cleanup(session: Session, only: str | None, *, dry_run: bool) -> Cleaned:
    home, remotes = session.settings.home, Remotes()
    repos = [session.roster.repo(only)] if only else list(session.roster.repos.values())
    try:
        judged = list(row_worktrees(session, only and repos[0].name, remotes, dry_run=dry_run))
    except InvalidError as error:
        if error.code != "no_board" or not places.runs(home).exists():
            raise
        judged = []
    for repo in repos:
        for number, worktree in places.issue_worktrees(repo, home):
            reason = or_doubt(
                partial(_clean_runner_worktree, session, repo, number, worktree, remotes, dry_run=dry_run)
            )
            judged.append(Judged((), worktree.path, worktree.branch, reason))
    old = [] if only else list(_old_runs(home))
    if not dry_run:
        for folder in old:
            _remove_run(folder)
    removed, kept = [each for each in judged if not each.reason], [each for each in judged if each.reason]
    return Cleaned(removed, kept, len(old), [error.message for error in remotes.failures.values()])


def _clean_runner_worktree(
    session: Session, repo: Repo, number: int, worktree: Worktree, remotes: Remotes, *, dry_run: bool
) -> str | None:
    """Every attempt gets a new worktree, so it doesn't matter whether the issue is finished."""
    try:
        with sole_use(worktree.clone, worktree.path.name, RefusedError("held", "a runner is working in it")):
            with remotes.asking(repo):
                merged = _merged_heads(session, repo, number)
            saved = [*remotes.pushed(repo), *fetched(worktree.clone, merged)]
            return remove_if_safe(repo, worktree, saved, dry_run=dry_run)
    except RefusedError as refusal:
        return refusal.message


def _merged_heads(session: Session, repo: Repo, number: int) -> list[str]:
    pull = hosted_forge(session, repo).latest_pull(prompts.issue_branch(number)) if is_hosted(repo) else None
    return [pull.head] if pull and pull.state is ItemState.MERGED else []


def _old_runs(home: Path) -> Iterator[Path]:
    for log in places.runs(home).glob(f"*/{places.LOG}"):
        with suppress(FileNotFoundError):  # another cleanup has just removed it
            if log.stat().st_mtime < time.time() - RUNS_KEPT.total_seconds():
                yield log.parent


def _remove_run(folder: Path) -> None:
    """Only what the runner wrote. Whatever an agent left there stays, and the folder with it."""
    for name in (places.BRIEF, places.LOG):
        (folder / name).unlink(missing_ok=True)
    for emptied in (folder / places.WORK, folder):
        with suppress(OSError):
            emptied.rmdir()
