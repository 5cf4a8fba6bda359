"""The `git commit` processes of this machine. One that waits for a signature leaves no other trace."""

from collections.abc import Sequence
from pathlib import Path

import psutil

_COMMITTING = ("commit", "commit-tree", "merge", "rebase", "cherry-pick", "revert")
_TAKES_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")


def commits_in_progress() -> dict[Path, float]:
    """By working folder, when the oldest one there started. Git moves to the top of its worktree."""
    started: dict[Path, float] = {}
    for process in psutil.process_iter(["name"]):
        try:
            if process.info["name"] == "git" and _subcommand(process.cmdline()) in _COMMITTING:
                folder, at = Path(process.cwd()), process.create_time()
                started[folder] = min(at, started.get(folder, at))
        except psutil.Error:
            continue  # it has ended, or is another user's
    return started


def _subcommand(argv: Sequence[str]) -> str | None:
    words = iter(argv[1:])
    for word in words:
        if word in _TAKES_A_VALUE:
            next(words, None)
        elif not word.startswith("-"):
            return word
    return None
