"""`cleanup`: removing finished worktrees and their branches where nothing would be lost, and old run logs."""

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
from workboard.core import state
from workboard.core.errors import InvalidError, RefusedError, UnavailableError
from workboard.core.forge import ItemState
from workboard.core.roster.model import Repo
from workboard.workflows.work import carry_over, worktrees
from workboard.workflows.work.forges import hosted_forge, is_hosted
from workboard.workflows.work.session import Session

RUNS_KEPT = timedelta(days=30)

# Ignored folders that tools fill again by themselves. The roster's `disposable` adds to them.
_CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".venv", "node_modules", ".DS_Store")


class Judged(NamedTuple):
    """A worktree, and the `reason` to keep it: None if it is, or would be, removed. An issue's has no rows."""

    rows: tuple[int, ...]
    worktree: Path
    branch: str
    reason: str | None


class Cleaned(NamedTuple):
    """What a cleanup did. `logs` counts the runs whose log went; `unread` has the errors of unreadable remotes."""

    removed: list[Judged]
    kept: list[Judged]
    logs: int
    unread: list[str]


def cleanup(session: Session, only: str | None, *, dry_run: bool, vacate: Callable[[Path], bool]) -> Cleaned:
    """Clean up after the takes and runners of this machine, in one repository or all. A dry run answers the same.

    `vacate` moves an idle agent out of a worktree that has nothing else to keep it, and says whether it did or would.
    """
    home, cleaner = session.settings.home, _Cleaner(session, vacate, dry_run=dry_run)
    repos = [session.roster.repo(only)] if only else list(session.roster.repos.values())
    try:
        of_rows = leases.leftovers(session.board, machine_name(), repo=only and repos[0].name)
    except InvalidError as error:
        if error.code != "no_board" or not state.runs(home).exists():  # a runner of issues needs no board
            raise
        of_rows = []
    judged = []
    for leftover in of_rows:
        reason = _in_use(leftover) or _reason_or_error(partial(cleaner.remove_for_rows, leftover))
        if reason or leftover.made:  # a take that failed cleanly left nothing to speak of
            judged.append(Judged(leftover.rows, leftover.path, leftover.branch, reason))
    for repo in repos:
        for number, worktree in worktrees.of_issues(repo, home):
            reason = _reason_or_error(partial(cleaner.remove_for_issue, repo, number, worktree))
            judged.append(Judged((), worktree.path, worktree.branch, reason))
    old_runs = [] if only else list(_old_runs(home))
    if not dry_run:
        for repo in repos:
            with suppress(InvalidError, OSError):  # this machine need not have every clone
                leftovers.remove_idle_locks(Clone(repo.path))
        for folder in old_runs:
            _remove_run(folder)
    removed, kept = [each for each in judged if not each.reason], [each for each in judged if each.reason]
    return Cleaned(removed, kept, len(old_runs), [error.message for error in cleaner.failures.values()])


class _Cleaner:
    """Removes worktrees if that is safe. Each `remove_*` returns the reason to keep one, or None."""

    def __init__(self, session: Session, vacate: Callable[[Path], bool], *, dry_run: bool) -> None:
        self._vacate = vacate
        self._session = session
        self._dry_run = dry_run
        self._pushed: dict[str, list[str]] = {}
        self.failures: dict[str, UnavailableError] = {}

    def remove_for_rows(self, leftover: Leftover) -> str | None:
        board, repo = self._session.board, self._session.roster.repo(leftover.repo)
        worktree = Worktree(Clone(repo.path), leftover.path, leftover.branch)
        saved = [*self._saved_commits(repo, leftover.merged_heads), *leftover.reviewed_heads]
        # The lock that a take holds while it prepares this worktree. The board is asked again under it.
        with worktree.clone.lock(worktree.path.name):
            for now in leases.leftovers(board, machine_name(), path=leftover.path):
                if reason := _in_use(now) or self._remove_if_safe(repo, worktree, saved):
                    return reason
                if not self._dry_run:
                    base = worktree.clone.last_fetched(repo.base)
                    carry_over.drop_if_safe(worktree, [*now.merged_heads, *filter(None, [base])])
                    leases.record_cleaned(board, self._session.actor, now)
        return None

    def remove_for_issue(self, repo: Repo, number: int, worktree: Worktree) -> str | None:
        # Every attempt gets a new worktree, so it doesn't matter whether the issue is finished.
        try:
            with sole_use(worktree.clone, worktree.path.name, RefusedError("held", "a runner is working in it")):
                with self._asking(repo):
                    branch = worktrees.issue_branch(number)
                    pull = hosted_forge(self._session, repo).latest_pull(branch) if is_hosted(repo) else None
                merged = [pull.head] if pull and pull.state is ItemState.MERGED else []
                return self._remove_if_safe(repo, worktree, self._saved_commits(repo, merged))
        except RefusedError as refusal:
            return refusal.message

    def _remove_if_safe(self, repo: Repo, worktree: Worktree, saved: list[str]) -> str | None:
        if os.path.lexists(worktree.path) and (doubt := leftovers.why_not_a_worktree(worktree)):
            return f"refused: {doubt}"
        carried, saved_paths = carry_over.passed_on(worktree)
        judge = partial(_losses, repo, worktree, [*saved, *carried], saved_paths)
        inside, losses = _inside(worktree), list(judge())
        if inside and not losses and self._vacate(worktree.path):
            inside, losses = ([], []) if self._dry_run else (_inside(worktree), list(judge()))
        if inside or losses:
            return "; ".join([*inside, *losses])
        if not self._dry_run:
            leftovers.remove(worktree, saved_paths)
        return None

    def _saved_commits(self, repo: Repo, merged_heads: Sequence[str]) -> list[str]:
        """List the commits that are safe elsewhere: pushed, or merged."""
        clone = Clone(repo.path)
        with self._asking(repo):
            if repo.name not in self._pushed:
                self._pushed[repo.name] = leftovers.pushed_commits(clone)
        for head in merged_heads:
            with suppress(UnavailableError):  # made on the forge or another machine; without it, less counts as merged
                obtain(clone, head)
        return [*self._pushed[repo.name], *merged_heads]

    @contextmanager
    def _asking(self, repo: Repo) -> Iterator[None]:
        """Remember a remote or forge that fails, since a silent one would cost its time-out for every worktree."""
        if repo.name in self.failures:
            raise self.failures[repo.name]
        try:
            yield
        except UnavailableError as error:
            self.failures[repo.name] = error
            raise


def _reason_or_error(remove: Callable[[], str | None]) -> str | None:
    try:
        return remove()
    except (UnavailableError, InvalidError, OSError) as error:
        return f"it can't be shown to be safe: {error}"


def _in_use(leftover: Leftover) -> str | None:
    return f"{leftover.holder} holds a live lease on it" if leftover.holder else leftover.unfinished


def _inside(worktree: Worktree) -> list[str]:
    process = occupant(worktree.path) if worktree.path.exists() else None
    return [f"a live {process} is inside it"] if process else []


def _losses(repo: Repo, worktree: Worktree, saved: list[str], saved_paths: set[str]) -> Iterator[str]:
    if worktree.path.exists():
        disposable = [*(f"**/{name}" for name in _CACHES), *repo.review.disposable]
        yield from leftovers.unsaved_files(worktree.path, disposable, originals=repo.path, saved=saved_paths)
    yield from leftovers.unsaved_commits(worktree, saved)


def _old_runs(home: Path) -> Iterator[Path]:
    for log in state.runs(home).glob(f"*/{state.RUN_LOG}"):
        with suppress(FileNotFoundError):  # another cleanup has just removed it
            if log.stat().st_mtime < time.time() - RUNS_KEPT.total_seconds():
                yield log.parent


def _remove_run(folder: Path) -> None:
    """Delete what the runner wrote. Whatever an agent left there stays, and the folder with it."""
    for name in (state.RUN_BRIEF, state.RUN_LOG):
        (folder / name).unlink(missing_ok=True)
    for emptied in (folder / state.RUN_WORK, folder):
        with suppress(OSError):
            emptied.rmdir()
