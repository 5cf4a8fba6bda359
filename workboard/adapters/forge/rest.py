"""The guard between a forge's JSON and the values that the rest of workboard trusts."""

import functools
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from datetime import UTC, datetime
from typing import Any, ParamSpec, TypeVar

from workboard.adapters.forge.address import Address
from workboard.adapters.forge.client import Client, DeclinedError
from workboard.core.errors import RefusedError, UnavailableError
from workboard.core.forge import Comment, HeadMovedError, HostedForge, Issue, ItemState, Pull, PullRef
from workboard.core.text import cut, storable

P = ParamSpec("P")
T = TypeVar("T")

# These become arguments of git and parts of URLs.
_COMMIT_FIELDS = ("head", "commit", "merge_commit")


def reads_reply(method: Callable[P, T]) -> Callable[P, T]:
    """A reply of the wrong shape is the forge's failure, and must read as unknown rather than as a bug or as empty."""

    @functools.wraps(method)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            value: T = _sound(method(*args, **kwargs))
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
            message = f"the forge's reply for {method.__name__} has an unexpected shape ({cut(repr(error), 200)})"
            raise UnavailableError("forge_garbled", message, "Check forge and forge_url in the roster.") from error
        return value

    return guarded


def _sound(value: Any) -> Any:
    """The same value, with text that Postgres and git can take. Raises if a field is not of its declared type."""
    if isinstance(value, list):
        return list(map(_sound, value))
    if not is_dataclass(value) or isinstance(value, type):
        return value
    return replace(
        value, **{each.name: _field(each.name, each.type, getattr(value, each.name)) for each in fields(value)}
    )


def _field(name: str, declared: Any, value: Any) -> Any:
    if declared == tuple[str, ...]:
        return tuple(_field(name, str, item) for item in value)
    if not isinstance(value, declared) or (isinstance(value, int) and not 0 <= value < 2**63):
        raise TypeError(f"{name} can't be {value!r}")
    if name in _COMMIT_FIELDS and not re.fullmatch("[0-9A-Za-z]{0,64}", value or ""):
        raise ValueError(f"{name} is no commit id")
    return storable(value) if type(value) is str else value


# What GitHub and Gitea have in common: Gitea's API began as a copy of GitHub's.


SETTLE_SECONDS = 60
SETTLE_PAUSE = 1


class RestForge(HostedForge, ABC):
    def __init__(self, client: Client, address: Address) -> None:
        self._client = client
        self._address = address
        self._slug = address.slug
        self._repo = f"/repos/{address.slug}"

    @reads_reply
    def account(self) -> str:
        return str(self._client.get("/user")["login"])

    def current(self, ref: PullRef) -> Pull:
        found = self.pull(ref.number) if ref.number else self.latest_pull(ref.branch)
        if found is None:
            raise RefusedError("no_pull_request", f"{self._slug} has no pull request from branch {ref.branch}")
        return found

    @reads_reply
    def pull(self, number: int) -> Pull:
        return self._read_pull(self._client.get(f"{self._repo}/pulls/{number}"))

    @reads_reply
    def open_pulls(self) -> list[Pull]:
        found = {
            item["number"]: self._read_pull(item) for item in self._client.each(f"{self._repo}/pulls", state="open")
        }
        return [found[number] for number in sorted(found)]

    @abstractmethod
    def _last_closed_pulls(self) -> list[Any]: ...

    @reads_reply
    def recently_ended(self) -> list[Issue]:
        # A pull request has an issue's fields, and beside them the `merged_at` that an issue has under this key.
        listed = (read_issue({**item, "pull_request": item}) for item in self._last_closed_pulls())
        return [pull for pull in listed if pull.state is not ItemState.OPEN]

    @reads_reply
    def propose(self, branch: str, base: str, title: str, body: str) -> Pull:
        wanted = {"head": branch, "base": base, "title": title[:250], "body": body}
        try:
            return self._read_pull(self._client.send("POST", f"{self._repo}/pulls", wanted, declines=(409, 422)))
        except DeclinedError as declined:
            for pull in self.open_pulls():
                if (pull.branch, pull.base, pull.from_fork) == (branch, base, False):
                    return pull
            raise RefusedError("no_pull_request", f"no pull request opened for {branch}: {declined.reason}") from None

    @reads_reply
    def issue(self, number: int) -> Issue:
        item = self._client.get(f"{self._repo}/issues/{number}")
        issue = read_issue(item)
        if issue.is_pull and issue.state is ItemState.CLOSED and "merged_at" not in item["pull_request"]:
            return replace(issue, state=self.pull(number).state)  # the field is optional in GitHub's description
        return issue

    @reads_reply
    def open_issues(self, *labels: str) -> list[Issue]:
        # The forge only narrows the list: Gitea ignores a label that it doesn't know, and a comma can't be sent.
        narrow = ",".join(label for label in labels if "," not in label)
        listed = self._issues(state="open", **({"labels": narrow} if narrow else {}))
        wanted = {label.casefold() for label in labels}
        return [issue for issue in listed if wanted <= {label.casefold() for label in issue.labels}]

    @reads_reply
    def all_issues(self) -> list[Issue]:
        return self._issues(state="all")

    def _issues(self, **query: str) -> list[Issue]:
        listed = map(read_issue, self._client.each(f"{self._repo}/issues", None, **query))
        found = {issue.number: issue for issue in listed if not issue.is_pull}
        return [found[number] for number in sorted(found)]

    @abstractmethod
    def _listed_comments(self, path: str) -> list[Any]: ...

    @reads_reply
    def comments(self, number: int) -> list[Comment]:
        found = {item["id"]: item for item in self._listed_comments(f"{self._repo}/issues/{number}/comments")}
        return [read_comment(found[key]) for key in sorted(found)]

    @reads_reply
    def review_summaries(self, number: int) -> list[Comment]:
        return [
            read_comment({**review, "created_at": review["submitted_at"]})
            for review in self._client.each(f"{self._repo}/pulls/{number}/reviews")
            if review["body"] and review["state"] != "PENDING"
        ]

    @reads_reply
    def comment(self, number: int, body: str) -> Comment:
        return read_comment(self._client.send("POST", f"{self._repo}/issues/{number}/comments", {"body": body}))

    def requests_left(self) -> int | None:
        return self._client.shared.requests_left()

    def _merge(
        self, pull: Pull, verb: str, wanted: Mapping[str, str], *, moved: str, unsettled: tuple[str, ...]
    ) -> None:
        """`moved` and `unsettled` are words of the forge's refusals. Each try names the same commit."""
        deadline = time.monotonic() + SETTLE_SECONDS
        while True:
            try:
                self._client.send(verb, f"{self._repo}/pulls/{pull.number}/merge", wanted, declines=(405, 409, 422))
                return
            except DeclinedError as declined:
                said = declined.reason.lower()
                if declined.status == 409 and moved in said:
                    raise HeadMovedError(pull) from None
                # After a push to the base, such as the merge before this one, a forge must test the merge again.
                if not any(words in said for words in unsettled) or time.monotonic() > deadline:
                    raise RefusedError("not_mergeable", f"{pull.name} can't be merged: {declined.reason}") from None
            time.sleep(SETTLE_PAUSE)

    def _read_pull(self, item: Any) -> Pull:
        # Items of a list have no `merged`. An open pull request's `merge_commit_sha` is only a trial merge.
        merged = item["merged"] is True if "merged" in item else bool(item["merged_at"])
        head, base = item["head"], item["base"]
        return Pull(
            state=ItemState.MERGED if merged else _open_or_closed(item),
            base=base["ref"],
            branch=head["ref"],
            head=head["sha"],
            number=item["number"],
            # Not `html_url`: a forge may call itself by another name, and the URL must lead back here later.
            url=self._address.pull_url(item["number"]),
            title=item["title"],
            labels=_labels(item),
            draft=bool(item.get("draft")),
            from_fork=(head["repo"] or {}).get("id") != base["repo"]["id"],
            merge_commit=item.get("merge_commit_sha") if merged else None,
        )


def read_issue(item: Any) -> Issue:
    pull = item.get("pull_request")
    return Issue(
        number=item["number"],
        url=item["html_url"],
        title=item["title"],
        body=item.get("body") or "",
        author=_login(item),
        state=ItemState.MERGED if pull and pull.get("merged_at") else _open_or_closed(item),
        labels=_labels(item),
        assignees=tuple(user["login"] for user in item.get("assignees") or ()),
        is_pull=pull is not None,
        created_at=read_time(item["created_at"]),
        updated_at=read_time(item["updated_at"]),
        closed_at=read_time(item["closed_at"]) if item.get("closed_at") else None,
        state_reason=item.get("state_reason"),
        comment_count=item.get("comments"),
    )


def read_comment(item: Any, thread: str | None = None) -> Comment:
    body = item.get("body") or ""
    return Comment(item["id"], _login(item), body, item["html_url"], read_time(item["created_at"]), thread)


def read_time(text: str) -> datetime:
    return datetime.fromisoformat(text).astimezone(UTC)


def _open_or_closed(item: Any) -> ItemState:
    return {"open": ItemState.OPEN, "closed": ItemState.CLOSED}[item["state"]]


def _labels(item: Any) -> tuple[str, ...]:
    return tuple(label if isinstance(label, str) else label["name"] for label in item["labels"] or ())


def _login(item: Any) -> str:
    """Empty for an account that was deleted."""
    return str(item["user"]["login"]) if item["user"] else ""
