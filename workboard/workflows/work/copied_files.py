"""A repository's `copy`: bringing files that git doesn't track from the shared clone into a new checkout."""

import os
import shutil
from pathlib import Path

from workboard.core.errors import InvalidError
from workboard.core.roster.model import Repo


def copy_files(repo: Repo, worktree: Path) -> list[str]:
    """Copy from the shared clone, over nothing. Returns a warning for each entry that matched no file."""
    matches = {pattern: _matches(repo, pattern) for pattern in repo.copy}
    # Links come last, when it is known whether the worktree has what they lead to.
    for source in sorted((path for paths in matches.values() for path in paths), key=Path.is_symlink):
        name = source.relative_to(repo.path)
        inside = _inside(repo.path, source) if source.is_symlink() else None
        follow = source.exists() and not (inside and (worktree / inside).exists())
        _copy(repo.path, worktree, name, follow=follow)
    return [f"nothing to copy: {repo.path} has no {pattern}" for pattern, paths in matches.items() if not paths]


def _matches(repo: Repo, pattern: str) -> list[Path]:
    if os.path.lexists(repo.path / pattern):
        return [repo.path / pattern]
    try:
        return list(repo.path.glob(pattern))
    except ValueError as error:
        message = f"{repo.name} can't copy {pattern!r}: {error}"
        raise InvalidError("bad_roster", message, "Fix it in the roster, then take again.") from None


def _copy(clone: Path, worktree: Path, name: Path, *, follow: bool = False) -> None:
    source, target = clone / name, worktree / name
    is_link = source.is_symlink() and not follow
    if name.name == ".git" or target.is_symlink():
        return
    if source.is_dir() and not is_link:
        if not target.is_file():
            target.mkdir(parents=True, exist_ok=True)
            for child in source.iterdir():
                _copy(clone, worktree, name / child.name)
    elif not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        if is_link:
            target.symlink_to(_link_text(clone, source))
        elif source.is_file():
            part = target.with_name(f".{target.name}.part")  # so that a crash leaves no half that looks whole
            shutil.copy2(source, part)
            part.rename(target)


def _link_text(clone: Path, link: Path) -> str | Path:
    """Aim a link's copy at the worktree's own file if it led into the clone, and else at the same place as before."""
    inside = _inside(clone, link)
    return os.path.relpath(clone / inside, link.parent) if inside else _destination(link)


def _inside(clone: Path, link: Path) -> Path | None:
    """Name what a link leads to from the top of the clone. None if it is outside."""
    destination = _destination(link)
    top = next((top for top in (clone.resolve(), clone) if destination.is_relative_to(top)), None)
    return destination.relative_to(top) if top else None


def _destination(link: Path) -> Path:
    return Path(os.path.normpath(link.parent.resolve() / link.readlink()))
