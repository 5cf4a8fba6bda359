"""What a unit's pull request is waiting for: failing checks, and review comments without a reply."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from workboard.core.checks import judge_checks
from workboard.core.errors import WorkboardError
from workboard.core.fleet import Entry
from workboard.core.forge import Comment, HostedForge, ItemState
from workboard.core.roster.model import Repo
from workboard.workflows.work import forges
from workboard.workflows.work.session import Session

_AT_ONCE = 4  # GitHub's secondary limits punish a crowd of requests


class PullNews(NamedTuple):
    """`unanswered` has the last comment of each review thread that does not end in a reply from the author."""

    url: str | None
    state: ItemState
    failing_checks: tuple[str, ...]
    unanswered: tuple[Comment, ...]


def read_pulls(session: Session, entries: Sequence[Entry]) -> dict[int, PullNews | str | None]:
    """By row: the news, or why it can't be read, or None if the row has no pull request on a hosted forge."""
    repos = {name: repo for name, repo in session.roster.repos.items() if forges.is_hosted(repo)}

    def attempt(entry: Entry) -> PullNews | str | None:
        try:
            return _read(session, repos[entry.repo], entry) if entry.repo in repos else None
        except WorkboardError as error:
            return f"its pull request: {error.message}"

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return dict(zip((entry.row for entry in entries), pool.map(attempt, entries), strict=True))


def _read(session: Session, repo: Repo, entry: Entry) -> PullNews | None:
    forge = forges.hosted_forge(session, repo)
    number = forges.pull_ref(repo, entry.pr_url, entry.branch, entry.head_commit).number
    pull = forge.pull(number) if number else forge.latest_pull(entry.branch) if entry.branch else None
    if pull is None or pull.number is None:
        return None
    if pull.state is not ItemState.OPEN:
        return PullNews(pull.url, pull.state, (), ())
    failing = judge_checks(forge.checks(pull.head), required=()).failed
    return PullNews(pull.url, pull.state, failing, _unanswered(forge, pull.number))


def _unanswered(forge: HostedForge, number: int) -> tuple[Comment, ...]:
    threads: dict[str | None, list[Comment]] = {}
    for comment in forge.review_comments(number):
        threads.setdefault(comment.thread, []).append(comment)
    author = forge.issue(number).author if threads else None
    # Seats often share one account, so a thread's first comment is no answer even if it is the author's.
    return tuple(thread[-1] for thread in threads.values() if len(thread) == 1 or thread[-1].author != author)
