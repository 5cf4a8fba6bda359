"""Ending a hold on rows, and saying how it ended."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from workboard.adapters.git import progress
from workboard.adapters.git.changes import push_work
from workboard.adapters.git.clone import Clone
from workboard.board import leases, rows
from workboard.board.probes import probed_seat
from workboard.board.rows import Released
from workboard.core import text
from workboard.core.errors import InvalidError, RefusedError, WorkboardError
from workboard.core.forge import Forge, ItemState, Pull
from workboard.core.leases import Lease, name_rows
from workboard.core.path_patterns import covers
from workboard.core.roster.model import Repo
from workboard.core.rows import FullRow, Proof, State
from workboard.workflows.work import evidence, forges, lease_notes, probes, review_rows, worktrees
from workboard.workflows.work.leases import claimant, remember
from workboard.workflows.work.session import Session

_CATCH_UP_SECONDS = 20


def release(
    session: Session,
    to: State,
    ids: Sequence[int] = (),
    given: Proof = Proof(),
    *,
    fence: int | None = None,
    unit: str | None = None,
    open_pr: bool = False,
) -> Released:
    """Release these rows of the caller's lease, or all of them. `open_pr` first pushes and opens the pull request."""
    lease = leases.own(session.board, claimant(session, ids, fence=fence, unit=unit))
    if len(lease.rows) == 1 and probed_seat(rows.show(session.board, lease.rows[0])):
        to, given = State.CANCELLED, Proof(probes.judge_release(session, lease, to, given).reason)
    elif to == State.IN_REVIEW:
        given = _publish(session, lease, ids or lease.rows, given, open_pr=open_pr)
    released = _release(session, lease, ids or lease.rows, to, given, force=False)
    if released.still_held:
        remember(session, replace(lease, rows=released.still_held))
    else:
        lease_notes.forget(session.settings.home, lease.seat, lease.fence)
    return released


def force_release(
    session: Session, to: State | None, ids: Sequence[int], given: Proof, *, fence: int | None = None
) -> Released:
    """Break anyone's lease on these rows, or with no ids the acting seat's. With `to` None they keep their state."""
    if not text.checked("reason", given.reason or "", text.MAX_NOTE).strip():
        raise InvalidError("needs_reason", "a forced release needs a reason", "Add --reason TEXT.")
    who = claimant(session, fence=fence)
    lease = rows.show(session.board, ids[0]).lease if ids else leases.of_seat(session.board, who)
    if lease is None:
        raise RefusedError(
            "no_lease", f"nobody holds row {ids[0]}", f"To change its state: work-task move {ids[0]} STATE"
        )
    if fence not in (None, lease.fence):
        raise RefusedError("conflict", f"the lease on row {ids[0]} has fence {lease.fence}, not {fence}")
    released = _release(session, lease, ids or lease.rows, to, given, force=True)
    lease_notes.make_due(session.settings.home, lease.seat, lease.fence)  # so that its holder's next hook tells it
    return released


def _release(
    session: Session, lease: Lease, ids: Sequence[int], to: State | None, given: Proof, *, force: bool
) -> Released:
    proofs = {
        row: evidence.proof(session, rows.show(session.board, row), to, given, lease, together=ids) for row in ids if to
    }
    outside = _outside_paths(session, lease)
    # The fence is that of the lease whose work was just checked.
    who = claimant(session, ids, fence=lease.fence)
    released = rows.release(session.board, who, to, proofs, reason=given.reason, force=force)
    if to == State.IN_REVIEW:
        with suppress(RefusedError):  # the change has moved on already; the release stands, and reconcile catches up
            review_rows.after_release(session, lease.repo, ids)
    return released._replace(outside_paths=outside)


def _publish(session: Session, lease: Lease, ids: Sequence[int], given: Proof, *, open_pr: bool) -> Proof:
    """Push and open the pull request if asked. Rework goes to the row's open pull request, asked or not.

    A later holder works on a branch of its own, so no `git push` of its own reaches that pull request.
    """
    repo = session.roster.repo(lease.repo) if lease.repo and lease.worktree else None
    if not open_pr and not (repo and forges.is_hosted(repo)):
        return given
    code = [row for row in (rows.show(session.board, each) for each in ids) if row.kind.changes_code]
    if not (repo and lease.branch and code):
        if open_pr:
            raise InvalidError("usage", "--open-pr needs a row that changes code, taken with a worktree")
        return given

    earlier = _pull_under_rework(session, repo, code, given.pr_url)
    if not open_pr and not (earlier and earlier.branch != lease.branch):
        return given

    head = evidence.own_work(repo, Clone(repo.path).fetch(repo.base), lease)
    if head is None and earlier is None:
        raise RefusedError("no_work", f"{lease.worktree} has no commit of its own to open a pull request for")
    if head:
        push_work(worktrees.of_lease(repo, lease), earlier.branch if earlier else lease.branch)
    forge = forges.forge_of(session, repo)
    pull = earlier or forge.propose(lease.branch, repo.base, code[0].title, _description(code, lease.seat))
    if head:
        _await_head(forge, pull, head)
    return given._replace(pr_url=pull.url)


def _pull_under_rework(session: Session, repo: Repo, code: list[FullRow], named: str | None) -> Pull | None:
    reworked = next((row for row in code if row.pr_url), None)
    if not (reworked and forges.is_hosted(repo)):
        return None
    forge = forges.hosted_forge(session, repo)
    pull = evidence.recorded(forge, repo, reworked)
    if pull is None or pull.state is not ItemState.OPEN or pull.from_fork:
        return None
    return None if named and evidence.number_named(forge, repo, named) != pull.number else pull


def _description(code: list[FullRow], seat: str) -> str:
    """The pull request's text. It has titles only, since a brief may hold what should stay off a public forge."""
    titles = [f"- {row.title}" for row in code[1:]]
    return "\n".join([f"workboard {name_rows(tuple(row.id for row in code))}, by {seat}.", "", *titles]).strip()


def _await_head(forge: Forge, pull: Pull, head: str) -> None:
    """Wait for the forge to learn of a push. If it never does, the check of the evidence says so."""
    deadline = time.monotonic() + _CATCH_UP_SECONDS
    while pull.head != head and (pull := forge.current(pull.ref)).head != head and time.monotonic() < deadline:
        time.sleep(1)


def _outside_paths(session: Session, lease: Lease) -> tuple[str, ...] | None:
    """The files changed in the lease's worktree, committed or not, that none of its rows declared.

    Empty if the rows declare nothing. None if the worktree can't be read, which is no reason to fail a release.
    """
    if lease.worktree is None:
        return ()
    declared = [path for row in lease.rows for path in rows.show(session.board, row).paths]
    if not declared:
        return ()
    try:
        repo = session.roster.repo(lease.repo or "")
        worktree = worktrees.of_lease(repo, lease)
        changed = {*worktree.uncommitted(), *progress.committed_files(worktree, repo.base)}
    except (WorkboardError, OSError):
        return None
    return tuple(sorted(file for file in changed if not covers(declared, file)))
