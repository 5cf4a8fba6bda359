"""The folders that a seat's commands write in, which a sandbox has to leave open."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from workboard.adapters.git.clone import REMOTE
from workboard.adapters.git.command import try_git
from workboard.core import state
from workboard.core.roster.model import Repo, Roster


def seat_folders(home: Path, roster: Roster) -> list[Path]:
    return [*own_folders(home, roster), *(folder for repo in roster.repos.values() for folder in _git_folders(repo))]


def own_folders(home: Path, roster: Roster) -> list[Path]:
    """List those that are workboard's. Not the whole state folder: the roster's commands run unsandboxed."""
    places = (state.worktrees, state.leases, state.forge_cache, state.jobs, state.job_events)
    folders = [place(home) for place in places]
    return folders + [repo.worktrees for repo in roster.repos.values() if repo.worktrees]


def _git_folders(repo: Repo) -> Iterator[Path]:
    """Find the git folder to which a clone's worktrees commit, and those on this machine to which they push."""
    urls = try_git(repo.path, "remote", "get-url", "--push", "--all", REMOTE).stdout.splitlines()
    for folder in (repo.path, *(path for url in urls for path in _local_paths(url, repo.path))):
        found = try_git(folder, "rev-parse", "--path-format=absolute", "--git-common-dir")
        if found.ok:
            yield Path(found.stdout.rstrip("\n"))


def _local_paths(url: str, clone: Path) -> list[Path]:
    """Find the repository that a remote's URL names on this machine. git tries the name with `.git` added too."""
    path = clone / (unquote(urlsplit(url).path) if url.startswith("file://") else Path(url).expanduser())
    return [each for each in (path, Path(f"{path}.git")) if (each / "HEAD").exists() or (each / ".git").exists()][:1]
