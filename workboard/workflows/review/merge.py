"""Merging, when asked: judge the change, pass its commit as the guard, and believe only what the forge then shows."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from workboard.board import reviews
from workboard.core.errors import RefusedError, UnavailableError, UnconfirmedError
from workboard.core.forge import ItemState, Pull
from workboard.core.reviews import Obstacle
from workboard.core.rows import State
from workboard.workflows.review.readiness import Readiness, assess, reassess, trial_join
from workboard.workflows.review.submissions import Submission, finish
from workboard.workflows.work.session import Session

CONFIRM_PAUSES = (0.5, 1, 2, 4, 8)


class MergeOutcome(StrEnum):
    MERGED = "merged"
    READY = "ready"
    WAITING = "waiting"
    RETURNED = "returned"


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
        fate = MergeOutcome.WAITING if readiness.obstacles else MergeOutcome.READY
        return cls(readiness.change.rows, fate, commit, readiness.approvers, readiness.obstacles, readiness.ignored)

    def stopped(self, code: str, message: str, fate: MergeOutcome = MergeOutcome.WAITING) -> Self:
        return replace(self, outcome=fate, obstacles=(Obstacle(code, message),))


def merge(session: Session, ids: Sequence[int], *, dry_run: bool = False) -> Iterator[MergeResult]:
    """Merge these rows' changes in the order given. None is merged unless all of them are ready to begin with."""
    named = {change.rows: change for row in ids for change in reviews.changes(session.board, [row])}
    judged = list(_joined_in_turn([assess(session, change) for change in named.values()]))
    if dry_run or not all(readiness.cleared for readiness in judged):
        yield from map(MergeResult.of, judged)
        return
    for place, readiness in enumerate(judged):
        assert readiness.cleared
        yield (outcome := land(session, reassess(session, readiness.cleared) if place else readiness))
        if outcome.obstacles:  # the later ones may need it
            why = f"it comes after {readiness.change.name}, which was stopped"
            yield from (MergeResult.of(later).stopped("not_tried", why) for later in judged[place + 1 :])
            return


def _joined_in_turn(judged: Sequence[Readiness]) -> Iterator[Readiness]:
    """Changes that each fit the base may still conflict with one another, which is best known before any is merged."""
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
    """Merge a change that has just been judged, and close its rows."""
    outcome, submission = MergeResult.of(readiness), readiness.cleared
    if submission is None:
        return outcome
    try:
        merged = submission.pull if submission.pull.state is ItemState.MERGED else _merge_and_confirm(submission)
    except RefusedError as refusal:
        return outcome.stopped(refusal.code, refusal.message)
    _close_rows(session, submission, merged)
    return replace(outcome, outcome=MergeOutcome.MERGED, merge_commit=merged.merge_commit)


def _merge_and_confirm(submission: Submission) -> Pull:
    forge, pull = submission.forge, submission.pull
    doubt = "the forge took the request but does not show it merged"
    try:
        forge.merge(pull, submission.repo.review.merge_method)
    except UnconfirmedError as error:
        doubt = error.message
    for pause in (0, *CONFIRM_PAUSES):
        time.sleep(pause)
        try:
            now = forge.current(pull.ref)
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
        # Read again, since a review or a reconcile may have noted the head while the merge ran.
        (change,) = reviews.changes(session.board, submission.change.rows[:1])
        if change.state is not State.DONE:
            finish(session, change, submission.repo, merged)
    except (RefusedError, UnavailableError) as error:
        message = f"{merged.name} is merged, but {submission.change.name} could not be closed: {error.message}"
        raise UnconfirmedError(
            "merged_not_closed", message, f"Run: work-task move {submission.change.rows[0]} done"
        ) from None
