"""Bring a repository's labelled issues in as rows, and write back what becomes of them.

Each look compares the forge with the board as both are now, so one that was cut short is finished by the next.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from workboard.board import intake
from workboard.board.imports import digest
from workboard.board.intake import IssueStage, IssueText, TrackedIssue, Withdrawal
from workboard.core.errors import LeaseLostError, WorkboardError
from workboard.core.forge import ForgeDeniedError, Issue, ItemState
from workboard.core.roster.model import Repo
from workboard.core.rows import Draft
from workboard.core.titles import title_key
from workboard.workflows.transfer.readers.issues import issue_record
from workboard.workflows.work import briefs
from workboard.workflows.work.forges import hosted_forge, trusted_accounts
from workboard.workflows.work.session import Session

_MARK = "<!-- workboard: status -->"
# Fixed words: a row's reasons and notes are not for whoever can read the issue.
_STATUS = {
    IssueStage.WAITING: "This is waiting to be taken again.",
    IssueStage.TAKEN: "This has been taken, and is being worked on.",
    IssueStage.IN_REVIEW: "This is in review",
    IssueStage.DONE: "This is done",
    IssueStage.CANCELLED: "This is no longer being worked on.",
}
# The whole of a comment, since the token's account may be a person's, whose reply can quote ours, mark and all.
_OURS = re.compile(rf"(?:{'|'.join(map(re.escape, _STATUS.values()))})(?:\.|: \S+)?\s+{re.escape(_MARK)}\s*")


class IssueNews(NamedTuple):
    """Something that was done about an issue, or would be."""

    row: int | None
    outcome: str
    reason: str


def sync_issues(session: Session, repo: Repo, *, dry_run: bool = False) -> Iterator[IssueNews]:
    """Look at a repository's issues once. One that fails holds up no other, and its error is raised at the end."""
    look = _Look(session, repo, dry_run)
    listed = {issue.number: issue for issue in look.forge.open_issues(look.policy.label)}
    tracked = {each.number: each for each in intake.tracked_issues(session.board, repo.name, list(listed))}
    failures: list[WorkboardError] = []

    def attempt(step: Iterator[IssueNews]) -> Iterator[IssueNews]:
        try:
            yield from step
        except LeaseLostError:
            raise
        except WorkboardError as error:
            failures.append(error)

    for number in sorted(listed.keys() | tracked.keys()):
        yield from attempt(look.follow(number, listed.get(number), tracked.get(number)))
    for known in intake.tracked_issues(session.board, repo.name, []) if look.policy.write_back else ():
        if known.is_unsaid:
            yield from attempt(look.write_back(known))
    if failures:
        raise failures[0]


class _Look:
    def __init__(self, session: Session, repo: Repo, dry_run: bool) -> None:
        assert repo.issues
        self.forge = hosted_forge(session, repo)
        self.policy = repo.issues
        self._session = session
        self._repo = repo
        self._dry_run = dry_run

    @cached_property
    def _trusted(self) -> frozenset[str]:
        return trusted_accounts(self._repo, self.forge)

    @cached_property
    def _own_accounts(self) -> frozenset[str]:
        """The token's account; or if the token may not read its name, those that the roster trusts."""
        try:
            return frozenset([self.forge.account().casefold()])
        except ForgeDeniedError:
            return self._trusted

    def follow(self, number: int, issue: Issue | None, known: TrackedIssue | None) -> Iterator[IssueNews]:
        """Bring the board up to date with an issue, which is None if it was not listed."""
        withdrawn = None
        # A list may lag behind the issue, or skip one between its pages, so only the issue itself is believed.
        if known and (known.withdrawn if issue else known.is_followed):
            issue, withdrawn = self._read(number)
        if known and withdrawn and withdrawn is not known.withdrawn:
            yield self._withdraw(known, withdrawn)
        elif issue and not withdrawn and (not known or known.withdrawn or known.digest != _digest(issue)):
            yield self._bring_in(issue, known)

    def write_back(self, known: TrackedIssue) -> Iterator[IssueNews]:
        _, withdrawn = self._read(known.number)
        if withdrawn is Withdrawal.GONE:
            yield self._withdraw(known, withdrawn)
            return
        is_done = known.stage is IssueStage.DONE
        closes = is_done and withdrawn is not Withdrawal.CLOSED
        if not self._dry_run:
            self._comment(known)
            if closes:
                self.forge.close_issue(known.number)
            intake.record_write_back(self._session.board, known, closed=is_done)
        yield IssueNews(known.row, "closed" if closes else "commented", f"issue {known.number} is told: {known.stage}")

    def _read(self, number: int) -> tuple[Issue | None, Withdrawal | None]:
        try:
            issue = self.forge.issue(number)
        except ForgeDeniedError as denied:
            if denied.code != "forge_not_found":
                raise
            return None, Withdrawal.GONE  # the token has just listed this repository's issues
        if issue.state is not ItemState.OPEN:
            return issue, Withdrawal.GONE if issue.state_reason == "transferred" else Withdrawal.CLOSED
        has_label = self.policy.label.casefold() in map(str.casefold, issue.labels)
        return issue, None if has_label else Withdrawal.UNLABELLED

    def _bring_in(self, issue: Issue, known: TrackedIssue | None) -> IssueNews:
        change = "has the label" if not known else "is open again" if known.withdrawn else "was edited"
        reason = f"issue {issue.number} {change}"
        if self._dry_run:
            return IssueNews(known.row if known else None, "", reason)
        record = issue_record(issue)
        draft = Draft(record.title, record.body, record.kind, self._repo.name, record.priority, record.labels)
        is_trusted = issue.author.casefold() in self._trusted
        if not is_trusted:
            doubt = f"issue {issue.number} is by {issue.author or 'a deleted account'}, who is not a trusted account"
        elif problems := briefs.problems(self._session, draft):
            doubt = f"issue {issue.number} is no usable brief: {'; '.join(problems)}"
        else:
            doubt = None
        text = IssueText(issue.number, issue.url, draft, title_key(draft.title), _digest(issue), is_trusted, doubt)
        row, outcome = intake.bring_in_issue(self._session.board, text)
        return IssueNews(row, outcome, doubt or reason)

    def _withdraw(self, known: TrackedIssue, why: Withdrawal) -> IssueNews:
        reason = f"issue {known.number} {why.words}"
        outcome = "" if self._dry_run else intake.withdraw_issue(self._session.board, known.row, why, reason)
        return IssueNews(known.row, outcome, reason)

    def _comment(self, known: TrackedIssue) -> None:
        """Leave exactly one comment of ours. It is looked for each time, since a post's reply may have been lost."""
        status = _STATUS[known.stage]
        if not status.endswith("."):
            status += f": {known.link}" if known.link else "."
        body = f"{status}\n\n{_MARK}"
        marked = [each for each in self.forge.comments(known.number) if _OURS.fullmatch(each.body)]
        ours = [each for each in marked if each.author.casefold() in self._own_accounts]
        if not ours:
            posted = self.forge.comment(known.number, body)
            ours = [posted, *(each for each in marked if each.author == posted.author)]
        elif ours[0].body != body:
            self.forge.edit_comment(ours[0].id, body)
        for twin in ours[1:]:  # a post that was still on its way when its sender was killed
            self.forge.delete_comment(twin.id)


def _digest(issue: Issue) -> str:
    return digest(f"{issue.title}\0{issue.body}")
