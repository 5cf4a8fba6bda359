"""The one way that workboard runs git."""

import time
from collections.abc import Mapping
from pathlib import Path

from workboard.core import process
from workboard.core.errors import UnavailableError
from workboard.core.git_environment import users_environment

LOCAL_TIMEOUT = 600
REMOTE_TIMEOUT = 120
# The variables that make a commit workboard's own, and no user's.
NOBODY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "workboard"), ("EMAIL", "workboard@invalid"))
}

# Over the user's own settings. A new worktree has no submodules to recurse into, and signatures would break up a log.
_SETTINGS = (
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    "log.showSignature=false",
    "remote.origin.mirror=false",  # or no push could name its refs
)
# Git's messages are parsed, so they must be English. LC_ALL would also take UTF-8 from hooks and filters.
_FIXED = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LANGUAGE": "C"}
# What git says when another git process is in the middle of changing the same clone.
_CONTENDED = (".lock", "cannot lock ref", "unable to update local ref", "commondir", "bad object", "necessary objects")


def try_git(
    folder: Path,
    *args: str | Path,
    timeout: float = LOCAL_TIMEOUT,
    stdin: str = "",
    env: Mapping[str, str] = {},
    max_output: int = process.MAX_OUTPUT,
) -> process.Finished:
    """Run git in a folder and leave its exit code to the caller."""
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    argv: list[str | Path] = ["git", "-C", folder, *settings, *args]
    return process.run(
        argv, timeout=timeout, stdin=stdin, env={**users_environment(), **_FIXED, **env}, max_output=max_output
    )


def git(
    folder: Path, *args: str | Path, timeout: float = LOCAL_TIMEOUT, stdin: str = "", env: Mapping[str, str] = {}
) -> str:
    """Run git in a folder and return its output, less the final newline."""
    done = try_git(folder, *args, timeout=timeout, stdin=stdin, env=env)
    if not done.ok:
        raise UnavailableError("git_failed", f"git {args[0]} failed in {folder}: {done.complaint}")
    return done.stdout.removesuffix("\n")


def retry_git(folder: Path, *args: str | Path, timeout: float = LOCAL_TIMEOUT) -> process.Finished:
    """Run git, and again for a few seconds while another git is in its way. Agents' commands don't take our lock."""
    for pause in (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 0):
        done = try_git(folder, *args, timeout=timeout)
        if done.ok or not any(words in done.stderr for words in _CONTENDED):
            break
        time.sleep(pause)
    return done


def diff_names(folder: Path, *what: str, env: Mapping[str, str] = {}) -> list[str]:
    """List the files of a `git diff`. A rename counts under both names."""
    return git(folder, "diff", "--name-only", "--no-renames", "-z", *what, "--", env=env).split("\0")[:-1]
