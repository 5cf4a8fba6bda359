"""Taking the readings that gates judge, and passing the gates of this machine where no row is dispatched."""

import os

from workboard.adapters.git.clone import tracking_ref
from workboard.adapters.git.command import try_git
from workboard.board.dispatches import RowFacts
from workboard.core.brief import named_files
from workboard.core.budget import Budgets
from workboard.core.dispatches import Survey
from workboard.core.errors import RefusedError
from workboard.core.roster.model import Seat
from workboard.workflows.gates.registry import FOR_RUNNERS, HOST, ROSTER, Case
from workboard.workflows.limits import host
from workboard.workflows.work import briefs
from workboard.workflows.work.session import Session

_MOST_NAMED = 10


def admit_launch(session: Session, seat: Seat) -> None:
    """Refuse to start the seat's agent if this machine is short of memory."""
    HOST.enforce(Case(seat=seat, survey=Survey(host.read(session))))


def admit_run(session: Session, seat: Seat, budgets: Budgets) -> None:
    """Refuse a runner one more agent, unless its account and this machine have room."""
    case = Case(seat=seat, survey=Survey(host.read(session)), over_budget=budgets.refusal([seat]))
    for gate in FOR_RUNNERS:
        gate.enforce(case)


def brief_faults(session: Session, row: RowFacts) -> tuple[str, ...]:
    """Check the brief again, but for the roster's judge: that may be a slow model, and passed the row already."""
    if row.brief_waiver is not None:
        return ()
    return tuple(fault.rstrip(".") for fault in briefs.problems(session, row, judge=False))


def missing_clone(session: Session, row: RowFacts) -> RefusedError | None:
    """Refuse a row whose take would fail on this machine, for want of its repository."""
    repo = session.roster.repos.get(row.repo or "")
    if repo is None or repo.path.is_dir():
        return None
    hint = f"Clone it there, or correct `path` under [repos.{repo.name}] in the roster."
    return RefusedError(ROSTER.name, f"row {row.id} is in {repo.name}, whose clone {repo.path} is missing", hint)


def missing_files_warning(session: Session, row: RowFacts) -> str | None:
    """Name the files that the brief mentions and the base, as last fetched, lacks. The end of a path is enough."""
    repo = session.roster.repos.get(row.repo or "")
    named = named_files(row.body) if repo else []
    if not (repo and named):
        return None
    tracked = try_git(repo.path, "ls-tree", "-r", "-t", "-z", "--name-only", tracking_ref(repo.base)).stdout
    ends = "/" + tracked.replace("\0", "\0/")
    missing = [
        name for name in named if f"/{name.removeprefix('./')}\0" not in ends and not os.path.lexists(repo.path / name)
    ]
    if not missing:
        return None
    return f"row {row.id} names files that {repo.name} doesn't have, and may be new: {', '.join(missing[:_MOST_NAMED])}"
