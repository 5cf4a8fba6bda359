"""What a repository wants in a new worktree beyond its tracked files."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from workboard.core import process
from workboard.core.errors import InvalidError
from workboard.core.roster.model import Repo


def copy_files(repo: Repo, worktree: Path) -> list[str]:
    """Copy from the shared clone, over nothing. Returns a warning for each entry that matched no file."""
    warnings = []
    for pattern in repo.copy:
        matches = _matches(repo, pattern)
        if not matches:
            warnings.append(f"nothing to copy: {repo.path} has no {pattern}")
        for source in (file for match in matches for file in _files(match)):
            target = worktree / source.relative_to(repo.path)
            if not os.path.lexists(target):
                target.parent.mkdir(parents=True, exist_ok=True)
                part = target.with_name(f".{target.name}.part")  # so that a crash leaves no half that looks whole
                shutil.copy2(source, part)
                part.rename(target)
    return warnings


def run_setup(repo: Repo, worktree: Path) -> None:
    if not repo.setup:
        return
    from workboard.adapters.host.tree import Tree

    tree = Tree()
    env = {**os.environ, **tree.environment, "WORKBOARD_CLONE": str(repo.path), "WORKBOARD_WORKTREE": str(worktree)}
    # Output goes to a file, because a pipe would keep us waiting on any server that the command leaves running.
    with tempfile.NamedTemporaryFile() as log:
        argv = ["sh", "-c", 'exec >"$1" 2>&1; exec sh -c "$2"', "sh", log.name, repo.setup]
        try:
            done = process.run(argv, timeout=repo.setup_timeout.total_seconds(), cwd=worktree, env=env)
        except BaseException:
            tree.end()
            raise
        if not done.ok:
            log.seek(max(0, os.fstat(log.fileno()).st_size - 4096))
            said = done._replace(stderr=log.read().decode(errors="replace")).complaint
            message = f"the set-up command of {repo.name}, `{repo.setup}`, failed: {said}"
            raise InvalidError("setup_failed", message, "Mend it in the roster, then take again.")


def _matches(repo: Repo, pattern: str) -> list[Path]:
    if os.path.lexists(repo.path / pattern):
        return [repo.path / pattern]
    try:
        return list(repo.path.glob(pattern))
    except ValueError as error:
        message = f"{repo.name} can't copy {pattern!r}: {error}"
        raise InvalidError("bad_roster", message, "Mend it in the roster, then take again.") from None


def _files(path: Path) -> Iterator[Path]:
    if path.name == ".git":
        return
    if path.is_file():
        yield path
    elif path.is_dir():
        for child in path.iterdir():
            if not (child.is_symlink() and child.is_dir()):
                yield from _files(child)
