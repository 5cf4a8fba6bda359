"""Giving a verdict, reading those on a pull request, and a person's waiver of what a change needs."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from workboard.board import reviews
from workboard.board.reviews import Change, Waived
from workboard.core import text
from workboard.core.errors import InvalidError, RefusedError
from workboard.core.forge import Comment, ItemState
from workboard.core.reviews import (
    FULL_COMMIT,
    MAX_REMARKS,
    Decision,
    RecordedVerdict,
    Verdict,
    Waivable,
    is_mistyped,
    parse_verdict,
)
from workboard.workflows.review.submissions import Submission, look_up, require_in_review
from workboard.workflows.work import forges
from workboard.workflows.work.people import require_own_word
from workboard.workflows.work.session import Session


class Reviewed(NamedTuple):
    """A verdict that was given. `review_row` is the review row that it completed, if any."""

    rows: tuple[int, ...]
    verdict: Decision
    commit: str
    url: str | None
    review_row: int | None


class PostedVerdict(NamedTuple):
    comment: Comment
    verdict: Verdict

    @property
    def on_record(self) -> RecordedVerdict:
        return RecordedVerdict(self.verdict.reviewer, self.verdict.decision, self.verdict.commit, self.comment.id)


class PostedVerdicts(NamedTuple):
    """The verdicts of trusted accounts on a pull request, oldest first, and a word on each of the others."""

    verdicts: Sequence[PostedVerdict] = ()
    uncounted: Sequence[str] = ()


def review(session: Session, row: int, decision: Decision, commit: str, remarks: str = "") -> Reviewed:
    """Post the verdict on the pull request, then record it. A request for changes returns the change."""
    if not re.fullmatch(FULL_COMMIT, commit.lower()):
        hint = "Give all 40 characters of the commit that you read: git rev-parse HEAD"
        raise InvalidError("bad_commit", f"{commit[:80]!r} is not a full commit id", hint)
    verdict = Verdict(
        session.seat.name, decision, commit.lower(), text.checked("comment", remarks, MAX_REMARKS).strip()
    )
    require_own_word(session, "verdict")
    (change,) = reviews.changes(session.board, [row])
    require_in_review(change)
    if verdict.reviewer in change.authors:
        raise RefusedError("own_work", f"{verdict.reviewer} is an author of {change.name}", "Leave it to another seat.")
    posted = _post(session, change, verdict) if change.head else None
    review_row = reviews.record_verdict(session.board, session.instance.token, change, verdict, posted)
    return Reviewed(change.rows, decision, verdict.commit, posted.url if posted else None, review_row)


def waive(session: Session, row: int, needs: Sequence[Waivable], reason: str) -> Waived:
    """Let the present head of a change merge without these. Only a person can, and it goes on the record."""
    reason = text.filled("reason", reason, text.MAX_NOTE)
    require_own_word(session, "waiver")
    return reviews.waive(session.board, session.seat.name, row, needs, reason)


def posted_verdicts(session: Session, submission: Submission) -> PostedVerdicts:
    """Read the verdicts among a pull request's comments. A plain remote has none."""
    if not submission.pull.number:
        return PostedVerdicts()
    forge = forges.hosted_forge(session, submission.repo)
    comments = forge.comments(submission.pull.number)
    posted = [PostedVerdict(each, said) for each in comments if (said := parse_verdict(each.body))]
    trusted = forges.trusted_accounts(submission.repo, forge) if posted else frozenset()
    strangers = {each.comment.author for each in posted if each.comment.author.casefold() not in trusted}
    words = [f"a verdict was posted by {author}, who is not a trusted account" for author in sorted(strangers)]
    form = "workboard review: approve|changes FULL_COMMIT_ID by SEAT"
    words += [f"the first line of {each.url} is not `{form}`" for each in comments if is_mistyped(each.body)]
    return PostedVerdicts([each for each in posted if each.comment.author not in strangers], words)


def unrecorded_verdicts(session: Session, submission: Submission, posted: PostedVerdicts) -> list[PostedVerdict]:
    """Each reviewer's last word on the head, if it is on the forge alone: typed there, or cut off by a crash."""
    change = submission.change
    last = {each.verdict.reviewer: each for each in posted.verdicts if each.verdict.commit == submission.pull.head}
    known = {each.comment_id for each in change.verdicts}
    reviewers = (session.roster.seats.keys() & last.keys()) - set(change.authors)
    return sorted(
        (last[name] for name in reviewers if last[name].comment.id not in known), key=lambda each: each.comment.id
    )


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
    # The board would refuse it too, but only once the comment was there for all to read.
    too_late = change.merges and (any(each.live for each in change.merges) or submission.forge.is_queued(pull))
    if too_late and verdict.decision is Decision.CHANGES:
        raise RefusedError("merging", f"{pull.name} is being merged", "To see how that ends: workboard reconcile")
    return forges.hosted_forge(session, submission.repo).comment(pull.number, verdict.comment)
