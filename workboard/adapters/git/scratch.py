"""A checkout of the shared clone that belongs to no seat, for running commands at an exact commit."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from workboard.adapters.git.clone import Clone, patiently
from workboard.adapters.git.command import try_git
from workboard.core.errors import RefusedError, UnavailableError
from workboard.core.files import LockBusyError, locked


@contextmanager
def sole_use(clone: Clone, name: str, busy: RefusedError) -> Iterator[IO[str]]:
    """One user of a clone's `name` at a time. The lock dies with its holder, so a crash blocks nobody."""
    with ExitStack() as stack:
        try:
            lock = stack.enter_context(locked(clone.git_dir / "workboard" / f"{name}.flock", wait=0))
        except LockBusyError:
            raise busy from None
        yield lock


def check_out_afresh(clone: Clone, folder: Path, commit: str) -> None:
    """Make `folder` hold that commit and nothing else. Whatever it held is deleted."""
    discard(clone, folder)
    with clone.lock():
        # Forced twice, in case a killed run left the path registered and locked.
        done = patiently(clone.path, "worktree", "add", "-qff", "--detach", "--no-checkout", folder, commit)
    if done.ok:
        done = patiently(folder, "reset", "--quiet", "--hard")
    if not done.ok:
        raise UnavailableError("worktree_failed", f"can't check out {commit[:12]} in {folder}: {done.complaint}")


def discard(clone: Clone, folder: Path) -> None:
    for parent, children, _ in os.walk(folder):  # builds leave read-only folders, whose files can't be deleted
        for child in (Path(parent, name) for name in children):
            if not child.is_symlink() and not os.access(child, os.R_OK | os.W_OK | os.X_OK):
                child.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
    with clone.lock():
        try_git(clone.path, "worktree", "remove", "--force", "--force", folder)
