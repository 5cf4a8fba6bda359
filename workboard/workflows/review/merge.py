"""Merging: judge the change, mark it as merging on the board, merge exactly that commit, and close its rows."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from enum import StrEnum
from typing import Self

from workboard.board import reviews
from workboard.core.errors import RefusedError, UnavailableError, UnconfirmedError
from workboard.core.forge import ForgeDeniedError, ItemState, Pull, RateLimitedError
from workboard.core.reviews import MergeEnding, Observation, Obstacle
from workboard.core.rows import State
from workboard.workflows.review.readiness import Readiness, assess, reassess, trial_join
from workboard.workflows.review.submissions import Submission, changes_to_settle, finish, follow_head, require_in_review
from workboard.workflows.work.session import Session

CONFIRM_PAUSES = (0.5, 1, 2, 4, 8)
# Longer than a push may take, so that no merge lands after its mark has expired and a "no" has been accepted.
MARK_TERM = timedelta(minutes=12)


class MergeOutcome(StrEnum):
    MERGED = "merged"
    QUEUED = "queued"
    READY = "ready"
    WAITING = "waiting"
    RETURNED = "returned"
    BLOCKED = "blocked"

    @property
    def changed_something(self) -> bool:
        return self not in (MergeOutcome.READY, MergeOutcome.WAITING)


@dataclass(frozen=True)
class MergeResult:
    """What became of one change. `commit` is the head that was judged."""

    rows: tuple[int, ...]
    outcome: MergeOutcome
    commit: str | None
    approvers: tuple[str, ...] = ()
    obstacles: tuple[Obstacle, ...] = ()
    ignored: tuple[str, ...] = ()
    merge_commit: str | None = None

    @classmethod
    def of(cls, readiness: Readiness) -> Self:
        commit = readiness.submission.pull.head if readiness.submission else readiness.change.head
        outcome = MergeOutcome.WAITING if readiness.obstacles else MergeOutcome.READY
        return cls(readiness.change.rows, outcome, commit, readiness.approvers, readiness.obstacles, readiness.ignored)

    def stopped(self, code: str, message: str, outcome: MergeOutcome = MergeOutcome.WAITING) -> Self:
        return replace(self, outcome=outcome, obstacles=(Obstacle(code, message),))


def merge(session: Session, ids: Sequence[int], *, dry_run: bool = False) -> Iterator[MergeResult]:
    """Merge these rows' changes in the order given. None is merged unless all of them are ready to begin with."""
    named = {change.rows: change for row in ids for change in changes_to_settle(session, [row], None, dry_run=dry_run)}
    judged = list(_joined_in_turn([assess(session, change, dry_run=dry_run) for change in named.values()]))
    if dry_run or not all(readiness.cleared for readiness in judged):
        yield from map(MergeResult.of, judged)
        return
    for place, readiness in enumerate(judged):
        assert readiness.cleared
        yield (result := land(session, reassess(session, readiness.cleared) if place else readiness))
        if not result.outcome.changed_something:  # the later ones may need it
            why = f"it comes after {readiness.change.name}, which was stopped"
            yield from (MergeResult.of(later).stopped("not_tried", why) for later in judged[place + 1 :])
            return


def merge_at(session: Session, row: int, head: str) -> MergeResult:
    """Merge one row's change, unless its head has moved from the commit that the caller was shown."""
    (change,) = changes_to_settle(session, [row], None, dry_run=False)
    return land(session, assess(session, change).only_at(head))


def _joined_in_turn(judged: Sequence[Readiness]) -> Iterator[Readiness]:
    """Find the changes that fit the base but conflict with an earlier one, before any is merged."""
    tips: dict[str, str] = {}
    for readiness in judged:
        submission = readiness.cleared
        if not submission or submission.pull.state is not ItemState.OPEN or len(judged) == 1:
            yield readiness
        elif tip := trial_join(submission, tips.get(submission.repo.name, submission.base)):
            tips[submission.repo.name] = tip
            yield readiness
        else:
            yield replace(readiness, obstacles=(Obstacle("conflict", "it conflicts with a change named before it"),))


def land(session: Session, readiness: Readiness) -> MergeResult:
    """Merge a change that has just been judged, and close its rows. The board judges it once more, as it marks it."""
    result, submission = MergeResult.of(readiness), readiness.cleared
    if submission is None:
        return result
    merged: Pull | None = submission.pull
    if readiness.seen:
        try:
            merged = _Merge(session, follow_head(session, submission), readiness.seen).run()
        except RefusedError as refusal:
            return result.stopped(refusal.code, refusal.message)
    if merged is None:
        message = f"{submission.pull.name} is in the merge queue; reconcile closes its rows once it has merged"
        return result.stopped("queued", message, MergeOutcome.QUEUED)
    _close_rows(session, submission, merged)
    return replace(result, outcome=MergeOutcome.MERGED, merge_commit=merged.merge_commit)


class _LandedAlreadyError(Exception):
    """Another try at the same merge got there first, with this commit."""


class _Merge:
    """One try to merge a change, under the board's mark."""

    def __init__(self, session: Session, submission: Submission, seen: Observation) -> None:
        self._session = session
        self._submission = submission
        self._seen = seen
        self._attempt: int | None = None
        self._commit: str | None = None

    def run(self) -> Pull | None:
        """The merged pull request, or None if it waits in a merge queue."""
        forge, pull, policy = self._submission.forge, self._submission.pull, self._submission.repo.review
        if pull.number:
            self._mark(None)  # a hosted forge makes the commit itself
        try:
            commit = forge.merge(pull, policy.merge_method, bypass=policy.bypass_protection, record=self._mark)
        except _LandedAlreadyError as landed:
            commit = str(landed)
        except UnconfirmedError as error:
            return self._confirm(error.message)
        except (RefusedError, ForgeDeniedError, RateLimitedError) as error:
            self._end(MergeEnding.REFUSED, error.message)
            raise
        if commit is None:
            self._end(MergeEnding.QUEUED)
            return None
        return replace(pull, state=ItemState.MERGED, merge_commit=commit)

    def _mark(self, commit: str | None) -> None:
        clone = self._submission.clone
        if earlier := self._start(commit):
            # If one of these lands later than this look, the remote refuses our push, and we come here again.
            base = clone.fetch(self._submission.repo.base)
            if landed := next((each for each in earlier if clone.contains(base, each)), None):
                raise _LandedAlreadyError(landed)
            self._start(commit)  # the fetch may have used up the mark's term

    def _start(self, commit: str | None) -> tuple[str, ...]:
        """Set or renew the mark, and return the commits of other tries."""
        started = reviews.start_merge(
            self._session.board,
            self._session.actor,
            self._submission.change,
            self._seen,
            MARK_TERM,
            commit=commit,
            replaces=self._attempt,
        )
        self._attempt, self._commit = started.id, commit
        return started.earlier

    def _end(self, ending: MergeEnding, detail: str | None = None) -> None:
        reviews.end_merge(
            self._session.board, self._session.actor, self._submission.change, self._attempt, ending, detail
        )

    def _confirm(self, doubt: str) -> Pull:
        """Look whether a merge with no clear answer has happened. If it can't be seen, the mark stays."""
        forge, pull = self._submission.forge, self._submission.pull
        for pause in (0, *CONFIRM_PAUSES):
            time.sleep(pause)
            try:
                now = forge.current(replace(pull.ref, merge_commit=self._commit))
            except UnavailableError as error:
                doubt = error.message
                continue
            if now.state is ItemState.MERGED:
                return now
            if now.head != pull.head:
                doubt = f"it got the new head {now.head[:12]} just then, which is not merged"
                break
        hint = "Its rows stay in review. To look again: workboard reconcile"
        raise UnconfirmedError("merge_unconfirmed", f"{pull.name} may or may not be merged: {doubt}", hint)


def _close_rows(session: Session, submission: Submission, merged: Pull) -> None:
    try:
        # Read again, since the board may have got the head, or another merger closed the rows, meanwhile.
        (change,) = reviews.changes(session.board, [submission.change.row])
        if change.state is not State.DONE:
            require_in_review(change)
            finish(session, replace(submission, change=change), merged)
    except (RefusedError, UnavailableError) as error:
        message = f"{merged.name} is merged, but {submission.change.name} could not be closed: {error.message}"
        hint = f"Run: work-task move {submission.change.row} done"
        raise UnconfirmedError("merged_not_closed", message, hint) from None
