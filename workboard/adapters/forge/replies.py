"""The parts of GitHub's and Gitea's JSON that workboard reads. Gitea's API began as a copy of GitHub's."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

Id = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Sha = Annotated[str, Meta(pattern=r"^[0-9A-Za-z]{0,64}\Z")]  # it becomes an argument of git and part of a URL
Time = Annotated[datetime, Meta(tz=True)]


class Dated(Struct):
    """A reply whose times are turned to UTC. Gitea gives them in its server's zone."""

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            if isinstance(value := getattr(self, name), datetime):
                setattr(self, name, value.astimezone(UTC))


class ProblemReply(Struct):
    message: str = ""
    type: str = ""


class Refusal(Struct):
    message: str
    errors: list[ProblemReply | str] | None = None


class GraphQL(Struct):
    data: Any = None
    errors: tuple[ProblemReply, ...] = ()


class User(Struct):
    login: str


class Label(Struct):
    name: str


class RepoReply(Struct):
    """A repository. GitHub leaves out the merge methods unless the token may push; Gitea has other names for them."""

    id: int | None = None
    full_name: str = ""
    archived: bool = False
    permissions: dict[str, bool] | None = None
    allow_merge_commit: bool = True
    allow_merge_commits: bool = True
    allow_squash_merge: bool = True
    allow_rebase_merge: bool = True
    allow_rebase: bool = True


class Side(Struct):
    """The head or the base of a pull request. `repo` is null once a fork is deleted."""

    ref: str
    repo: RepoReply | None


class HeadSide(Side):
    sha: Sha
    label: str | None = None


class PullReply(Struct):
    """A pull request. Items of a list have no `merged`, and an open one's `merge_commit_sha` is a trial merge."""

    number: Id
    state: Literal["open", "closed"]
    title: str
    labels: list[Label | str] | None
    head: HeadSide
    base: Side
    node_id: str = ""
    draft: bool | None = None
    merged: bool | None = None
    merged_at: str | None = None
    merge_commit_sha: Sha | None = None
    mergeable_state: str | None = None


class IssueReply(Dated):
    """An issue, or a pull request read as one. `user` is null for an account that was deleted."""

    number: Id
    state: Literal["open", "closed"]
    title: str
    labels: list[Label | str] | None
    html_url: str
    user: User | None
    created_at: Time
    updated_at: Time
    closed_at: Time | None = None
    merged_at: str | None = None
    body: str | None = None
    assignees: list[User] | None = None
    pull_request: dict[str, Any] | None = None
    state_reason: str | None = None
    comments: Id | None = None


class CommentReply(Dated):
    """A comment in a conversation or on a diff. GitHub links replies; Gitea has positions and a `resolver`."""

    id: Id
    user: User | None
    html_url: str
    created_at: Time
    body: str | None = None
    path: str | None = None
    in_reply_to_id: Id | None = None
    position: int | None = None
    original_position: int | None = None
    resolver: User | None = None


class Review(Dated):
    id: Id
    state: str
    user: User | None
    html_url: str
    body: str | None = None
    submitted_at: Time | None = None
    comments_count: int = 0
    official: bool = False
    dismissed: bool = False


class Signature(Dated):
    date: Time


class Commit(Struct):
    committer: Signature
