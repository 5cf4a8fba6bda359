"""The verbs for leases: take, extend, resume and release."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from workboard.adapters.host.processes import is_dead, machine_name
from workboard.board import leases, rows
from workboard.board.leases import Claimant, WorktreeRoots
from workboard.board.rows import Released
from workboard.core import text
from workboard.core.errors import InvalidError, RefusedError, WorkboardError
from workboard.core.leases import DEFAULT_TERM, Lease, name_rows
from workboard.core.roster.model import Repo
from workboard.core.rows import FullRow, Kind, Proof, State
from workboard.workflows.work import lease_notes
from workboard.workflows.work.session import Session


class Taken(NamedTuple):
    """A lease, and `notices`: what the seat should know before it starts, such as where earlier work lies."""

    lease: Lease
    notices: tuple[str, ...] = ()


def take(
    session: Session,
    ids: Sequence[int] = (),
    *,
    repo: str | None = None,
    term: timedelta = DEFAULT_TERM,
    worktree: bool = True,
    unit: str | None = None,
    offline: bool = False,
    skip: Sequence[int] = (),
) -> Taken:
    """Claim these rows, all or none, or with no ids the next free one that is not in `skip`."""
    if len(ids) > text.MAX_LIST:
        raise InvalidError("too_long", f"a lease covers at most {text.MAX_LIST:,} rows")
    who = claimant(session, ids, unit=unit and text.filled("unit's name", unit, text.MAX_LABEL))
    roots = _worktree_roots(session, cloned_only=not (ids or repo)) if worktree else None
    lease, new, skipped = leases.take(session.board, who, term, repo=repo, roots=roots, skip=skip)
    taken = _with_worktree(session, lease, new=new, offline=offline) if worktree and lease.plan else Taken(lease)
    remember(session, taken.lease)
    passed_over = (f"passed over the rows of {name}: this machine has no clone of it" for name in skipped)
    kept = [] if new else lease_notes.kept_notices(session.settings.home, lease.seat, lease.fence) or []
    return taken._replace(notices=tuple(dict.fromkeys((*kept, *taken.notices, *passed_over))))


def require_ids_or_next(ids: Sequence[int], *, next_free: bool) -> None:
    """Refuse a take that has lost its ids, which would otherwise get any row."""
    if bool(ids) == next_free:
        raise InvalidError("usage", "give row ids or --next, one or the other", "See: work-task take --help")


def extend(
    session: Session, *, term: timedelta | None = None, fence: int | None = None, unit: str | None = None
) -> Lease:
    """Make the lease run for `term` from now, or for its own term again."""
    lease = leases.extend(session.board, claimant(session, fence=fence, unit=unit), term)
    remember(session, lease)
    return lease


def resume(session: Session) -> list[Taken]:
    """Take over the seat's leases from a process that has provably died: new fences, the same worktrees."""
    who = claimant(session)
    former = next(
        (held for held in leases.live(session.board, who.seat) if held.instance.token != who.instance.token), None
    )
    if former and not is_dead(former.instance.process):
        raise RefusedError(
            "other_instance",
            f"another process in seat {who.seat} holds {name_rows(former.rows)}, and is not provably dead",
            f"If you know that it is gone: work-task release {former.rows[0]} --force --reason TEXT",
            holder=who.seat,
        )
    resumed = []
    for lease in leases.resume(session.board, who, former.instance if former else None):
        resumed.append(_with_worktree(session, lease, new=False) if lease.plan else Taken(lease))
        remember(session, resumed[-1].lease)
    return resumed


def release(
    session: Session,
    ids: Sequence[int],
    to: State | None,
    given: Proof,
    *,
    open_pr: bool = False,
    fence: int | None = None,
    unit: str | None = None,
    force: bool = False,
) -> Released:
    """End the caller's lease on these rows, or on all of its rows. With `force`, anyone's."""
    from workboard.workflows.work import release as releasing  # it loads git and the forges

    if open_pr and (to != State.IN_REVIEW or given.pr_url or given.head_commit or force):
        raise InvalidError("usage", "--open-pr goes with --to in_review, and not with --pr, --commit or --force")
    if force:
        return releasing.force_release(session, to, ids, given, fence=fence)
    if to is None:
        raise InvalidError("usage", "say how it ended", "Add --to in_review, done, ready, blocked or cancelled.")
    return releasing.release(session, to, ids, given, fence=fence, unit=unit, open_pr=open_pr)


def claimant(
    session: Session, ids: Sequence[int] = (), *, fence: int | None = None, unit: str | None = None
) -> Claimant:
    lease_notes.note_command(session.settings)  # also for a caller that comes by MCP or `workboard.api`
    return Claimant(session.seat.name, session.instance, tuple(ids), fence, unit)


def remember(session: Session, lease: Lease) -> None:
    """Tell this machine's hooks when the lease reaches its half-life."""
    token, left = lease.instance.token, lease.left.total_seconds()
    lease_notes.note(session.settings.home, lease.seat, fence=lease.fence, rows=lease.rows, instance=token, term=left)


def _worktree_roots(session: Session, *, cloned_only: bool) -> WorktreeRoots:
    repos = [repo for repo in session.roster.repos.values() if not cloned_only or repo.path.is_dir()]
    return WorktreeRoots(machine_name(), {repo.name: repo.worktree_root(session.settings.home) for repo in repos})


def _with_worktree(session: Session, lease: Lease, *, new: bool, offline: bool = False) -> Taken:
    from workboard.workflows.work import carry_over, worktrees  # a take without one needs none of git

    who = claimant(session, fence=lease.fence)
    in_use = lease.worktree is not None
    try:
        repo = session.roster.repo(lease.repo or "")
        worktree = worktrees.of_lease(repo, lease)
        taken = [rows.show(session.board, row) for row in lease.rows]
        pushed = [branch for row in taken for branch in worktrees.pushed_branches(row)]
        at = _commit_under_review(session, repo, taken)
        with worktree.clone.lock(worktree.path.name):  # one instance may run the same take twice at once
            left = None if in_use or at else carry_over.find(session, taken, worktree)
            prepared = worktrees.prepare(repo, worktree, pushed, in_use=in_use, offline=offline, at=at, earlier=left)
        notices = prepared.notices
        if new and in_use and not (offline or at):
            notices += worktrees.catch_up(repo, worktree, pushed)
    except BaseException as error:
        if new or not in_use:
            with suppress(WorkboardError):
                leases.abandon(session.board, who, text.inert(str(error)) or type(error).__name__)
        raise
    lease = leases.mark_worktree_ready(session.board, who, prepared.base_commit)
    earlier = {attempt.worktree: attempt for row in taken for attempt in row.attempts}
    notices += [
        f"{attempt.seat} worked on this before, in {path} on {attempt.machine}; its files are untouched"
        for path, attempt in earlier.items()
        if path and path != lease.worktree
    ]
    if len(branches := sorted({row.branch for row in taken if row.branch})) > 1:
        notices.append(f"these rows have work on {', '.join(branches)}. Fetch and merge what your worktree lacks.")
    return Taken(lease, tuple(notices))


def _commit_under_review(session: Session, repo: Repo, taken: Sequence[FullRow]) -> str | None:
    if not any(row.kind is Kind.REVIEW for row in taken):
        return None
    from workboard.workflows.work import review_rows

    return review_rows.commit_to_read(session, repo, taken)
