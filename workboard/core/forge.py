"""What a forge is: where a change waits for review and gets merged.

The interface stands in the core because two adapters implement it and neither may know the other:
`adapters.forge` for GitHub and Gitea, `adapters.git` for a plain remote, where a pushed branch is the pull request.
A read that fails raises; no method answers "none" for what it could not see.
"""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Protocol

from workboard.core.errors import RefusedError, UnavailableError
from workboard.core.roster.model import MergeMethod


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
    """What finds a pull request again: its number, or on a plain remote its branch and the head last seen there."""

    branch: str
    head: str
    number: int | None = None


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
    """`thread` is set on a comment on the diff, and is the same for a comment and its replies."""

    id: int
    author: str
    body: str
    url: str
    created_at: datetime
    thread: str | None = None


@dataclass(frozen=True)
class Check:
    """A check run or a commit status. `completed_at` is None while it is pending."""

    name: str
    state: CheckState
    completed_at: datetime | None = None
    url: str | None = None


@dataclass(frozen=True)
class WorkflowRun:
    """A completed workflow run. A re-run keeps its id, so one result is an id and an attempt."""

    id: int
    attempt: int
    name: str
    file: str
    commit: str
    conclusion: str
    completed_at: datetime
    url: str


class RateLimitedError(UnavailableError):
    """The forge wants quiet. No process on this machine asks it anything before `until`."""

    def __init__(self, host: str, until: datetime) -> None:
        super().__init__("rate_limited", f"{host} is limiting requests until {until:%H:%M:%S} UTC", "Try again then.")
        self.until = until


class ForgeDeniedError(UnavailableError):
    """The forge answered 401, 403, 404 or the like: waiting won't help, the token or the name is wrong."""


class HeadMovedError(RefusedError):
    """The pull request's head is no longer the commit that was to be merged."""

    def __init__(self, pull: Pull) -> None:
        message = f"{pull.name} has moved on from {pull.head[:12]}, the commit that was checked; nothing was merged"
        super().__init__("head_moved", message, "Have the new head reviewed.")


class Forge(Protocol):
    def current(self, ref: PullRef) -> Pull:
        """The pull request as it is now."""

    def propose(self, branch: str, base: str, title: str, body: str) -> Pull:
        """Open a pull request for a pushed branch, or find the one that is open."""

    def checks(self, commit: str) -> list[Check]:
        """The latest result of every check on a commit."""

    def merge(self, pull: Pull, method: MergeMethod) -> None:
        """Merge exactly `pull.head`, or raise HeadMovedError. Only `current` says whether it has been merged."""


class HostedForge(Forge, Protocol):
    """A forge with an API, which also has issues, comments and workflow runs."""

    def account(self) -> str:
        """The login that the token acts as."""

    def pull(self, number: int) -> Pull: ...

    def open_pulls(self) -> list[Pull]: ...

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

    def runs(self, commit: str | None = None) -> list[WorkflowRun]:
        """Completed workflow runs by completion time: all of a commit's, or the repository's newest page."""

    def committed_at(self, commit: str) -> datetime: ...

    def requests_left(self) -> int | None:
        """What the last reply to any process on this machine said is left. None if unknown; costs no request."""
