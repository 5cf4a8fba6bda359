"""Releasing a probe, the row that `doctor --live` sends to a seat.

The agent treats it as any code row. Its release tries the push for nothing, in the agent's own sandbox and with its
credentials, and closes the row with the result as its reason.
"""

from enum import StrEnum
from typing import NamedTuple, Self

from workboard.adapters.git.changes import push_work
from workboard.core.errors import RefusedError, WorkboardError
from workboard.core.leases import Lease
from workboard.core.rows import Proof, State
from workboard.core.text import MAX_NOTE, masked, one_line
from workboard.workflows.work import evidence, forges, worktrees
from workboard.workflows.work.session import Session

_PASSED = "the live check passed"
_FAILED = "the live check failed at "


class ProbeStep(StrEnum):
    DELIVERY = "delivery"
    HOOKS = "hooks"
    TAKE = "take"
    COMMIT = "commit"
    PUSH = "push"
    RELEASE = "release"


class ProbeResult(NamedTuple):
    """The step at which a probe failed, if any, and why."""

    step: ProbeStep | None = None
    why: str = ""

    @property
    def reason(self) -> str:
        return masked(one_line(f"{_FAILED}{self.step}: {self.why}"))[:MAX_NOTE] if self.step else _PASSED

    @classmethod
    def of(cls, reason: str) -> Self:
        """Read a closed probe's reason. Any other words are those of someone who cancelled it."""
        step, _, why = reason.removeprefix(_FAILED).partition(": ")
        if reason.startswith(_FAILED) and step in tuple(ProbeStep):
            return cls(ProbeStep(step), why)
        return cls() if reason == _PASSED else cls(ProbeStep.RELEASE, f"the row was cancelled: {reason}")


def judge_release(session: Session, lease: Lease, to: State, given: Proof) -> ProbeResult:
    """Try what the release of a code row needs, and publish nothing."""
    gave_up = to not in (State.IN_REVIEW, State.DONE)
    words = f"the agent released it to {to}" + f": {given.reason}" * bool(given.reason)
    if lease.repo:
        repo = session.roster.repo(lease.repo)
        try:
            head = evidence.own_work(repo, lease.base_commit or repo.base, lease)
        except RefusedError as uncommitted:
            if not gave_up:
                raise  # as for any row, and the agent can still commit
            return ProbeResult(ProbeStep.COMMIT, f"{uncommitted.message}; {words}")
        if not (head and lease.branch):
            return ProbeResult(ProbeStep.COMMIT, f"its worktree has no commit of its own; {words}")
        try:
            push_work(worktrees.of_lease(repo, lease), lease.branch, dry_run=True)
            if forges.is_hosted(repo):
                forges.hosted_forge(session, repo).latest_pull(lease.branch)
        except WorkboardError as error:
            return ProbeResult(ProbeStep.PUSH, error.with_hint)
    return ProbeResult(ProbeStep.RELEASE, words) if gave_up else ProbeResult()
