"""GitHub and GitHub Enterprise: the REST API, and GraphQL for what only that has."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import PurePosixPath
from typing import TypeVar
from urllib.parse import quote

from msgspec import Struct

from workboard.adapters.forge import replies, rest
from workboard.adapters.forge.client import DeclinedError, Paging
from workboard.adapters.forge.replies import Dated, Id, Sha, Time
from workboard.adapters.forge.rest import RefusalRule, RestForge, draft_obstacles, obstacle, to_comment
from workboard.core.checks import PASSING
from workboard.core.errors import RefusedError, UnavailableError
from workboard.core.forge import (
    Check,
    CheckState,
    Comment,
    ForgeDeniedError,
    HeadMovedError,
    ItemState,
    Pull,
    WorkflowRun,
)
from workboard.core.reviews import Obstacle
from workboard.core.roster.model import MergeMethod

T = TypeVar("T")

_MERGEABILITY_TRIES = 10
# By `mergeable_state`. The others are clean, has_hooks, draft, and unstable: a check that isn't required has failed.
_OBSTACLES = {
    "blocked": ("protected", "is blocked by the protection of {base}, such as a required review or check"),
    "behind": ("behind", "is behind {base}, whose protection wants branches up to date"),
    "dirty": ("conflict", "conflicts with {base}"),
    "unknown": ("mergeability_unknown", "is still being tested by GitHub for whether it can be merged"),
}
_PROTECTION = ("blocked", "behind")

_ABOUT_PULL = (
    "query($owner: String!, $name: String!, $number: Int!) "
    "{ repository(owner: $owner, name: $name) { pullRequest(number: $number) { %s } } }"
)
_THREADS = "reviewThreads(last: 100) { nodes { isResolved comments(first: 1) { nodes { databaseId } } } }"
_ENQUEUE = (
    "mutation($pullRequestId: ID!, $expectedHeadOid: GitObjectID!) "
    "{ enqueuePullRequest(input: {pullRequestId: $pullRequestId, expectedHeadOid: $expectedHeadOid}) "
    "{ mergeQueueEntry { id } } }"
)
_DEQUEUE = "mutation($id: ID!) { dequeuePullRequest(input: {id: $id}) { mergeQueueEntry { id } } }"


class _Keyed(Struct):
    id: int | None = None


class _Output(Struct):
    title: str | None = None
    summary: str | None = None


class _CheckRun(Dated):
    """A check run, or an Actions job, which is one under the same id."""

    name: str
    status: str
    id: Id | None = None
    conclusion: str | None = None
    completed_at: Time | None = None
    html_url: str | None = None
    check_suite: _Keyed | None = None
    output: _Output | None = None

    @property
    def suite(self) -> int | None:
        return self.check_suite.id if self.check_suite else None

    @property
    def state(self) -> CheckState:
        if self.status != "completed":
            return CheckState.PENDING
        return CheckState.PASSED if self.conclusion in PASSING else CheckState.FAILED


class _Status(Dated):
    context: str
    state: str
    updated_at: Time | None = None
    target_url: str | None = None
    description: str | None = None


class _Run(Dated):
    id: Id
    path: str
    head_sha: Sha
    status: str | None
    conclusion: str | None
    updated_at: Time
    html_url: str
    name: str | None = None
    run_attempt: Id = 1
    check_suite_id: int | None = None
    event: str | None = None
    head_branch: str | None = None


class _Rule(Struct):
    type: str


class _Queue(Struct, rename="camel"):
    is_merge_queue_enabled: bool = False
    is_in_merge_queue: bool = False


class _ThreadComment(Struct, rename="camel"):
    database_id: int | None = None


class _Thread(Struct, rename="camel"):
    is_resolved: bool
    comments: dict[str, list[_ThreadComment]]


class GitHub(RestForge):
    # Pinned, because version 2026-03-10 drops `merge_commit_sha`.
    HEADERS = {"accept": "application/vnd.github+json", "x-github-api-version": "2022-11-28"}  # noqa: RUF012
    PAGING = Paging("per_page", 100)
    NEWEST_FIRST = {"sort": "updated", "direction": "desc"}  # noqa: RUF012
    REFUSALS = (
        RefusalRule("head branch was modified", "head_moved"),
        RefusalRule("base branch was modified|merge already in progress", "not_mergeable", rest.SETTLE_TRIES),
        RefusalRule("head branch is out of date", "behind", tries=5),  # also said for a moment after a push
        RefusalRule("merge queue", "merge_queue"),
        RefusalRule("(merges|commits) are not allowed|must not contain merge commits|merge method", "merge_method"),
        RefusalRule("required|rule violation|protected branch|not authorized to push", "protected"),
    )

    def account(self) -> str:
        try:
            return super().account()
        except ForgeDeniedError as denied:  # an App's token has no user
            try:
                return self._client.graphql("query { viewer { login } }", replies.User, "viewer").login
            except (ForgeDeniedError, DeclinedError):
                raise denied from None

    def latest_pull(self, branch: str) -> Pull | None:
        def listed(slug: str) -> list[Pull]:
            head = f"{slug.partition('/')[0]}:{branch}"
            found = map(
                self._to_pull, self._client.each(f"{self._repo}/pulls", replies.PullReply, state="all", head=head)
            )
            return [pull for pull in found if pull.branch == branch and not pull.from_fork]

        ours = listed(self._address.slug)
        if not ours and self._client.was_redirected:  # the repository may have a new owner
            ours = listed(self._slug_now())
        return max(ours, key=lambda pull: (pull.state is ItemState.OPEN, pull.number), default=None)

    def review_comments(self, number: int) -> list[Comment]:
        listed = sorted(self._list_comments(f"{self._repo}/pulls/{number}/comments"), key=lambda item: item.id)
        return [to_comment(item, thread=str(item.in_reply_to_id or item.id)) for item in listed]

    def unresolved_comments(self, pull: Pull) -> list[Comment]:
        comments = self.review_comments(pull.number) if pull.number else []
        threads: list[_Thread] = []
        with suppress(ForgeDeniedError, DeclinedError):  # one comment too many is better than one too few
            threads = self._about(pull, _THREADS, list[_Thread], "reviewThreads", "nodes") if comments else []
        firsts = [first for each in threads if each.is_resolved for first in each.comments.get("nodes", ())]
        resolved = {str(first.database_id) for first in firsts}
        return [comment for comment in comments if comment.thread not in resolved]

    def committed_at(self, commit: str) -> datetime:
        return self._client.get(f"{self._repo}/git/commits/{commit}", replies.Commit).committer.date

    def _list_comments(self, path: str) -> Iterator[replies.CommentReply]:
        return self._client.each(path, replies.CommentReply)

    # Merging

    def obstacles(self, pull: Pull, method: MergeMethod, *, bypass: bool = False) -> list[Obstacle]:
        state = self._mergeable_state(pull)
        found = self._method_obstacles(method)
        if (found or state in _PROTECTION) and not bypass and self._has_queue(pull):
            return draft_obstacles(pull)  # the queue has its own method, and lets no token past the protection
        if state in _OBSTACLES and not (bypass and state in _PROTECTION):
            found.append(_state_obstacle(pull, state))
        return [*draft_obstacles(pull), *found]

    def merge(
        self, pull: Pull, method: MergeMethod, *, bypass: bool = False, record: Callable[[str], None] | None = None
    ) -> str | None:
        # GitHub lets an administrator's token past protection and past the queue without being asked to.
        if bypass or not self._has_queue(pull):
            state = None if bypass else self._mergeable_state(pull)
            if state in (*_PROTECTION, "unknown"):
                found = _state_obstacle(pull, state)
                raise RefusedError(found.code, found.message)
            try:
                return self._send_merge(pull, "PUT", {"sha": pull.head, "merge_method": method})
            except RefusedError as refusal:
                if refusal.code != "merge_queue":
                    raise
        self._enqueue(pull)
        return None

    def is_queued(self, pull: Pull) -> bool:
        try:
            return self._queue(pull).is_in_merge_queue
        except DeclinedError as declined:
            raise UnavailableError("forge_unavailable", f"can't read the merge queue: {declined.reason}") from None

    def dequeue(self, pull: Pull) -> None:
        try:
            self._client.graphql(_DEQUEUE, object, id=self._get_pull(pull.number).node_id)
        except DeclinedError as declined:
            if self.is_queued(pull):
                raise RefusedError("queued", f"{pull.name} stays in the merge queue: {declined.reason}") from None

    def _enqueue(self, pull: Pull) -> None:
        now = self._get_pull(pull.number)
        if now.head.sha != pull.head:
            raise HeadMovedError(pull)
        try:
            self._client.graphql(_ENQUEUE, object, pullRequestId=now.node_id, expectedHeadOid=pull.head)
        except DeclinedError as declined:
            if not self.is_queued(pull):
                raise RefusedError("protected", f"the merge queue won't take {pull.name}: {declined.reason}") from None

    def _mergeable_state(self, pull: Pull) -> str | None:
        """Ask until GitHub knows, for a few seconds. It starts to work that out when it is first asked."""
        for _ in range(_MERGEABILITY_TRIES):
            item = self._get_pull(pull.number)
            if item.state != "open":
                return None
            if item.mergeable_state != "unknown":
                break
            time.sleep(rest.SETTLE_PAUSE)
        return item.mergeable_state

    def _has_queue(self, pull: Pull) -> bool:
        with suppress(ForgeDeniedError, DeclinedError):  # an older server has no such field
            return self._queue(pull).is_merge_queue_enabled
        with suppress(ForgeDeniedError):  # REST knows only of queues that a ruleset asks for
            rules = self._client.each(f"{self._repo}/rules/branches/{quote(pull.base, safe='')}", _Rule)
            return any(rule.type == "merge_queue" for rule in rules)
        return False

    def _queue(self, pull: Pull) -> _Queue:
        return self._about(pull, "isMergeQueueEnabled isInMergeQueue", _Queue)

    def _about(self, pull: Pull, wanted: str, into: type[T], *fields: str) -> T:
        owner, _, name = self._slug_now().partition("/")
        path = ("repository", "pullRequest", *fields)
        return self._client.graphql(_ABOUT_PULL % wanted, into, *path, owner=owner, name=name, number=pull.number)

    # Checks

    def checks(self, commit: str) -> list[Check]:
        check_runs = self._check_runs(commit)
        if check_runs is None:
            check_runs = list(self._jobs(commit))
        # The combined status's own `state` is no use: it says pending for a commit that has no statuses.
        statuses = self._client.each(f"{self._repo}/commits/{commit}/status", _Status, "statuses")
        return [*map(_from_check_run, self._without_superseded(commit, check_runs)), *map(_from_status, statuses)]

    def hidden_checks(self, commit: str) -> str | None:
        return "the check runs of apps other than Actions" if self._check_runs(commit) is None else None

    def runs(self, commit: str | None = None) -> list[WorkflowRun]:
        if commit:
            listed = self._runs_of(commit, status="completed")
        else:
            listed = self._client.page(f"{self._repo}/actions/runs", _Run, "workflow_runs", status="completed")
        found = [_to_run(item) for item in listed if item.status == "completed"]
        return sorted(found, key=lambda run: (run.completed_at, run.id))

    def _job_of(self, check: Check) -> int | None:
        return check.job_id

    def _check_runs(self, commit: str) -> list[_CheckRun] | None:
        """A commit's check runs, or None if the token can't call the Checks API, as no fine-grained one can."""
        try:
            return list(self._client.each(f"{self._repo}/commits/{commit}/check-runs", _CheckRun, "check_runs"))
        except ForgeDeniedError as denied:
            if denied.code != "forge_denied":
                raise
            return None

    def _jobs(self, commit: str) -> Iterator[_CheckRun]:
        for run in self._runs_of(commit):
            jobs = list(self._client.each(f"{self._repo}/actions/runs/{run.id}/jobs", _CheckRun, "jobs"))
            if run.status != "completed" and all(job.status == "completed" for job in jobs):  # more are to come
                jobs.append(_CheckRun(run.name or run.path, "queued", html_url=run.html_url))
            for job in jobs:
                job.check_suite = _Keyed(run.check_suite_id)
                yield job

    def _without_superseded(self, commit: str, check_runs: list[_CheckRun]) -> list[_CheckRun]:
        """Drop the failures that a new run of the same workflow has put right, which GitHub lists for good.

        Only a later pass of the same job replaces one. A run that succeeds may have skipped the job, or its matrix.
        """
        failures = [item for item in check_runs if item.state is CheckState.FAILED]
        passes = [item for item in check_runs if item.conclusion == "success"]
        pairs = [(old, new) for old in failures for new in passes if _follows(old, new)]
        if not pairs:
            return check_runs
        try:
            runs = self._runs_of(commit, status="completed")
        except ForgeDeniedError:  # the token may not read Actions, and then every failure stands
            return check_runs
        series = {run.check_suite_id: (run.path, run.event, run.head_branch) for run in runs}
        stale = [old for old, new in pairs if old.suite in series and series[old.suite] == series.get(new.suite)]
        return [item for item in check_runs if item not in stale]

    def _runs_of(self, commit: str, **query: str) -> list[_Run]:
        return list(self._client.each(f"{self._repo}/actions/runs", _Run, "workflow_runs", **query, head_sha=commit))


def _state_obstacle(pull: Pull, state: str) -> Obstacle:
    code, words = _OBSTACLES[state]
    return obstacle(code, f"{pull.name} {words.format(base=pull.base)}")


def _follows(old: _CheckRun, new: _CheckRun) -> bool:
    """Whether `new` is a check of the same name that ended later, in another suite."""
    if old.name != new.name or old.suite == new.suite:
        return False
    before, after = (old.completed_at, old.suite), (new.completed_at, new.suite)
    return all((*before, *after)) and before < after


def _from_check_run(item: _CheckRun) -> Check:
    completed_at = None if item.state is CheckState.PENDING else item.completed_at
    summary = "\n".join(filter(None, (item.output.title, item.output.summary))) if item.output else ""
    return Check(item.name, item.state, completed_at, item.html_url, summary, job_id=item.id)


def _from_status(item: _Status) -> Check:
    state = {"pending": CheckState.PENDING, "success": CheckState.PASSED}.get(item.state, CheckState.FAILED)
    completed_at = None if state is CheckState.PENDING else item.updated_at
    return Check(item.context, state, completed_at, item.target_url, item.description or "")


def _to_run(item: _Run) -> WorkflowRun:
    file = PurePosixPath(item.path.partition("@")[0]).name
    return WorkflowRun(
        id=item.id,
        attempt=item.run_attempt,
        name=item.name or file,
        file=file,
        commit=item.head_sha,
        conclusion=item.conclusion or "unknown",
        completed_at=item.updated_at,  # a run has no completion time of its own
        url=item.html_url,
        trigger=f"{item.event} {item.head_branch}",
    )
