"""Getting a lease's work into its pull request, on its way to review."""

import time
from collections.abc import Sequence

from workboard.adapters.git.changes import push_work
from workboard.adapters.git.clone import Clone
from workboard.board import rows
from workboard.core.errors import InvalidError, RefusedError
from workboard.core.forge import Forge, ItemState, Pull
from workboard.core.leases import Lease, name_rows
from workboard.core.roster.model import Repo
from workboard.core.rows import FullRow, Proof
from workboard.workflows.work import evidence, forges, pulls, worktrees
from workboard.workflows.work.session import Session

_CATCH_UP_SECONDS = 20


def publish(session: Session, lease: Lease, ids: Sequence[int], given: Proof, *, open_pr: bool) -> Proof:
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
    pull = pulls.recorded(forge, repo, reworked)
    if pull is None or pull.state is not ItemState.OPEN or pull.from_fork:
        return None
    return None if named and pulls.number_named(forge, repo, named) != pull.number else pull


def _description(code: list[FullRow], seat: str) -> str:
    """Titles only: a brief may hold things that should stay off a public forge."""
    titles = [f"- {row.title}" for row in code[1:]]
    return "\n".join([f"workboard {name_rows(tuple(row.id for row in code))}, by {seat}.", "", *titles]).strip()


def _await_head(forge: Forge, pull: Pull, head: str) -> None:
    """A forge learns of a push a moment after it ends. If it never does, the check of the evidence says so."""
    deadline = time.monotonic() + _CATCH_UP_SECONDS
    while pull.head != head and (pull := forge.current(pull.ref)).head != head and time.monotonic() < deadline:
        time.sleep(1)
