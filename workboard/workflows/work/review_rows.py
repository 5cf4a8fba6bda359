"""Review rows: the work of reading one commit, for a seat that had no hand in it."""

from collections.abc import Sequence

from workboard.adapters.git.changes import changed_paths
from workboard.adapters.git.clone import Clone
from workboard.board import reviews
from workboard.board.reviews import Change
from workboard.core import text, titles
from workboard.core.reviews import Observation, ReviewRules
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


def after_release(session: Session, repo_name: str | None, ids: Sequence[int]) -> None:
    """Record what rows that have just gone to review touch, and add their review rows if the rules want them."""
    repo = session.roster.repos.get(repo_name or "")
    if repo is None:
        return
    clone, own = Clone(repo.path), ReviewRules.of(session.roster, repo)
    for change in reviews.changes(session.board, ids):
        if not (change.id and change.head):
            continue
        paths: Sequence[str] = ()
        if own.human_paths or (change.rules and change.rules.human_paths):
            paths = changed_paths(clone, clone.last_fetched(repo.base) or change.head, change.head)
        seen = Observation.of(change.head, own, change.rules, paths=paths, row_labels=change.labels)
        reviews.observe(session.board, session.actor, change, seen)
        if own.review_rows or (change.rules and change.rules.review_rows):
            request(session, repo, change)


def request(session: Session, repo: Repo, change: Change) -> list[int]:
    """Have one review row for each approval that the change lacks and some seat could give. Returns those added."""
    title = f"Review {change.name}: {change.title}"[: text.MAX_TITLE]
    link = f" ({change.pr_url})" if change.pr_url else ""
    body = _BRIEF.format(rows=change.name, row=change.row, head=change.head, link=link, base=repo.base)
    row = {"title": title, "title_key": titles.title_key(title), "body": body}
    return reviews.request_reviews(session.board, session.actor, change, row)


def commit_to_read(session: Session, repo: Repo, taken: Sequence[FullRow]) -> str | None:
    """The commit at which the worktree of a review row starts. None for other rows."""
    for row in taken:
        if row.kind is Kind.REVIEW and (asked := reviews.review_request(session.board, row.id)):
            return forges.fetch_head(repo, forges.pull_ref(repo, asked.pr_url, asked.branch, asked.commit))
    return None
