"""Review rows: the work of reading one commit, for a seat that had no hand in it."""

from collections.abc import Sequence

from workboard.adapters.git.changes import changed_paths
from workboard.adapters.git.clone import Clone
from workboard.board import reviews
from workboard.board.reviews import Change
from workboard.core import text, titles
from workboard.core.reviews import ApprovalCount, Subject, tally
from workboard.core.roster.model import Repo
from workboard.core.rows import FullRow, Kind
from workboard.workflows.work import forges
from workboard.workflows.work.session import Session

_BRIEF = """\
Review the work on {rows} at commit {head}{link}. Your worktree is at exactly that commit.

Read what was asked for: `work-task show {row}`
Read the change: `git diff origin/{base}...HEAD`
Run its tests. Change nothing and push nothing.

Done when you have given one of these verdicts, which also closes this row:

    work-task review {row} --verdict approve --commit {head}
    work-task review {row} --verdict changes --commit {head} --comment "what to change, and why"
"""


def request_for(session: Session, repo_name: str | None, ids: Sequence[int]) -> None:
    """Add the review rows of rows that have just gone to review, if their repository wants them."""
    repo = session.roster.repos.get(repo_name or "")
    if not (repo and repo.review.review_rows):
        return
    for change in reviews.changes(session.board, ids):
        if change.head:
            clone = Clone(repo.path)
            paths = changed_paths(clone, clone.last_fetched(repo.base) or change.head, change.head)
            subject = Subject(change.head, change.authors, paths, change.labels)
            verdicts = [recorded.verdict for recorded in change.verdicts]
            request(session, repo, change, tally(verdicts, subject, repo.review, session.roster.seats))


def request(session: Session, repo: Repo, change: Change, count: ApprovalCount) -> list[int]:
    """One review row for each approval that the change still lacks, unless it has that row already."""
    title = f"Review {change.name}: {change.title}"[: text.MAX_TITLE]
    link = f" ({change.pr_url})" if change.pr_url else ""
    body = _BRIEF.format(rows=change.name, row=change.rows[0], head=change.head, link=link, base=repo.base)
    row = {"title": title, "title_key": titles.title_key(title), "body": body}
    human = any(obstacle.code == "needs_human" for obstacle in count.obstacles)
    lacking = max(repo.review.approvals - len(count.approvers), int(bool(count.obstacles)))
    return reviews.request_reviews(session.board, session.actor, change, row, count=lacking, human=human)


def commit_to_read(session: Session, repo: Repo, taken: Sequence[FullRow]) -> str | None:
    """Where the worktree of a review row starts. None for other rows."""
    for row in taken:
        if row.kind is Kind.REVIEW and (asked := reviews.review_request(session.board, row.id)):
            return forges.fetch_head(repo, forges.pull_ref(repo, asked.pr_url, asked.branch, asked.commit))
    return None
