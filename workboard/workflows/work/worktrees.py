"""Giving a lease its worktree. The same steps make a new one and repair one that a crash left half made."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from workboard.adapters.git.clone import REMOTE, Clone
from workboard.adapters.git.hooks import post_checkout_command
from workboard.adapters.git.leftovers import REMOVING
from workboard.adapters.git.worktree import Worktree
from workboard.adapters.host.processes import machine_name
from workboard.core import process
from workboard.core.errors import InvalidError, UnavailableError, WorkboardError
from workboard.core.git_environment import users_environment
from workboard.core.leases import Lease
from workboard.core.roster.model import Repo
from workboard.core.rows import FullRow
from workboard.core.text import masked
from workboard.core.units import format_duration
from workboard.workflows.work import carry_over
from workboard.workflows.work.carry_over import EarlierWork
from workboard.workflows.work.copied_files import copy_files


class Prepared(NamedTuple):
    """A worktree is ready. `base_commit` is None if it was there already."""

    base_commit: str | None
    notices: list[str]


def prepare(
    repo: Repo,
    worktree: Worktree,
    pushed: Sequence[str],
    *,
    in_use: bool,
    offline: bool = False,
    at: str | None = None,
    earlier: EarlierWork | None = None,
) -> Prepared:
    """Make the worktree whole, starting from the first of the `pushed` branches that the remote has, else the base.

    `at` is a commit to start from instead. `earlier` is carried over into it.
    `in_use` says that a seat may have worked in it. On a failure, whatever this call made is removed.
    """
    notices: list[str] = []
    base = carried = None
    try:
        if worktree.admin_dir() is None:
            base = _pin_base(worktree.clone, repo, notices, offline=offline)
            start = at if at or offline else fetch_pushed(worktree.clone, pushed, notices)
            if earlier:
                carried = carry_over.plan_start(worktree.clone, earlier, start or base, is_pushed_work=bool(start))
                start = carried.snapshot.head if carried.snapshot else start
            if aside := worktree.add(start or base):
                notices.append(f"what lay at the worktree's path is kept in {aside}")
            in_use = False
        elif not in_use:
            base = worktree.clone.last_fetched(repo.base)
        worktree.check_out(was_in_use=in_use)
        if not worktree.is_set_up():
            if not in_use:
                _run_hook(repo, worktree)
            notices += copy_files(repo, worktree.path)
            _run_setup(repo, worktree)
            worktree.mark_set_up(fresh=not in_use)
        # After the set-up, or the files would pass for what that left.
        notices += carry_over.apply(repo, worktree, earlier, carried) if earlier else carry_over.take_back(worktree)
    except BaseException as error:
        with suppress(WorkboardError, OSError):
            worktree.undo()
        if isinstance(error, OSError):
            raise UnavailableError("worktree_failed", f"can't make the worktree {worktree.path}: {error}") from None
        raise
    return Prepared(base, notices)


def catch_up(repo: Repo, worktree: Worktree, pushed: Sequence[str]) -> list[str]:
    """Fast-forward a worktree to what others have pushed for its row. Returns notices of what it still lacks."""
    try:
        base = worktree.clone.fetch(repo.base)
        head = fetch_pushed(worktree.clone, pushed)
    except UnavailableError as error:
        return [f"the worktree is as you left it, and may be behind the remote: {error.message}"]
    notices = []
    if head and not worktree.catch_up(head):
        notices.append(f"the row's pushed work is at {head[:12]}, which your worktree lacks. Merge it before you push.")
    if not worktree.clone.contains(worktree.head(), base):
        notices.append(f"your worktree is behind {repo.base}. To catch up: git merge {REMOTE}/{repo.base}")
    return notices


def of_lease(repo: Repo, lease: Lease) -> Worktree:
    assert lease.plan
    worktree = Worktree(Clone(repo.path), *lease.plan)
    # A laptop's name can change with its network. The path has a random tag, so a worktree that is here is the lease's.
    if lease.machine != machine_name() and worktree.admin_dir() is None:
        raise InvalidError("other_machine", f"the lease's worktree is on {lease.machine}", "Run this there.")
    return worktree


def new_for_issue(repo: Repo, home: Path, number: int) -> Worktree:
    """Name a worktree for a runner's attempt at a forge's issue."""
    return _for_issue(repo, repo.worktree_root(home) / f"issue-{number}-{os.urandom(3).hex()}")


def of_issues(repo: Repo, home: Path) -> Iterator[tuple[int, Worktree]]:
    """Find the worktrees that runners have made, each with its issue's number. Half-removed ones count."""
    root = repo.worktree_root(home)
    for name in sorted({path.name.removesuffix(REMOVING) for path in root.glob("issue-*")}):
        if named := re.fullmatch("issue-([0-9]+)-[0-9a-f]{6}", name):
            yield int(named[1]), _for_issue(repo, root / name)


def issue_branch(number: int) -> str:
    """Name the branch to push an issue's work to. It is the same on every machine, so a later attempt finds it."""
    return f"wb/issue-{number}"


def pushed_branches(row: FullRow) -> list[str]:
    """List the branches that may hold the row's work, newest first."""
    branches = []
    for attempt in reversed(row.attempts):
        if attempt.left_in in ("in_review", "done"):
            break  # the branch that this release recorded stands for it and for all before it
        branches.append(attempt.branch)
    return [branch for branch in (*branches, row.branch) if branch]


def _for_issue(repo: Repo, path: Path) -> Worktree:
    return Worktree(Clone(repo.path), path, f"wb/{path.name}")


def _pin_base(clone: Clone, repo: Repo, notices: list[str], *, offline: bool) -> str:
    if offline:
        base = clone.last_fetched(repo.base)
        if base is None:
            raise InvalidError("no_branch", f"{repo.base} was never fetched into {clone.path}")
        notices.append(f"nothing was fetched: the base is {repo.base} as last seen, at {base[:12]}, and may be stale")
        return base
    try:
        return clone.fetch(repo.base)
    except UnavailableError as error:
        if error.code == "fetch_failed":
            error.hint = "To start from the base as last fetched, add --offline."
        raise


def fetch_pushed(clone: Clone, branches: Sequence[str], notices: list[str] | None = None) -> str | None:
    """Fetch the first of these branches that the remote has, and return its commit. `notices` is told which it was."""
    on_remote = clone.remote_branches() if branches else {}
    branch = next((branch for branch in branches if branch in on_remote), None)
    if branch is None:
        return None
    head = clone.fetch(branch)
    if notices is not None:
        notices.append(f"started from the work pushed to {branch}, at {head[:12]}")
    return head


def _run_hook(repo: Repo, worktree: Worktree) -> None:
    named = f"the post-checkout hook of {repo.name}"
    if (hook := post_checkout_command(worktree.clone, worktree.path)) and (said := _run(repo, worktree, hook, named)):
        raise UnavailableError("worktree_failed", f"{named} failed: {said}")


def _run_setup(repo: Repo, worktree: Worktree) -> None:
    named = f"the set-up command of {repo.name}, `{masked(repo.setup or '')}`,"
    if repo.setup and (said := _run(repo, worktree, repo.setup, named)):
        raise InvalidError("setup_failed", f"{named} failed: {said}", "Fix it in the roster, then take again.")


def _run(repo: Repo, worktree: Worktree, command: str, named: str) -> str | None:
    """Run a shell command in a new worktree. If it fails, return its last words."""
    from workboard.adapters.host.supervisor import run_leaving_services  # most takes have nothing to run

    env = {**users_environment(), "WORKBOARD_CLONE": str(repo.path), "WORKBOARD_WORKTREE": str(worktree.path)}
    with tempfile.TemporaryFile() as log:
        code = run_leaving_services(command, cwd=worktree.path, env=env, log=log, timeout=repo.setup_timeout)
        if code is None:
            raise UnavailableError("timeout", f"{named} did not finish in {format_duration(repo.setup_timeout)}")
        log.seek(max(0, os.fstat(log.fileno()).st_size - 4096))
        return process.Finished(code, "", log.read().decode(errors="replace")).complaint if code else None
