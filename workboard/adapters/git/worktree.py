"""Worktrees of a shared clone: a seat's, on its own branch, and throwaway checkouts of one commit."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from workboard.adapters.git.clone import Clone
from workboard.adapters.git.command import git, retry_git, try_git
from workboard.core.errors import RefusedError, UnavailableError
from workboard.core.files import LockBusyError, locked, write_whole

_SET_UP_RECORD = "workboard-furnished"  # the name that existing worktrees have
_CARRIED = "carried over"
_AUTHORING = ("commit", "cherry-pick", "revert", "am", _CARRIED)


class Worktree:
    def __init__(self, clone: Clone, path: Path, branch: str) -> None:
        self.clone = clone
        self.path = path
        self.branch = branch
        self._made_folder = self._made_branch = False

    def admin_dir(self) -> Path | None:
        """Git's folder for this worktree, or None if `path` is no worktree of the clone, whatever lies there."""
        if not (self.path / ".git").is_file():
            return None
        found = try_git(self.path, "rev-parse", "--absolute-git-dir")
        admin = Path(found.stdout.removesuffix("\n"))
        if not found.ok or admin.parent.parent.resolve() != self.clone.git_dir:
            return None
        return admin if try_git(self.path, "rev-parse", "--quiet", "--verify", "HEAD^{commit}").ok else None

    def has_branch(self) -> bool:
        return self.clone.commit(f"refs/heads/{self.branch}") is not None

    def add(self, start: str) -> Path | None:
        """Register the worktree, its files not yet checked out. Returns where it put anything that was in the way."""
        aside = self._set_aside()
        with self.clone.lock():
            if not self.has_branch():
                # With no upstream, no setting of push.default can send `git push` to the base branch.
                self._must(self.clone.path, "branch", "--no-track", self.branch, start)
                self._made_branch = True
            for admin in self.registrations():
                _retire(admin)
            self._made_folder = True
            self._must(self.clone.path, "worktree", "add", "--quiet", "--no-checkout", self.path, self.branch)
        return aside

    def check_out(self, *, was_in_use: bool) -> None:
        """Check out the files, unless there is an index: git writes that last, so the checkout was whole."""
        admin = self._admin_dir()
        _share_keys(self.clone, admin)
        if (admin / "index").exists():
            return
        (admin / "index.lock").unlink(missing_ok=True)  # left by a checkout that was killed
        self._must(self.path, "reset", "--quiet", "--mixed" if was_in_use else "--hard")

    def undo(self) -> None:
        """Remove what `add` made, and nothing that was there before."""
        if not (self._made_folder or self._made_branch):
            return
        with self.clone.lock():
            if self._made_folder:
                shutil.rmtree(self.path, ignore_errors=True)
                for admin in self.registrations():
                    shutil.rmtree(admin)
            if self._made_branch:
                retry_git(self.clone.path, "update-ref", "-d", f"refs/heads/{self.branch}")

    def catch_up(self, commit: str) -> bool:
        """Fast-forward, if that loses nothing. True if the worktree then contains the commit."""
        self.clone.deepen()
        return try_git(self.path, "merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", commit).ok

    def is_set_up(self) -> bool:
        return (self._admin_dir() / _SET_UP_RECORD).exists()

    def mark_set_up(self, *, fresh: bool) -> None:
        """Note that set-up has run, and what it left in a fresh worktree, which is not the seat's work."""
        write_whole(self._admin_dir() / _SET_UP_RECORD, json.dumps(self._changes() if fresh else {}))

    def uncommitted(self) -> list[str]:
        """Changed and new files that git doesn't ignore, other than those still as the set-up left them."""
        record = self._admin_dir() / _SET_UP_RECORD
        left = {}
        with suppress(FileNotFoundError, ValueError):
            left = json.loads(record.read_bytes())  # not msgspec, which refuses a file name that isn't UTF-8
        return [name for name, stamp in self._changes().items() if left.get(name) != stamp]

    def head(self) -> str:
        return git(self.path, "rev-parse", "--verify", "HEAD")

    def has_own_commits(self, since: str) -> bool:
        """Whether HEAD holds a commit that was made here, and not only ones that a pull brought."""
        self.clone.deepen()
        entries = (line.split(" ", 1) for line in git(self.path, "log", "-g", "--format=%H %gs", "HEAD").splitlines())
        authored = {entry[0] for entry in entries if _authors(entry[-1])}
        return not authored.isdisjoint(git(self.path, "rev-list", f"{since}..HEAD").split())

    def adopt_commits(self) -> None:
        """Count the commit that the worktree started at as one of its own."""
        git(self.path, "reset", "--quiet", "--soft", "HEAD", env={"GIT_REFLOG_ACTION": _CARRIED})

    def _changes(self) -> dict[str, str]:
        listing = git(self.path, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
        return {entry[3:]: self._stamp(entry) for entry in listing.split("\0") if entry}

    def _stamp(self, entry: str) -> str:
        # An untracked file from the set-up may go on changing, like a log. A tracked one that changes is an edit.
        path = self.path / entry[3:]
        return entry[:2] if entry[:2] == "??" or not path.is_file() else f"{entry[:2]}{path.stat().st_mtime_ns}"

    def _admin_dir(self) -> Path:
        admin = self.admin_dir()
        if admin is None:
            raise UnavailableError("no_worktree", f"{self.path} is not a worktree of {self.clone.path}")
        return admin

    def _set_aside(self) -> Path | None:
        if not os.path.lexists(self.path) or (self.path.is_dir() and not any(self.path.iterdir())):
            return None
        return self.path.rename(self.path.with_name(f"{self.path.name}.kept-{os.urandom(3).hex()}"))

    def registrations(self) -> Iterator[Path]:
        """Git's folders for this path. `git worktree prune` would also forget others', on a disk that isn't mounted."""
        for admin in (self.clone.git_dir / "worktrees").glob("*"):
            pointer = admin / "gitdir"
            if pointer.is_file():
                if (admin / os.fsdecode(pointer.read_bytes()).strip()).parent.resolve() == self.path.resolve():
                    yield admin
            elif admin.name == self.path.name:
                yield admin

    def _must(self, folder: Path, *args: str | Path) -> None:
        done = retry_git(folder, *args)
        if not done.ok:
            message = f"can't make the worktree {self.path} from {self.clone.path}: {done.complaint}"
            raise UnavailableError("worktree_failed", message)


def _share_keys(clone: Clone, admin: Path) -> None:
    """Link git-crypt's keys, which its filters look for in each worktree's own git folder."""
    keys, link = clone.git_dir / "git-crypt", admin / "git-crypt"
    if keys.is_dir() and not os.path.lexists(link):
        link.symlink_to(os.path.relpath(keys, admin.resolve()))


def _retire(admin: Path) -> None:
    """Remove git's folder for a worktree, but keep its submodules, whose commits may exist nowhere else."""
    if (admin / "modules").is_dir():
        (admin / "modules").rename(admin.parent.parent / "workboard" / f"{admin.name}.modules-{os.urandom(3).hex()}")
    shutil.rmtree(admin)


def _authors(reflog_subject: str) -> bool:
    action = reflog_subject.partition(":")[0]
    return action.startswith(_AUTHORING) or action.endswith(("(pick)", "(squash)", "(fixup)", "(continue)"))


@contextmanager
def sole_use(clone: Clone, name: str, busy: RefusedError) -> Iterator[IO[str]]:
    """One user of a clone's `name` at a time. The lock dies with its holder, so a crash blocks nobody."""
    with ExitStack() as stack:
        try:
            lock = stack.enter_context(locked(clone.lock_file(name), wait=0))
        except LockBusyError:
            raise busy from None
        yield lock


def check_out_afresh(clone: Clone, folder: Path, commit: str) -> None:
    """Make `folder` hold that commit and nothing else. Whatever it held is deleted."""
    discard(clone, folder)
    with clone.lock():
        # Forced twice, in case a killed run left the path registered and locked.
        done = retry_git(clone.path, "worktree", "add", "-qff", "--detach", "--no-checkout", folder, commit)
    if done.ok:
        _share_keys(clone, Path(git(folder, "rev-parse", "--absolute-git-dir")))
        done = retry_git(folder, "reset", "--quiet", "--hard")
    if not done.ok:
        raise UnavailableError("worktree_failed", f"can't check out {commit[:12]} in {folder}: {done.complaint}")


def discard(clone: Clone, folder: Path) -> None:
    with suppress(OSError):
        delete_tree(folder)
    with clone.lock():
        try_git(clone.path, "worktree", "remove", "--force", "--force", folder)


def delete_tree(folder: Path) -> None:
    """Delete a folder, if it exists, with all that is in it."""
    for parent, children, _ in os.walk(folder):  # builds leave read-only folders, whose files can't be deleted
        for child in (Path(parent, name) for name in children):
            if not child.is_symlink() and not os.access(child, os.R_OK | os.W_OK | os.X_OK):
                child.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)  # as much as can be
    if folder.exists():
        shutil.rmtree(folder)  # and say what stands in the way of the rest
