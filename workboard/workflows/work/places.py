"""Where a runner puts things on disk, and so where `cleanup` finds them."""

import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from workboard.adapters.git.clone import Clone
from workboard.adapters.git.worktree import Worktree
from workboard.core.roster.model import Repo

# In a run's folder. WORK is where the agent works if its row has no repository.
BRIEF, LOG, WORK = "brief.md", "log", "work"


def runs(home: Path) -> Path:
    return home / "runs"


def new_run(home: Path, key: str) -> Path:
    name = re.sub(r"[^\w.]+", "-", key, flags=re.ASCII)[-80:]
    return runs(home) / f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{name}-{os.urandom(3).hex()}"


def new_issue_worktree(repo: Repo, home: Path, number: int) -> Worktree:
    return _worktree(repo, repo.worktree_root(home) / f"issue-{number}-{os.urandom(3).hex()}")


def issue_worktrees(repo: Repo, home: Path) -> Iterator[tuple[int, Worktree]]:
    """Each with its issue's number."""
    for path in sorted(repo.worktree_root(home).glob("issue-*")):
        if named := re.fullmatch("issue-([0-9]+)-[0-9a-f]{6}", path.name):
            yield int(named[1]), _worktree(repo, path)


def _worktree(repo: Repo, path: Path) -> Worktree:
    return Worktree(Clone(repo.path), path, f"wb/{path.name}")
