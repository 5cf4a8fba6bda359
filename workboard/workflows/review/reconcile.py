"""Bringing the board in line with the forge, for changes that were merged, closed or pushed to behind its back."""

from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from workboard.board import reviews
from workboard.board.reviews import Change
from workboard.core.errors import InvalidError, RefusedError, UnavailableError
from workboard.core.forge import ItemState
from workboard.core.rows import State
from workboard.workflows.review.submissions import Submission, finish, look_up, send_back
from workboard.workflows.review.verdicts import count_approvals
from workboard.workflows.work import forges, review_rows
from workboard.workflows.work.session import Session


class Step(StrEnum):
    DONE = "done"
    RETURNED = "returned"
    NEW_HEAD = "new_head"
    UNCHANGED = "unchanged"
    UNKNOWN = "unknown"


class Reconciled(NamedTuple):
    rows: tuple[int, ...]
    outcome: Step
    reason: str


def reconcile(session: Session, repo: str | None = None, *, dry_run: bool = False) -> list[Reconciled]:
    """One change that can't be read is reported as unknown, and does not hold up the others."""
    results = []
    for change in reviews.changes(session.board, (), repo and session.roster.repo(repo).name):
        try:
            results.append(Reconciled(change.rows, *_reconcile(session, change, dry_run=dry_run)))
        except RefusedError as refusal:
            results.append(Reconciled(change.rows, Step.UNCHANGED, refusal.message))
        except (UnavailableError, InvalidError) as error:
            results.append(Reconciled(change.rows, Step.UNKNOWN, error.message))
    if not dry_run:
        reviews.cancel_stale_reviews(session.board, session.actor)
    return results


def _reconcile(session: Session, change: Change, *, dry_run: bool) -> tuple[Step, str]:
    if change.holder:
        return Step.UNCHANGED, f"{change.holder} holds it"
    submission = look_up(session, change)
    step, reason = _judge(session, submission)
    if dry_run:
        return step, reason
    repo, pull = submission.repo, submission.pull
    if step is Step.DONE:
        finish(session, change, repo, pull)
    elif step is Step.RETURNED:
        send_back(session, change, f"Back from review: {reason}")
    else:
        if step is Step.NEW_HEAD:
            reviews.settle(session.board, session.actor, change, State.IN_REVIEW, forges.proof_of(pull))
        if repo.review.review_rows:
            review_rows.request(session, repo, replace(change, head=pull.head), count_approvals(session, submission))
    return step, reason


def _judge(session: Session, submission: Submission) -> tuple[Step, str]:
    pull, base = submission.pull, submission.repo.base
    if pull.state is ItemState.MERGED:
        if pull.base == base:
            return Step.DONE, f"{pull.name} is merged"
        return Step.RETURNED, f"{pull.name} was merged into {pull.base}, not {base}"
    if pull.state is ItemState.CLOSED:
        gone = "closed" if pull.number else "deleted or reset"
        return Step.RETURNED, f"{pull.name} was {gone} without being merged. Its last commit was {pull.head}"
    if pull.head != submission.change.head:
        return Step.NEW_HEAD, f"{pull.name} is now at {pull.head}"
    return Step.UNCHANGED, f"{pull.name} is open"
