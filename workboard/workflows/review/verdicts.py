"""Giving a verdict, and reading back those that count."""

import re
from typing import NamedTuple

from workboard.board import reviews
from workboard.board.reviews import Change
from workboard.core import text
from workboard.core.approvals import Subject, Tally, tally
from workboard.core.errors import InvalidError, RefusedError
from workboard.core.forge import Comment, ItemState
from workboard.core.verdicts import FULL_COMMIT, Decision, Verdict, parse_verdict
from workboard.workflows.review.submissions import Submission, look_up, require_in_review
from workboard.workflows.work import forges
from workboard.workflows.work.session import Session

MAX_REMARKS = 60_000  # GitHub takes 65,536 characters in a comment


class Reviewed(NamedTuple):
    """`review_row` is the review row that the verdict completed, if any."""

    rows: tuple[int, ...]
    verdict: Decision
    commit: str
    url: str | None
    review_row: int | None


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


def count_approvals(session: Session, submission: Submission) -> Tally:
    change, pull, policy = submission.change, submission.pull, submission.repo.review
    verdicts, untrusted = _standing_verdicts(session, submission)
    paths = submission.paths if policy.human_paths else ()
    count = tally(
        verdicts, Subject(pull.head, change.authors, paths, change.labels + pull.labels), policy, session.roster.seats
    )
    return Tally(count.approvers, count.obstacles, (*count.ignored, *untrusted))


def _standing_verdicts(session: Session, submission: Submission) -> tuple[list[Verdict], list[str]]:
    """The verdicts, oldest first, and a word on each that came from an account that isn't trusted.

    With a forge they are its comments, so that a person can write one there. Without one they are the board's.
    """
    recorded = submission.change.verdicts
    if submission.pull.number is None:
        return [each.verdict for each in recorded], []
    forge = forges.hosted_forge(session, submission.repo)
    posted = [(each, said) for each in forge.comments(submission.pull.number) if (said := parse_verdict(each.body))]
    accounts = submission.repo.review.trusted_accounts or ((forge.account(),) if posted else ())
    trusted = {account.casefold() for account in accounts}
    by_id = {comment.id: verdict for comment, verdict in posted if comment.author.casefold() in trusted}
    untrusted = [
        f"a verdict in {verdict.reviewer[:60]}'s name was posted by {comment.author}, who is not a trusted account"
        for comment, verdict in posted
        if comment.id not in by_id
    ]
    # Deleting or editing a request for changes must not bring back the approvals that it withdrew.
    for verdict, comment_id in recorded:
        if comment_id and verdict.decision is Decision.CHANGES:
            by_id[comment_id] = verdict
    return [by_id[key] for key in sorted(by_id)], list(dict.fromkeys(untrusted))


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
