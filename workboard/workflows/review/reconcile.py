"""Bringing the board in line with the forge: what merged is done, and what failed or conflicts goes back."""

from enum import StrEnum
from typing import NamedTuple

from workboard.board import reviews
from workboard.board.reviews import Change
from workboard.core.errors import InvalidError, RefusedError, UnavailableError, WorkboardError
from workboard.core.forge import ItemState
from workboard.core.reviews import Decision, MergeEnding, Obstacle, ReturnCause
from workboard.core.rows import State
from workboard.workflows.review.readiness import forge_obstacles, observation
from workboard.workflows.review.submissions import (
    Submission,
    changes_to_settle,
    finish,
    follow_head,
    look_up,
    return_note,
    send_back,
)
from workboard.workflows.review.verdicts import posted_verdicts, unrecorded_verdicts
from workboard.workflows.work import forges, review_rows
from workboard.workflows.work.session import Session


class ReconcileAction(StrEnum):
    DONE = "done"
    RETURNED = "returned"
    BLOCKED = "blocked"
    NEW_HEAD = "new_head"
    UNCHANGED = "unchanged"
    UNKNOWN = "unknown"


class Reconciled(NamedTuple):
    """What was done about one change. `causes` are those for which it was returned or blocked."""

    rows: tuple[int, ...]
    outcome: ReconcileAction
    reason: str
    causes: tuple[ReturnCause, ...] = ()


def reconcile(session: Session, repo: str | None = None, *, dry_run: bool = False) -> list[Reconciled]:
    """Reconcile each change in review. One that can't be read is unknown, and does not hold up the others."""
    changes = changes_to_settle(session, (), repo, dry_run=dry_run)
    results = [_Reconciler(session, change, dry_run=dry_run).run() for change in changes]
    if not dry_run:
        reviews.cancel_stale_reviews(session.board, session.actor)
    return results


class _Reconciler:
    def __init__(self, session: Session, change: Change, *, dry_run: bool) -> None:
        self._session = session
        self._change = change
        self._dry_run = dry_run

    def run(self) -> Reconciled:
        if self._change.holder:
            return self._result(ReconcileAction.UNCHANGED, f"{self._change.holder} holds it")
        submission = None
        try:
            submission = look_up(self._session, self._change)
            return self._settle(submission)
        except RefusedError as refusal:
            if submission is None:  # any later refusal is a race with another writer, which the next run sees
                self._record_unreadable(refusal)
            return self._result(ReconcileAction.UNCHANGED, refusal.message)
        except (UnavailableError, InvalidError) as error:
            self._record_unreadable(error)
            return self._result(ReconcileAction.UNKNOWN, error.message)

    def _settle(self, submission: Submission) -> Reconciled:
        repo, pull = submission.repo, submission.pull
        if pull.state is ItemState.MERGED and pull.base == repo.base:
            if not self._dry_run:
                finish(self._session, submission, pull)
            return self._result(ReconcileAction.DONE, f"{pull.name} is merged")
        if queued := self._follow_queue(submission):
            return queued
        if pull.state is ItemState.OPEN:
            return self._follow_open(submission)
        if pull.state is ItemState.MERGED:
            reason = f"{pull.name} was merged into {pull.base}, not {repo.base}"
        else:
            gone = "closed" if pull.number else "deleted or reset"
            reason = f"{pull.name} was {gone} without being merged. Its last commit was {pull.head}"
        return self._return([ReturnCause.CLOSED], reason, f"Back from review: {reason}")

    def _follow_queue(self, submission: Submission) -> Reconciled | None:
        """Keep the board's mark in step with the merge queue. None if the change is not in it, and goes on as usual."""
        forge, pull, session = submission.forge, submission.pull, self._session
        if not (self._change.merges and pull.number):
            return None
        attempt = self._change.merges[-1]
        if pull.state is ItemState.OPEN and forge.is_queued(pull):
            # The board refuses a "no" by now, but one may have been typed on the forge.
            seen = observation(session, submission, posted_verdicts(session, submission), ())
            against = reviews.judge(session.board, self._change, seen).obstacles
            if against and not self._dry_run:
                forge.dequeue(pull)
                self._end_merge(attempt.id, MergeEnding.DEQUEUED, against[0].message)
                return None
            if not attempt.queued:
                self._end_merge(attempt.id, MergeEnding.QUEUED)
            return self._result(ReconcileAction.UNCHANGED, f"{pull.name} is in the merge queue")
        if not attempt.queued:
            return None
        if (now := forge.current(pull.ref)).state is not pull.state:  # it left the queue by merging, between two reads
            return self._settle(Submission(self._change, submission.repo, forge, now))
        reason = f"{pull.name} left the merge queue without being merged"
        self._end_merge(attempt.id, MergeEnding.DEQUEUED, reason)
        if pull.state is not ItemState.OPEN or pull.head != attempt.head:
            return None
        note = return_note(session, submission, f"Back from review: {reason}.")
        return self._return([ReturnCause.DEQUEUED, *submission.feedback.causes], reason, note)

    def _follow_open(self, submission: Submission) -> Reconciled:
        """Record the head, the new verdicts and the state of the forge; then return the change, or ask for reviews."""
        session, repo, pull = self._session, submission.repo, submission.pull
        moved = pull.head != self._change.head
        if not self._dry_run:
            submission = follow_head(session, submission)
            self._change = submission.change

        posted = posted_verdicts(session, submission)
        seen = observation(session, submission, posted, _against(submission))
        if self._dry_run:
            judged = reviews.judge(session.board, self._change, seen)
        else:
            judged = reviews.observe(session.board, session.actor, self._change, seen)

        found = submission.feedback
        heading = f"Back from review at {pull.head[:12]}: {found.summary(repo.base)}."
        for comment, verdict in unrecorded_verdicts(session, submission, posted):
            if not self._dry_run:
                reviews.record_verdict(session.board, None, self._change, verdict, comment)
            if verdict.decision is Decision.CHANGES:
                if found.causes and not self._dry_run:  # the verdict has returned it, and must not hide the rest
                    note = return_note(session, submission, heading)
                    reviews.add_note(session.board, session.actor, self._change, note)
                reason = f"{verdict.reviewer} asked for changes: {comment.url}"
                return self._result(ReconcileAction.RETURNED, reason, ReturnCause.CHANGES_REQUESTED)
        if found.causes and not judged.held_back:
            note = return_note(session, submission, heading)
            return self._return(found.causes, found.summary(repo.base), note)

        if repo.review.review_rows and not self._dry_run:
            review_rows.request(session, repo, self._change)
        if moved:
            return self._result(ReconcileAction.NEW_HEAD, f"{pull.name} is now at {pull.head}")
        return self._result(ReconcileAction.UNCHANGED, f"{pull.name} is open")

    def _return(self, causes: list[ReturnCause], reason: str, note: str) -> Reconciled:
        state = State.READY if self._dry_run else send_back(self._session, self._change, causes, note)
        return self._result(
            ReconcileAction.RETURNED if state is State.READY else ReconcileAction.BLOCKED, reason, *causes
        )

    def _end_merge(self, attempt: int, ending: MergeEnding, detail: str | None = None) -> None:
        if not self._dry_run:
            reviews.end_merge(self._session.board, self._session.actor, self._change, attempt, ending, detail)

    def _record_unreadable(self, error: WorkboardError) -> None:
        if not self._dry_run:
            reviews.record_unreadable(self._session.board, self._session.actor, self._change, error.message)

    def _result(self, outcome: ReconcileAction, reason: str, *causes: ReturnCause) -> Reconciled:
        return Reconciled(self._change.rows, outcome, reason, causes)


def _against(submission: Submission) -> tuple[Obstacle, ...]:
    try:
        forges.require_base(submission.repo, submission.pull)
    except RefusedError as refusal:
        return (Obstacle(refusal.code, refusal.message),)
    return forge_obstacles(submission)
