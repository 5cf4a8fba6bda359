"""Giving a verdict, and reading back those that count."""

import re
from dataclasses import replace
from typing import NamedTuple

from workboard.board import reviews
from workboard.board.reviews import Change
from workboard.core import text
from workboard.core.errors import InvalidError, RefusedError
from workboard.core.forge import Comment, ForgeDeniedError, ItemState
from workboard.core.reviews import (
    FULL_COMMIT,
    MAX_REMARKS,
    ApprovalCount,
    Decision,
    Subject,
    Verdict,
    is_mistyped,
    parse_verdict,
    tally,
)
from workboard.workflows.review.submissions import Submission, look_up, require_in_review
from workboard.workflows.work import forges
from workboard.workflows.work.session import Session


class Reviewed(NamedTuple):
    """`review_row` is the review row that the verdict completed, if any."""

    rows: tuple[int, ...]
    verdict: Decision
    commit: str
    url: str | None
    review_row: int | None


class Posted(NamedTuple):
    comment: Comment
    verdict: Verdict


def review(session: Session, row: int, decision: Decision, commit: str, remarks: str = "") -> Reviewed:
    """Post the verdict on the pull request, then record it. A request for changes returns the row."""
    if not re.fullmatch(FULL_COMMIT, commit.lower()):
        hint = "Give all 40 characters of the commit that you read: git rev-parse HEAD"
        raise InvalidError("bad_commit", f"{commit[:80]!r} is not a full commit id", hint)
    verdict = Verdict(
        session.seat.name, decision, commit.lower(), text.checked("comment", remarks, MAX_REMARKS).strip()
    )
    (change,) = reviews.changes(session.board, [row])
    require_in_review(change)
    if verdict.reviewer in change.authors:
        raise RefusedError("own_work", f"{verdict.reviewer} is an author of {change.name}", "Leave it to another seat.")
    posted = _post(session, change, verdict) if change.head else None
    review_row = reviews.record_verdict(session.board, session.instance.token, change, verdict, posted)
    return Reviewed(change.rows, decision, verdict.commit, posted.url if posted else None, review_row)


def count_approvals(session: Session, submission: Submission) -> ApprovalCount:
    """With a forge the verdicts are its comments, so that a person can write one there; without, the board's."""
    change, pull, policy = submission.change, submission.pull, submission.repo.review
    verdicts, uncounted = [each.verdict for each in change.verdicts], list[str]()
    if pull.number:
        posted, uncounted = _posted_verdicts(session, submission, pull.number)
        by_id = {comment.id: verdict for comment, verdict in posted}
        # Deleting or editing a request for changes must not bring back the approvals that it withdrew.
        by_id |= {key: each for each, key in change.verdicts if key and each.decision is Decision.CHANGES}
        verdicts = [by_id[key] for key in sorted(by_id)]
    paths = submission.paths if policy.human_paths else ()
    subject = Subject(pull.head, change.authors, paths, change.labels + pull.labels)
    count = tally(verdicts, subject, policy, session.roster.seats)
    return replace(count, ignored=(*count.ignored, *uncounted))


def unrecorded_verdicts(session: Session, submission: Submission) -> list[Posted]:
    """Each reviewer's last word on the head, if it is on the forge alone: typed there, or cut off by a crash."""
    change, pull = submission.change, submission.pull
    if not pull.number:
        return []
    last = {
        posted.verdict.reviewer: posted
        for posted in _posted_verdicts(session, submission, pull.number)[0]
        if posted.verdict.commit == pull.head
    }
    known = {each.comment_id for each in change.verdicts}
    reviewers = (session.roster.seats.keys() & last.keys()) - set(change.authors)
    return sorted(
        (last[name] for name in reviewers if last[name].comment.id not in known), key=lambda each: each.comment.id
    )


def _posted_verdicts(session: Session, submission: Submission, number: int) -> tuple[list[Posted], list[str]]:
    """The verdicts of trusted accounts, oldest first, and a word on each of the others."""
    forge = forges.hosted_forge(session, submission.repo)
    comments = forge.comments(number)
    posted = [Posted(each, said) for each in comments if (said := parse_verdict(each.body))]
    try:
        accounts = submission.repo.review.trusted_accounts or ([forge.account()] if posted else [])
    except ForgeDeniedError as denied:
        denied.hint = "If the token is an app's, or may not read its user, set trusted_accounts in the roster."
        raise
    trusted = {account.casefold() for account in accounts}
    strangers = {each.comment.author for each in posted if each.comment.author.casefold() not in trusted}
    words = [f"a verdict was posted by {author}, who is not a trusted account" for author in sorted(strangers)]
    form = "workboard review: approve|changes FULL_COMMIT_ID by SEAT"
    words += [f"the first line of {each.url} is not `{form}`" for each in comments if is_mistyped(each.body)]
    return [each for each in posted if each.comment.author not in strangers], words


def _post(session: Session, change: Change, verdict: Verdict) -> Comment | None:
    submission = look_up(session, change)
    pull = submission.pull
    if pull.state is not ItemState.OPEN:
        raise RefusedError("not_open", f"{pull.name} is {pull.state}", "To update the board: workboard reconcile")
    if pull.head != verdict.commit:
        message = f"the head of {pull.name} is {pull.head}, not {verdict.commit[:12]}"
        raise RefusedError("not_head", message, "Fetch that commit, and give your verdict once you have read it.")
    if pull.number is None:
        return None
    return forges.hosted_forge(session, submission.repo).comment(pull.number, verdict.comment)
