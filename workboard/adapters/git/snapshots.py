"""Snapshots: a worktree's uncommitted files, as one commit on top of its HEAD, under a ref that is never pushed.

Making one changes neither the worktree nor its index. A snapshot never joins a branch: it is applied as uncommitted
files, so it needs no signature and no author.
"""

import os
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from workboard.adapters.git.clone import Clone
from workboard.adapters.git.command import NOBODY, git, retry_git, try_git
from workboard.adapters.git.worktree import Worktree
from workboard.core.errors import UnavailableError

MAX_FILE_BYTES = 100 * 2**20

# With the date fixed, the same files on the same HEAD are the same commit.
_AUTHOR = NOBODY | dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2000-01-01T00:00:00Z")


class Snapshot(NamedTuple):
    """`commit` has the files, and `head` is its parent. With nothing uncommitted the two are the same."""

    commit: str
    head: str

    @property
    def has_edits(self) -> bool:
        return self.commit != self.head


def saved_ref(worktree: Worktree) -> str:
    """Name the ref of the worktree's latest snapshot."""
    return f"refs/workboard/saved/{worktree.branch.rpartition('/')[2]}"


def carried_ref(worktree: Worktree) -> str:
    """Name the ref of the snapshot that another worktree was last started from."""
    return f"refs/workboard/carried/{worktree.branch.rpartition('/')[2]}"


def can_save(worktree: Worktree, name: str) -> bool:
    """Whether a snapshot takes this changed path. It leaves nested repositories, and huge or unreadable files."""
    path = worktree.path / name
    if path.is_symlink() or not path.exists():
        return True
    if path.is_dir():
        return not (path / ".git").exists()
    return path.is_file() and os.access(path, os.R_OK) and path.stat().st_size <= MAX_FILE_BYTES


def snapshot(worktree: Worktree, names: Sequence[str]) -> Snapshot:
    """Commit these changed paths as they are now, under no ref."""
    head = worktree.head()
    saved = {name for name in names if can_save(worktree, name)}
    # Git refuses a path beyond a link. Adding the link removes all that was in the folder that it replaced.
    links = {name for name in saved if (worktree.path / name).is_symlink()}
    if not (names := [name for name in saved if not _lies_under(name, links)]):
        return Snapshot(head, head)
    with tempfile.TemporaryDirectory() as folder:
        index = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        git(worktree.path, "read-tree", head, env=index)
        update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        git(worktree.path, "-c", "core.safecrlf=false", *update, stdin="\0".join(sorted(names)), env=index)
        tree = git(worktree.path, "write-tree", env=index)
    return Snapshot(_commit(worktree.clone, tree, head), head)


def stored(clone: Clone, ref: str) -> Snapshot | None:
    commit = clone.commit(ref)
    return Snapshot(commit, git(clone.path, "rev-parse", f"{commit}^")) if commit else None


def store(clone: Clone, ref: str, snapshot: Snapshot | None) -> None:
    """Point the ref at the snapshot, or with None delete it."""
    if snapshot and not snapshot.has_edits:
        snapshot = snapshot._replace(commit=_commit(clone, f"{snapshot.head}^{{tree}}", snapshot.head))
    done = retry_git(clone.path, "update-ref", *((ref, snapshot.commit) if snapshot else ("-d", ref)))
    if not done.ok:
        raise UnavailableError("git_failed", f"can't write {ref} in {clone.path}: {done.complaint}")


def rebased(clone: Clone, snapshot: Snapshot, onto: str) -> Snapshot | None:
    """Move the snapshot's edits, and none of its commits, onto another commit. None if they conflict."""
    if not snapshot.has_edits:
        return Snapshot(onto, onto)
    # Given the snapshot's parent, the other side has that for its merge base. `--merge-base` needs git 2.40.
    other_side = _commit(clone, f"{onto}^{{tree}}", snapshot.head)
    merged = try_git(clone.path, "merge-tree", "--write-tree", "--no-messages", other_side, snapshot.commit)
    return Snapshot(_commit(clone, merged.stdout.strip(), onto), onto) if merged.ok else None


def apply(worktree: Worktree, snapshot: Snapshot) -> None:
    """Write the snapshot's edits into a worktree that is at its `head`, unstaged, over whatever is at their paths."""
    listing = git(worktree.path, "diff-tree", "-r", "-z", "--name-status", snapshot.head, snapshot.commit).split("\0")
    edits = dict(zip(listing[1::2], listing[::2], strict=False))
    for name in (name for name, status in edits.items() if status == "D"):
        # If a killed take has applied them already, a file or a link may stand where its folder was.
        if not _lies_under(name, edits):
            _remove(worktree.path / name)
    with tempfile.TemporaryDirectory() as folder:
        index = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        git(worktree.path, "read-tree", snapshot.commit, env=index)
        written = "\0".join(name for name, status in edits.items() if status != "D")
        git(worktree.path, "checkout-index", "--force", "-z", "--stdin", stdin=written, env=index)


def _lies_under(name: str, others: Collection[str]) -> bool:
    return bool(others) and any(str(folder) in others for folder in Path(name).parents)


def _remove(path: Path) -> None:
    """Delete a file, or the empty folder that stands for a submodule. A folder with anything in it stays."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
    elif not any(path.iterdir()):
        path.rmdir()


def _commit(clone: Clone, tree: str, parent: str) -> str:
    return git(clone.path, "commit-tree", "-p", parent, "-m", "Uncommitted work, saved by workboard", tree, env=_AUTHOR)
