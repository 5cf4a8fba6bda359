"""The readings behind the `brief` gate."""

import os

from workboard.adapters.git.command import try_git
from workboard.board.dispatches import RowFacts
from workboard.core.brief import named_files
from workboard.workflows.work import briefs
from workboard.workflows.work.session import Session

_MOST_NAMED = 10


def brief_faults(session: Session, row: RowFacts) -> tuple[str, ...]:
    """The roster's judge, which may be a slow model, had its say when the row became ready."""
    if row.brief_waiver is not None:
        return ()
    return tuple(fault.rstrip(".") for fault in briefs.problems(session, row, judge=False))


def missing_files_warning(session: Session, row: RowFacts) -> str | None:
    """Judged by the base as last fetched. A brief may name a file by the end of its path alone."""
    repo = session.roster.repos.get(row.repo or "")
    named = named_files(row.body) if repo else []
    if not (repo and named):
        return None
    tracked = try_git(repo.path, "ls-tree", "-r", "-t", "-z", "--name-only", f"refs/remotes/origin/{repo.base}").stdout
    ends = "/" + tracked.replace("\0", "\0/")
    missing = [
        name for name in named if f"/{name.removeprefix('./')}\0" not in ends and not os.path.lexists(repo.path / name)
    ]
    if not missing:
        return None
    return f"row {row.id} names files that {repo.name} doesn't have, and may be new: {', '.join(missing[:_MOST_NAMED])}"
