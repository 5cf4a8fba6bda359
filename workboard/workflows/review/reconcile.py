"""Bringing the board in line with the forge, for changes that were merged, closed or pushed to behind its back."""

from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from workboard.board import reviews
from workboard.board.reviews import Change
from workboard.core.errors import InvalidError, RefusedError, UnavailableError
from workboard.core.forge import ItemState
from workboard.core.reviews import Decision
from workboard.core.rows import State
from workboard.workflows.review.submissions import Submission, finish, look_up, send_back
from workboard.workflows.review.verdicts import count_approvals, unrecorded_verdicts
from workboard.workflows.work import forges, review_rows
from workboard.workflows.work.session import Session


class ReconcileAction(StrEnum):
    DONE = "done"
    RETURNED = "returned"
    NEW_HEAD = "new_head"
    UNCHANGED = "unchanged"
    UNKNOWN = "unknown"


class Reconciled(NamedTuple):
    rows: tuple[int, ...]
    outcome: ReconcileAction
    reason: str


def reconcile(session: Session, repo: str | None = None, *, dry_run: bool = False) -> list[Reconciled]:
    """One change that can't be read is reported as unknown, and does not hold up the others."""
    results = []
    for change in reviews.changes(session.board, (), repo and session.roster.repo(repo).name):
        try:
            results.append(Reconciled(change.rows, *_reconcile(session, change, dry_run=dry_run)))
        except RefusedError as refusal:
            results.append(Reconciled(change.rows, ReconcileAction.UNCHANGED, refusal.message))
        except (UnavailableError, InvalidError) as error:
            results.append(Reconciled(change.rows, ReconcileAction.UNKNOWN, error.message))
    if not dry_run:
        reviews.cancel_stale_reviews(session.board, session.actor)
    return results


def _reconcile(session: Session, change: Change, *, dry_run: bool) -> tuple[ReconcileAction, str]:
    if change.holder:
        return ReconcileAction.UNCHANGED, f"{change.holder} holds it"
    submission = look_up(session, change)
    repo, pull = submission.repo, submission.pull
    if pull.state is ItemState.OPEN:
        return _follow(session, submission, dry_run=dry_run)
    if pull.state is ItemState.MERGED and pull.base == repo.base:
        if not dry_run:
            finish(session, change, repo, pull)
        return ReconcileAction.DONE, f"{pull.name} is merged"
    if pull.state is ItemState.MERGED:
        reason = f"{pull.name} was merged into {pull.base}, not {repo.base}"
    else:
        gone = "closed" if pull.number else "deleted or reset"
        reason = f"{pull.name} was {gone} without being merged. Its last commit was {pull.head}"
    if not dry_run:
        send_back(session, change, f"Back from review: {reason}")
    return ReconcileAction.RETURNED, reason


def _follow(session: Session, submission: Submission, *, dry_run: bool) -> tuple[ReconcileAction, str]:
    """An open pull request: note its head and its new verdicts, and see that someone is asked to read it."""
    repo, pull, change = submission.repo, submission.pull, submission.change
    moved = pull.head != change.head
    if moved and not dry_run:
        reviews.settle(session.board, session.actor, change, State.IN_REVIEW, forges.proof_of(pull))
        change = replace(change, head=pull.head)
    for comment, verdict in unrecorded_verdicts(session, submission):
        if not dry_run:
            reviews.record_verdict(session.board, None, change, verdict, comment)
        if verdict.decision is Decision.CHANGES:
            return ReconcileAction.RETURNED, f"{verdict.reviewer} asked for changes: {comment.url}"
    if repo.review.review_rows and not dry_run:
        review_rows.request(session, repo, change, count_approvals(session, submission))
    return (
        (ReconcileAction.NEW_HEAD, f"{pull.name} is now at {pull.head}")
        if moved
        else (ReconcileAction.UNCHANGED, f"{pull.name} is open")
    )
