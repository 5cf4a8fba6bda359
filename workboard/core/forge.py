"""What a forge is: where a change waits for review and gets merged.

The interface stands in the core because two adapters implement it and neither may know the other:
`adapters.forge` for GitHub and Gitea, `adapters.git` for a plain remote, where a pushed branch is the pull request.
A read that fails raises; no method answers "none" for what it could not see.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Protocol

from workboard.core.errors import RefusedError, UnavailableError
from workboard.core.reviews import Obstacle
from workboard.core.roster.model import MergeMethod
from workboard.core.text import inert

# Where a zero-width space goes: into mentions, issue references in each spelling, and orders to skip CI.
_ACTIVE_MARKUP = (
    r"(?<=@)(?<!\w@)(?=\w)|(?<=[#!])(?=\d)|(?<=\bGH-)(?=\d)|(?=/(?:issues|pulls?)/\d)"
    r"|(?<=\[)(?=(?:skip|no|ci|actions) (?:ci|skip|actions)\])"
)


class ItemState(StrEnum):
    OPEN = "open"
    MERGED = "merged"
    CLOSED = "closed"


class CheckState(StrEnum):
    PASSED = "passed"
    PENDING = "pending"
    FAILED = "failed"


@dataclass(frozen=True)
class PullRef:
    """What finds a pull request again: its number, or on a plain remote its branch and the head last seen there.

    `merge_commit` was made to merge that head and may have been pushed. `slug` is the repository's name when the
    pull request was recorded, if it has another now.
    """

    branch: str
    head: str
    number: int | None = None
    merge_commit: str | None = None
    slug: str | None = None


@dataclass(frozen=True)
class Pull:
    """A pull request. Once merged, `head` is the commit that was merged."""

    state: ItemState
    base: str
    branch: str
    head: str
    number: int | None = None
    url: str | None = None
    title: str = ""
    labels: tuple[str, ...] = ()
    draft: bool = False
    from_fork: bool = False
    merge_commit: str | None = None

    @property
    def name(self) -> str:
        return self.url or f"branch {self.branch}"

    @property
    def ref(self) -> PullRef:
        return PullRef(self.branch, self.head, self.number)


@dataclass(frozen=True)
class Issue:
    """An issue, or a pull request as the issue tracker sees it."""

    number: int
    url: str
    title: str
    body: str
    author: str
    state: ItemState
    labels: tuple[str, ...]
    assignees: tuple[str, ...]
    is_pull: bool
    created_at: datetime
    updated_at: datetime
    closed_at: datetime | None = None
    state_reason: str | None = None
    comment_count: int | None = None


@dataclass(frozen=True)
class Comment:
    """A comment. One on the diff has a `path`, and a `thread` that it shares with its replies."""

    id: int
    author: str
    body: str
    url: str
    created_at: datetime
    thread: str | None = None
    path: str | None = None


@dataclass(frozen=True)
class Check:
    """A check run or a commit status. `completed_at` is None while it is pending.

    `summary` is what it said of itself. Its log, if it has one, is found by `job_id` or else by `commit`.
    """

    name: str
    state: CheckState
    completed_at: datetime | None = None
    url: str | None = None
    summary: str = ""
    job_id: int | None = None
    commit: str | None = None


@dataclass(frozen=True)
class WorkflowRun:
    """A completed workflow run. A re-run keeps its id, so one result is an id and an attempt.

    `trigger` is its event and branch: runs for a push and for a pull request test different things.
    """

    id: int
    attempt: int
    name: str
    file: str
    commit: str
    conclusion: str
    completed_at: datetime
    url: str
    trigger: str = ""


@dataclass(frozen=True)
class RepoSettings:
    """What a forge says of a repository. `slug` is its name now; `can_push` is None if the forge doesn't say."""

    slug: str
    merge_methods: tuple[MergeMethod, ...]
    can_push: bool | None
    archived: bool


class RateLimitedError(UnavailableError):
    """The forge is limiting requests. No process on this machine asks it anything before `until`."""

    def __init__(self, host: str, until: datetime) -> None:
        super().__init__("rate_limited", f"{host} is limiting requests until {until:%H:%M:%S} UTC", "Try again then.")
        self.until = until


class ForgeDeniedError(UnavailableError):
    """The forge can't be used as it is set up: waiting won't help, the token, name or certificate is wrong."""


class HeadMovedError(RefusedError):
    """The pull request's head is no longer the commit that was to be merged."""

    def __init__(self, pull: Pull) -> None:
        message = f"{pull.name} has moved on from {pull.head[:12]}, the commit that was checked; nothing was merged"
        super().__init__("head_moved", message, "Have the new head reviewed.")


def inert_markup(text: str) -> str:
    """Text that reads the same, but on a forge or in a commit mentions nobody, closes no issue and skips no CI."""
    return re.sub(_ACTIVE_MARKUP, "\N{ZERO WIDTH SPACE}", inert(text), flags=re.IGNORECASE)


class Forge(Protocol):
    """Where changes are proposed and merged. The defaults are those of a forge with no API."""

    def current(self, ref: PullRef) -> Pull:
        """The pull request as it is now."""

    def propose(self, branch: str, base: str, title: str, body: str) -> Pull:
        """Open a pull request for a pushed branch, or find the one that is open. Its title and body are made inert."""

    def merge(
        self, pull: Pull, method: MergeMethod, *, bypass: bool = False, record: Callable[[str], None] | None = None
    ) -> str | None:
        """Merge exactly `pull.head` and return the commit that did it, or None if it now waits in a merge queue.

        After a RefusedError it is not merged; after an UnconfirmedError it may be. Only `bypass` goes past branch
        protection. Where the commit is made here, `record` is given it before each push, and may raise to stop that.
        """

    def open_pulls(self) -> list[Pull]:
        """The open pull requests, oldest first."""
        return []

    def obstacles(self, pull: Pull, method: MergeMethod, *, bypass: bool = False) -> list[Obstacle]:
        """Why the forge would not merge an open pull request, or would only for an administrator."""
        return []

    def is_queued(self, pull: Pull) -> bool:
        """Whether the pull request is in a merge queue."""
        return False

    def dequeue(self, pull: Pull) -> None:
        """Take the pull request out of the merge queue, if it is in one."""
        return

    def checks(self, commit: str) -> list[Check]:
        """The latest result of every check on a commit."""
        return []

    def log_tail(self, check: Check) -> str:
        """The end of a check's log, with tokens masked. Empty if the forge gives none, or can't be read just now."""
        return ""

    def unresolved_comments(self, pull: Pull) -> list[Comment]:
        """The comments on the diff whose thread nobody has resolved."""
        return []


class HostedForge(Forge, Protocol):
    """A forge with an API, which also has issues, comments and workflow runs."""

    def account(self) -> str:
        """The login that the token acts as."""

    def settings(self) -> RepoSettings: ...

    def pull(self, number: int) -> Pull: ...

    def recently_ended(self) -> list[Issue]:
        """Merged and closed pull requests: one page of those updated last."""

    def latest_pull(self, branch: str) -> Pull | None:
        """The open pull request from a branch of this repository, else the newest finished one."""

    def issue(self, number: int) -> Issue:
        """An issue or a pull request."""

    def open_issues(self, *labels: str) -> list[Issue]:
        """Open issues that have every one of the labels, oldest first. No pull requests."""

    def all_issues(self) -> list[Issue]:
        """Open and closed issues, oldest first. No pull requests."""

    def comments(self, number: int) -> list[Comment]:
        """The conversation of an issue or a pull request, by ascending id."""

    def review_comments(self, number: int) -> list[Comment]:
        """Comments on a pull request's diff, by ascending id. Their ids are a series of their own."""

    def review_summaries(self, number: int) -> list[Comment]:
        """What the submitted reviews of a pull request say of it as a whole. Their ids are a third series."""

    def comment(self, number: int, body: str) -> Comment: ...

    def edit_comment(self, comment: int, body: str) -> None: ...

    def delete_comment(self, comment: int) -> None: ...

    def close_issue(self, number: int) -> None: ...

    def runs(self, commit: str | None = None) -> list[WorkflowRun]:
        """Completed workflow runs by completion time: all of a commit's, or the repository's newest page."""

    def committed_at(self, commit: str) -> datetime: ...

    def hidden_checks(self, commit: str) -> str | None:
        """Which checks the token can't see, in words, if `checks` must leave some out."""
        return None

    def requests_left(self) -> int | None:
        """What the last reply to any process on this machine said is left. None if unknown; costs no request."""
