"""A change's way between a clone and its remote, and what it touches."""

from datetime import UTC, datetime
from pathlib import Path

from workboard.adapters.git.clone import FETCH, REMOTE, Clone, patiently
from workboard.adapters.git.command import REMOTE_TIMEOUT, git, try_git
from workboard.adapters.git.worktree import Worktree
from workboard.core.errors import RefusedError, UnavailableError


def remote_urls(clone: Clone) -> list[str]:
    """As written, then as rewritten by `url.<base>.insteadOf`."""
    asked = (("config", f"remote.{REMOTE}.url"), ("remote", "get-url", REMOTE))
    return [done.stdout.strip() for question in asked if (done := try_git(clone.path, *question)).ok]


def obtain(clone: Clone, commit: str, *refs: str) -> str:
    """Download a commit that one of the remote's `refs` has or had, unless the clone has it."""
    if clone.commit(commit):
        return commit
    with clone.lock():
        for wanted in (commit, *refs):  # a ref may have moved on, and a server may refuse a bare commit
            done = patiently(clone.path, *FETCH, "--refmap=", REMOTE, wanted)
            if clone.commit(commit):
                return commit
    cause = "the remote no longer has it" if done.ok else done.complaint
    raise UnavailableError("fetch_failed", f"can't fetch {commit[:12]} into {clone.path}: {cause}")


def changed_paths(clone: Clone, base: str, head: str) -> list[str]:
    """What `head` changes since it left `base`. A renamed file counts under both its names."""
    # A branch can have several merge bases, and what it changes from any of them may end up in the merge.
    forks = try_git(clone.path, "merge-base", "--all", base, head).stdout.split()
    diff = ("diff-tree", "-r", "--name-only", "--no-renames", "--ignore-submodules=none", "-z")
    return sorted({path for fork in forks for path in git(clone.path, *diff, fork, head).split("\0")[:-1]})


def push_work(worktree: Worktree, branch: str) -> None:
    """Put the worktree's HEAD on a branch of the remote. Only commits that the worktree once had may be replaced."""
    ref = f"refs/heads/{branch}"
    theirs = worktree.clone.remote_branches().get(branch)
    if theirs and not _once_had(worktree, theirs):
        message = f"{branch} on the remote has commits that {worktree.path} lacks"
        raise RefusedError("behind", message, f"Bring them in first: git pull --rebase {REMOTE} {branch}")
    push = ("push", "--quiet", "--no-follow-tags", f"--force-with-lease={ref}:{theirs or ''}", REMOTE, f"HEAD:{ref}")
    done = try_git(worktree.path, *push, timeout=5 * REMOTE_TIMEOUT)
    if not done.ok:
        # Git exits with 1 when a hook or the remote says no, and with 128 when it can't get through.
        failure = RefusedError if done.code == 1 else UnavailableError
        raise failure("push_failed", f"can't push to {branch}: {done.complaint}")


def _once_had(worktree: Worktree, commit: str) -> bool:
    if not worktree.clone.commit(commit):
        return False
    earlier = {worktree.head(), *git(worktree.path, "rev-list", "--walk-reflogs", "HEAD").split()}
    return not git(worktree.path, "rev-list", "-1", commit, "--stdin", stdin="".join(f"^{tip}\n" for tip in earlier))


# Where work has got to, read without fetching or locking anything.


def worktree_tip(path: Path) -> str | None:
    """None if the worktree is gone, or is on a branch with no commit yet."""
    if not (path / ".git").exists():
        return None
    return try_git(path, "rev-parse", "--verify", "--quiet", "HEAD").stdout.strip() or None


def committed_at(clone: Clone, commit: str) -> datetime | None:
    """None for a commit that the clone does not have."""
    shown = try_git(clone.path, "log", "-1", "--format=%ct", commit, "--")
    return datetime.fromtimestamp(int(shown.stdout), UTC) if shown.ok else None
