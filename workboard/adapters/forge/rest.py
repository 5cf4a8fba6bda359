"""What GitHub and Gitea have in common."""

import re
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import ClassVar, NamedTuple

from workboard.adapters.forge import replies
from workboard.adapters.forge.address import Address
from workboard.adapters.forge.client import Client, DeclinedError, Paging
from workboard.core.errors import RefusedError, UnavailableError, UnconfirmedError
from workboard.core.forge import (
    Check,
    Comment,
    ForgeDeniedError,
    HeadMovedError,
    HostedForge,
    Issue,
    ItemState,
    Pull,
    PullRef,
    RepoSettings,
    inert_markup,
)
from workboard.core.reviews import Obstacle
from workboard.core.roster.model import MergeMethod
from workboard.core.text import cut, masked_text, one_line, uncoloured

# After a push to the base, such as the merge before this one, a forge takes a moment to test a merge again.
SETTLE_TRIES = 60
SETTLE_PAUSE = 1
MAX_LOG_TAIL = 3000

_MAX_TITLE = 250
_TIME_STAMP = re.compile(r"^\d{4}-\d\d-\d\dT[0-9:.]+Z ", re.MULTILINE)
_HINTS = {
    "protected": "bypass_protection = true in the roster lets an administrator's token past",
    "merge_method": "set merge_method in the roster",
}


class RefusalRule(NamedTuple):
    """What a forge's refusal of a merge means, by a pattern for its words, and how often to ask before believing it."""

    words: str
    code: str
    tries: int = 1


class RestForge(HostedForge, ABC):
    """A forge whose REST API is GitHub's or a copy of it. A subclass gives the constants below, and what differs."""

    HEADERS: ClassVar[Mapping[str, str]]
    PAGING: ClassVar[Paging]
    # The query that lists pull requests by their last update, newest first.
    NEWEST_FIRST: ClassVar[Mapping[str, str]]
    REFUSALS: ClassVar[tuple[RefusalRule, ...]]

    def __init__(self, client: Client, address: Address) -> None:
        self._client = client
        self._address = address
        self._repo = f"/repos/{address.slug}"

    def account(self) -> str:
        return self._client.get("/user", replies.User).login

    def settings(self) -> RepoSettings:
        repo = self._client.get(self._repo, replies.RepoReply)
        allowed: dict[MergeMethod, bool] = {
            "merge": repo.allow_merge_commit and repo.allow_merge_commits,
            "squash": repo.allow_squash_merge,
            "rebase": repo.allow_rebase_merge and repo.allow_rebase,
        }
        methods = tuple(method for method in allowed if allowed[method])
        can_push = (repo.permissions or {}).get("push")
        return RepoSettings(repo.full_name or self._address.slug, methods, can_push, repo.archived)

    def requests_left(self) -> int | None:
        return self._client.cache.requests_left()

    # Pull requests

    def current(self, ref: PullRef) -> Pull:
        if ref.slug and not self._was_named(ref.slug):
            raise RefusedError("wrong_repo", f"{ref.slug}#{ref.number} is not a pull request of {self._address.url}")
        found = self.pull(ref.number) if ref.number else self.latest_pull(ref.branch)
        if found is None:
            raise RefusedError("no_pull_request", f"{self._address.slug} has no pull request from branch {ref.branch}")
        return found

    def pull(self, number: int) -> Pull:
        return self._to_pull(self._get_pull(number))

    def open_pulls(self) -> list[Pull]:
        found = {
            item.number: item for item in self._client.each(f"{self._repo}/pulls", replies.PullReply, state="open")
        }
        return [self._to_pull(found[number]) for number in sorted(found)]

    def recently_ended(self) -> list[Issue]:
        listed = self._client.page(f"{self._repo}/pulls", replies.IssueReply, None, state="closed", **self.NEWEST_FIRST)
        return [replace(_to_issue(item), is_pull=True) for item in listed if item.state == "closed"]

    def propose(self, branch: str, base: str, title: str, body: str) -> Pull:
        title = inert_markup(one_line(title))[:_MAX_TITLE]
        wanted = {"head": branch, "base": base, "title": title, "body": inert_markup(body)}
        try:
            opened = self._client.send("POST", f"{self._repo}/pulls", wanted, replies.PullReply, declines=(409, 422))
        except DeclinedError as declined:
            for pull in self.open_pulls():
                if (pull.branch, pull.base, pull.from_fork) == (branch, base, False):
                    return pull
            raise RefusedError("no_pull_request", f"no pull request opened for {branch}: {declined.reason}") from None
        return self._to_pull(opened)

    def log_tail(self, check: Check) -> str:
        log = ""
        with suppress(UnavailableError):  # logs expire, and a token may see checks without them
            job = self._job_of(check)
            log = self._client.tail(f"{self._repo}/actions/jobs/{job}/logs") if job else ""
        # What follows the last error is the runner tidying up.
        before, error, after = (log or check.summary).rpartition("##[error]")
        said = before + error + after.partition("\n")[0] if error else after
        end = self._client.masked(_TIME_STAMP.sub("", uncoloured(said))).strip()[-4 * MAX_LOG_TAIL :]
        return masked_text(end, sys.maxsize)[-MAX_LOG_TAIL:]  # cut last, so that no half of a secret is left

    # Issues and comments

    def issue(self, number: int) -> Issue:
        item = self._client.get(f"{self._repo}/issues/{number}", replies.IssueReply)
        issue = _to_issue(item)
        if self._client.was_redirected and (
            item.number != number or f"/{self._slug_now()}/".lower() not in issue.url.lower()
        ):
            # Its number there may be another issue's here.
            title = cut(f"transferred to {issue.url}: {issue.title}", 2 * _MAX_TITLE)
            return replace(issue, number=number, title=title, state=ItemState.CLOSED, state_reason="transferred")
        if item.pull_request is not None and item.state == "closed" and "merged_at" not in item.pull_request:
            return replace(issue, state=self.pull(number).state)  # the field is optional in GitHub's description
        return issue

    def open_issues(self, *labels: str) -> list[Issue]:
        # The forge only narrows the list: Gitea ignores a label that it doesn't know, and a comma can't be sent.
        narrow = ",".join(label for label in labels if "," not in label)
        listed = self._issues(state="open", **({"labels": narrow} if narrow else {}))
        wanted = {label.casefold() for label in labels}
        return [issue for issue in listed if wanted <= {label.casefold() for label in issue.labels}]

    def all_issues(self) -> list[Issue]:
        return self._issues(state="all")

    def comments(self, number: int) -> list[Comment]:
        found = {item.id: item for item in self._list_comments(f"{self._repo}/issues/{number}/comments")}
        return [to_comment(found[key]) for key in sorted(found)]

    def review_summaries(self, number: int) -> list[Comment]:
        return [
            Comment(review.id, _login(review.user), review.body, review.html_url, review.submitted_at)
            for review in self._reviews(number)
            if review.body and review.submitted_at
        ]

    def comment(self, number: int, body: str) -> Comment:
        path = f"{self._repo}/issues/{number}/comments"
        return to_comment(self._client.send("POST", path, {"body": body}, replies.CommentReply))

    def edit_comment(self, comment: int, body: str) -> None:
        self._client.send("PATCH", f"{self._repo}/issues/comments/{comment}", {"body": body}, object)

    def delete_comment(self, comment: int) -> None:
        self._client.send("DELETE", f"{self._repo}/issues/comments/{comment}", None, object)

    def close_issue(self, number: int) -> None:
        self._client.send("PATCH", f"{self._repo}/issues/{number}", {"state": "closed"}, object)

    # For each forge to fill in, or to use

    @abstractmethod
    def _list_comments(self, path: str) -> Iterable[replies.CommentReply]: ...

    @abstractmethod
    def _job_of(self, check: Check) -> int | None:
        """The id of the Actions job behind a check, if there is one."""

    def _method_obstacles(self, method: MergeMethod) -> list[Obstacle]:
        try:
            allowed = self.settings().merge_methods
        except ForgeDeniedError:  # then the merge itself will tell
            return []
        message = f"{self._address.slug} does not allow the method {method}, only {' or '.join(allowed) or 'others'}"
        return [] if method in allowed else [obstacle("merge_method", message)]

    def _send_merge(self, pull: Pull, verb: str, wanted: Mapping[str, object]) -> str:
        """Ask for the merge, again while the forge is unsettled, and return its commit."""
        path = f"{self._repo}/pulls/{pull.number}/merge"
        for tries in count(1):
            try:
                self._client.send(verb, path, wanted, object, declines=(405, 409, 422))
                break
            except DeclinedError as declined:
                said = declined.reason
            known = (each for each in self.REFUSALS if re.search(each.words, said, re.IGNORECASE))
            rule = next(known, RefusalRule("", "not_mergeable"))
            if rule.code == "head_moved":
                raise HeadMovedError(pull)
            if tries >= min(rule.tries, SETTLE_TRIES):
                raise RefusedError(rule.code, obstacle(rule.code, f"{pull.name} can't be merged: {said}").message)
            time.sleep(SETTLE_PAUSE)
        return self._merge_commit(pull)

    def _merge_commit(self, pull: Pull) -> str:
        """The commit of a merge that the forge has accepted. Only the pull request itself is believed."""
        try:
            now = self.current(pull.ref)
        except UnavailableError as error:
            raise UnconfirmedError("merge_unconfirmed", error.message) from None
        if now.state is not ItemState.MERGED:
            raise UnconfirmedError("merge_unconfirmed", "the forge took the request but does not show it merged")
        return now.merge_commit or now.head

    def _slug_now(self) -> str:
        """The repository's present name. A forge redirects requests for an earlier one."""
        return self.settings().slug if self._client.was_redirected else self._address.slug

    def _was_named(self, slug: str) -> bool:
        try:
            other = self._client.get(f"/repos/{slug}", replies.RepoReply)
        except ForgeDeniedError:
            return False
        return other.id is not None and other.id == self._client.get(self._repo, replies.RepoReply).id

    def _issues(self, **query: str) -> list[Issue]:
        listed = self._client.each(f"{self._repo}/issues", replies.IssueReply, None, **query)
        found = {item.number: item for item in listed if item.pull_request is None}
        return [_to_issue(found[number]) for number in sorted(found)]

    def _reviews(self, number: int) -> list[replies.Review]:
        listed = self._client.each(f"{self._repo}/pulls/{number}/reviews", replies.Review)
        return [review for review in listed if review.state != "PENDING"]

    def _get_pull(self, number: int | None) -> replies.PullReply:
        return self._client.get(f"{self._repo}/pulls/{number}", replies.PullReply)

    def _to_pull(self, item: replies.PullReply) -> Pull:
        merged = bool(item.merged_at) if item.merged is None else item.merged
        head_repo, base_repo = (side.repo and side.repo.id for side in (item.head, item.base))
        return Pull(
            state=ItemState.MERGED if merged else ItemState(item.state),
            base=item.base.ref,
            branch=item.head.ref,
            head=item.head.sha,
            number=item.number,
            # Not `html_url`: a forge may call itself by another name, and the URL must lead back here later.
            url=self._address.pull_url(item.number),
            title=item.title,
            labels=_names(item.labels),
            draft=bool(item.draft),
            from_fork=head_repo != base_repo,
            merge_commit=item.merge_commit_sha if merged else None,
        )


def obstacle(code: str, message: str) -> Obstacle:
    """An obstacle that names the roster's key for it, if there is one."""
    return Obstacle(code, f"{message} ({_HINTS[code]})" if code in _HINTS else message)


def draft_obstacles(pull: Pull) -> list[Obstacle]:
    return [Obstacle("draft", f"{pull.name} is a draft")] if pull.draft else []


def to_comment(item: replies.CommentReply, thread: str | None = None) -> Comment:
    return Comment(item.id, _login(item.user), item.body or "", item.html_url, item.created_at, thread, item.path)


def _to_issue(item: replies.IssueReply) -> Issue:
    merged = item.merged_at or (item.pull_request or {}).get("merged_at")
    return Issue(
        number=item.number,
        url=item.html_url,
        title=item.title,
        body=item.body or "",
        author=_login(item.user),
        state=ItemState.MERGED if merged else ItemState(item.state),
        labels=_names(item.labels),
        assignees=tuple(user.login for user in item.assignees or ()),
        is_pull=item.pull_request is not None,
        created_at=item.created_at,
        updated_at=item.updated_at,
        closed_at=item.closed_at,
        state_reason=item.state_reason,
        comment_count=item.comments,
    )


def _names(labels: list[replies.Label | str] | None) -> tuple[str, ...]:
    return tuple(label if isinstance(label, str) else label.name for label in labels or ())


def _login(user: replies.User | None) -> str:
    return user.login if user else ""
