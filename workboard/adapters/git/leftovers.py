"""What would be lost if a worktree and its branch were removed.

`git worktree remove` is no judge of that: it deletes ignored files and unreferenced commits without complaint.
"""

import filecmp
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from workboard.adapters.git.changes import GITLINK
from workboard.adapters.git.clone import Clone
from workboard.adapters.git.command import git, retry_git, try_git
from workboard.adapters.git.worktree import Worktree, delete_tree
from workboard.core.errors import UnavailableError
from workboard.core.files import LockBusyError, locked
from workboard.core.path_patterns import selected
from workboard.core.text import some

REMOVING = ".removing"  # ends the name of a folder that is being deleted

_OPERATIONS = (
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "BISECT_LOG",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
)
_STATUS = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=none")
_LEFT_DETACHED = re.compile(r"^checkout: moving from ([0-9a-f]{40,64}) ", re.MULTILINE)


def why_not_a_worktree(worktree: Worktree) -> str | None:
    """Why what lies at a recorded path is not just a linked worktree of the clone, if it isn't."""
    clone, path = worktree.clone.path, worktree.path
    if clone.resolve().is_relative_to(path.resolve()):
        return f"the path is, links to or holds the shared clone {clone}"
    if path.is_symlink():
        return f"the path is a link to {path.resolve()}"
    admin = worktree.admin_dir()
    if admin is None or admin != _registration(worktree):
        return f"the folder is not a worktree of {clone}"
    return None


def pushed_commits(clone: Clone) -> list[str]:
    """The tips of the remote's branches as they are now. Remote-tracking branches go stale, and prove nothing."""
    tips = list(clone.remote_branches().values())
    # Fetched, since a commit is pushed too when others have pushed on top of it.
    clone.fetch_all()
    clone.deepen()
    return tips


def unsaved_files(
    path: Path, disposable: Sequence[str], originals: Path | None = None, saved: Collection[str] = ()
) -> Iterator[str]:
    """Files that exist nowhere else. An ignored one may go if it is disposable, or the same as in `originals`.

    `saved` are the changed paths that a snapshot has.
    """
    git_dir = Path(git(path, "rev-parse", "--absolute-git-dir"))
    if any((git_dir / name).exists() for name in _OPERATIONS):
        yield "a merge, rebase, cherry-pick or bisect is in progress"
    entries = git(path, *_STATUS, "--ignored=matching").split("\0")[:-1]
    if changed := _unsaved_changes(entries, saved):
        yield f"uncommitted changes: {some(changed)}"

    ignored = [entry[3:].rstrip("/") for entry in entries if entry.startswith("!!")]
    spare = set(selected(ignored, disposable))
    if kept := [
        name for name in ignored if name not in spare and not _is_copy(path / name, originals and originals / name)
    ]:
        yield f"ignored files that are not listed as disposable: {some(kept)}"
    # Such as a dependency that was installed for editing: no tool would fill that in again.
    for folder in (folder for name in sorted(spare) for folder in _repositories_in(path / name)):
        yield from _nested_losses(folder, f"the repository in {folder.relative_to(path)}", ["*"])

    tracked = [(entry[0], *entry[2:].split("\t", 1)) for entry in git(path, "ls-files", "-svz").split("\0")[:-1]]
    if hidden := [name for tag, _, name in tracked if (tag.islower() or tag == "S") and (path / name).exists()]:
        yield f"files whose edits git was told not to see: {some(hidden)}"
    for name in (name for _, stage, name in tracked if stage.startswith(GITLINK)):
        if (path / name / ".git").exists():
            yield from _nested_losses(path / name, f"submodule {name}", disposable)
        elif any((path / name).glob("*")):
            yield f"files in the folder of submodule {name}, which is not checked out"


def unsaved_commits(worktree: Worktree, saved: Collection[str]) -> Iterator[str]:
    """Commits that none of the `saved` ones contains. They are read from git's folder, which outlives the files."""
    clone, branch = worktree.clone, f"refs/heads/{worktree.branch}"
    if count := _count_beyond(clone.git_dir, [branch], saved):
        yield f"{count} unpushed and unmerged, on branch {worktree.branch}"
    admin = _registration(worktree)
    if admin is None:
        return
    if (admin / "locked").exists():
        yield "it is locked (git worktree lock)"
    if count := _count_beyond(admin, ["HEAD", "--glob=refs/worktree/*", f"^{branch}"], saved):
        other = try_git(admin, "symbolic-ref", "--short", "-q", "HEAD", env=_aimed_at(admin)).stdout.strip()
        yield f"{count} unpushed, on {f'branch {other}' if other else 'a detached HEAD'}"
    left = _left_detached(admin)
    if left and (count := _count_beyond(admin, [*left, "--not", "HEAD", "--branches", "--not"], saved)):
        yield f"{count} unpushed, left behind on a detached HEAD (git reflog shows where)"
    # Submodules keep their history here too, even after `git submodule deinit`.
    for head in sorted((admin / "modules").rglob("HEAD")):
        if (head.parent / "objects").is_dir() and _has_unpushed(head.parent):
            yield f"submodule {head.parent.relative_to(admin / 'modules')} has unpushed commits"


def remove(worktree: Worktree, saved: Collection[str] = ()) -> None:
    """Remove the worktree and its local branch. If this is interrupted, calling it again finishes the job.

    Folders are renamed before they are deleted, since a half-deleted worktree would look like unsaved work.
    """
    clone, path = worktree.clone, worktree.path
    old_files, old_admin = (folder / f"{path.name}{REMOVING}" for folder in (path.parent, clone.git_dir / "workboard"))
    with clone.lock():
        admin = _registration(worktree)
        if path.exists():
            if _unsaved_changes(git(path, *_STATUS).split("\0")[:-1], saved):
                raise UnavailableError("git_failed", f"{path} changed while it was being checked")
            delete_tree(old_files)
            path.rename(old_files)
        if admin:
            delete_tree(old_admin)
            admin.rename(old_admin)
        # Git declines if another worktree has the branch checked out, and then it is that worktree's to keep.
        retry_git(clone.path, "branch", "--delete", "--force", worktree.branch)
    delete_tree(old_admin)
    delete_tree(old_files)  # last, since an issue's worktree is found by its folder


def remove_idle_locks(clone: Clone) -> None:
    """Delete the worktrees' lock files that nobody holds. A worktree's name ends in a random tag."""
    for path in (clone.git_dir / "workboard").glob(f"*-{'[0-9a-f]' * 6}.flock"):
        with suppress(LockBusyError), locked(path, wait=0):
            path.unlink()


def _unsaved_changes(entries: Sequence[str], saved: Collection[str]) -> list[str]:
    """Pick the changed paths out of `git status`. A snapshot lacks what was staged and then changed again."""
    changes = [(entry[:2], entry[3:]) for entry in entries if not entry.startswith("!!")]
    return [name for code, name in changes if name not in saved or not (code == "??" or " " in code)]


def _nested_losses(folder: Path, what: str, disposable: Sequence[str]) -> Iterator[str]:
    yield from (f"{what} has {loss}" for loss in unsaved_files(folder, disposable))
    if (folder / ".git").is_dir() and _has_unpushed(folder / ".git"):
        yield f"{what} has unpushed commits"


def _repositories_in(top: Path) -> Iterator[Path]:
    if top.is_symlink():
        return
    for parent, folders, files in os.walk(top):
        if ".git" in folders + files and try_git(Path(parent), "rev-parse", "--resolve-git-dir", ".git").ok:
            folders.clear()
            yield Path(parent)


def _registration(worktree: Worktree) -> Path | None:
    return next((admin for admin in worktree.registrations() if (admin / "gitdir").is_file()), None)


def _count_beyond(git_dir: Path, tips: Sequence[str], saved: Collection[str]) -> str | None:
    """Count what the tips have that the saved commits lack, as in "2 commits". None for nothing."""
    bounds = "".join(f"^{commit}\n" for commit in saved)
    listing = ("rev-list", "--count", "--ignore-missing", "--stdin", *tips, "--")
    count = int(git(git_dir, *listing, stdin=bounds, env=_aimed_at(git_dir)))
    return f"{count} commit{'s' * (count > 1)}" if count else None


def _has_unpushed(git_dir: Path) -> bool:
    # A submodule's HEAD is detached as a rule, and `git submodule update` moves it off whatever was committed there.
    return bool(_count_beyond(git_dir, ["--all", *_left_detached(git_dir), "--not", "--remotes", "--not"], ()))


def _left_detached(git_dir: Path) -> list[str]:
    """The commits that HEAD was detached at when it was moved elsewhere."""
    moves = git(git_dir, "reflog", "--format=%gs", "--ignore-missing", "HEAD", "--", env=_aimed_at(git_dir))
    return _LEFT_DETACHED.findall(moves)


def _aimed_at(git_dir: Path) -> dict[str, str]:
    # A work tree is named because the one that this git folder belongs to may be gone.
    return {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(git_dir)}


def _is_copy(path: Path, original: Path | None) -> bool:
    if path.is_symlink():
        return True  # removing a link leaves what it points at
    if path.is_dir():
        return all(_is_copy(child, original and original / child.name) for child in path.iterdir())
    if not original or not original.is_file() or original.samefile(path):
        return False
    return filecmp.cmp(path, original, shallow=False)
