"""Everything that stands between a change and its merge."""

from collections.abc import Iterator
from dataclasses import dataclass

from workboard.adapters.git.merging import join
from workboard.board import reviews
from workboard.board.reviews import Change
from workboard.core.checks import judge_checks
from workboard.core.errors import RefusedError
from workboard.core.forge import ItemState
from workboard.core.reviews import Obstacle
from workboard.core.text import some
from workboard.workflows.review.submissions import Submission, look_up
from workboard.workflows.review.verdicts import count_approvals
from workboard.workflows.work import forges
from workboard.workflows.work.session import Session


@dataclass(frozen=True)
class Readiness:
    """`submission` is None only if an obstacle kept the pull request from being read."""

    change: Change
    submission: Submission | None
    obstacles: tuple[Obstacle, ...] = ()
    approvers: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()

    @property
    def cleared(self) -> Submission | None:
        return None if self.obstacles else self.submission


def assess(session: Session, change: Change, *, conflicts: bool = True) -> Readiness:
    """Read the forge afresh. What can't be read raises, since unknown is not green."""
    try:
        submission = look_up(session, change)
        forges.require_base(submission.repo, submission.pull)
    except RefusedError as refusal:
        return Readiness(change, None, (Obstacle(refusal.code, refusal.message),))
    pull = submission.pull
    found = [Obstacle("held", f"{change.holder} holds it")] if change.holder else []
    if pull.state is ItemState.CLOSED:
        found.append(Obstacle("not_open", f"{pull.name} is {'closed' if pull.number else 'gone'}"))
    if pull.state is not ItemState.OPEN:  # a merged one has nothing left to wait for but the board's word
        return Readiness(change, submission, tuple(found))

    if pull.draft:
        found.append(Obstacle("draft", f"{pull.name} is a draft"))
    count = count_approvals(session, submission)
    found += [*count.obstacles, *_unmet_checks(submission)]
    if conflicts and not trial_join(submission, submission.base):
        found.append(Obstacle("conflict", f"it conflicts with {pull.base}"))
    return Readiness(change, submission, tuple(found), count.approvers, count.ignored)


def reassess(session: Session, earlier: Submission, *, conflicts: bool = True) -> Readiness:
    """The same change again, after time has passed. A head that has moved is not followed."""
    (change,) = reviews.changes(session.board, earlier.change.rows[:1])
    now = assess(session, change, conflicts=conflicts)
    if now.submission and now.submission.pull.head != earlier.pull.head:
        moved = Obstacle("head_moved", f"its head moved on from {earlier.pull.head[:12]}, the commit that was checked")
        return Readiness(change, now.submission, (moved,))
    return now


def trial_join(submission: Submission, onto: str) -> str | None:
    repo, pull = submission.repo, submission.pull
    return join(repo.path, onto, forges.fetch_head(repo, pull.ref), repo.review.merge_method, pull.title)


def _unmet_checks(submission: Submission) -> Iterator[Obstacle]:
    standing = judge_checks(submission.forge.checks(submission.pull.head), submission.repo.review.required_checks)
    for code, names, words in (
        ("checks_failed", standing.failed, "checks failed"),
        ("checks_pending", standing.pending, "checks are still running"),
        ("checks_absent", standing.absent, "required checks have not reported"),
    ):
        if names:
            yield Obstacle(code, f"{words}: {some(names)}")
