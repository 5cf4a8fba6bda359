"""The verbs that `work-task` and the MCP server share: options as a seat gives them in, the answer's fields out.

Each imports its own workflow, so that a command loads none of the others'.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from workboard.board import rows as board_rows
from workboard.board.rows import Filter, Released
from workboard.core.errors import InvalidError
from workboard.core.leases import Lease
from workboard.core.rows import Draft, FullRow, Kind, Listing, Note, Proof, Row, State
from workboard.core.text import MAX_SEARCH, checked
from workboard.core.units import parse_duration
from workboard.workflows.work.next_step import next_step
from workboard.workflows.work.session import Session

if TYPE_CHECKING:
    from workboard.workflows.work.leases import Taken

TERM = "2h"
LIMIT = 50


class Shown(NamedTuple):
    row: FullRow
    next: str | None


class Added(NamedTuple):
    row: Row


class Extended(NamedTuple):
    lease: Lease


class Noted(NamedTuple):
    note: Note


def ls(
    session: Session,
    words: str,
    *,
    states: Sequence[State],
    repo: str | None,
    kind: Kind | None,
    labels: Sequence[str],
    free: bool,
    mine: bool,
    finished: bool,
    limit: int,
) -> Listing:
    wanted = Filter(
        words=checked("search", words, MAX_SEARCH).strip() or None,
        states=states or (tuple(State) if finished else board_rows.UNFINISHED),
        repo=repo,
        kind=kind,
        labels=labels,
        free=free,
        holder=session.seat.name if mine else None,
        limit=limit or None,
    )
    return board_rows.ls(session.board, wanted)


def show(session: Session, row: int) -> Shown:
    found = board_rows.show(session.board, row)
    return Shown(found, next_step(found))


def add(session: Session, draft: Draft, *, ready: bool, waiver: str | None, allow_duplicate: bool) -> Added:
    from workboard.workflows.work import rows

    return Added(rows.add(session, draft, ready=ready, waiver=waiver, allow_duplicate=allow_duplicate))


def take(
    session: Session,
    ids: Sequence[int],
    *,
    next_free: bool,
    repo: str | None,
    term: str,
    no_worktree: bool,
    offline: bool,
    unit: str | None,
) -> "Taken":
    from workboard.workflows.work import leases

    if bool(ids) == next_free:
        raise InvalidError("usage", "give row ids or --next, one or the other", "See: work-task take --help")
    return leases.take(
        session, ids, repo=repo, term=parse_duration(term), worktree=not no_worktree, unit=unit, offline=offline
    )


def extend(session: Session, *, term: str, fence: int | None, unit: str | None) -> Extended:
    from workboard.workflows.work import leases

    return Extended(leases.extend(session, term=parse_duration(term), fence=fence, unit=unit))


def release(
    session: Session,
    ids: Sequence[int],
    to: State | None,
    given: Proof,
    *,
    open_pr: bool,
    fence: int | None,
    unit: str | None,
    force: bool,
) -> Released:
    from workboard.workflows.work import release as workflow

    if open_pr and (to != State.IN_REVIEW or given.pr_url or given.head_commit or force):
        raise InvalidError("usage", "--open-pr goes with --to in_review, and not with --pr, --commit or --force")
    if force:
        return workflow.force_release(session, to, ids, given, fence=fence)
    if to is None:
        raise InvalidError("usage", "say how it ended", "Add --to in_review, done, ready, blocked or cancelled.")
    return workflow.release(session, to, ids, given, fence=fence, unit=unit, open_pr=open_pr)


def note(session: Session, row: int, text: str) -> Noted:
    from workboard.workflows.work import rows

    return Noted(rows.note(session, row, text))
