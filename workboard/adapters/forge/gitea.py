"""Gitea, and its fork Forgejo."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from itertools import islice
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote, urljoin

from msgspec import Struct

from workboard.adapters.forge import replies
from workboard.adapters.forge.client import Paging
from workboard.adapters.forge.replies import Dated, Id, Sha, Time
from workboard.adapters.forge.rest import SETTLE_TRIES, RefusalRule, RestForge, draft_obstacles, obstacle, to_comment
from workboard.core.checks import judge_checks
from workboard.core.forge import Check, CheckState, Comment, ForgeDeniedError, ItemState, Pull, WorkflowRun
from workboard.core.reviews import Obstacle
from workboard.core.roster.model import MergeMethod

_STATES = {"success": CheckState.PASSED, "skipped": CheckState.PASSED, "pending": CheckState.PENDING}
_ENDED = ("completed", "success", "failure", "cancelled", "skipped")
_RECENTLY_CLOSED = 200


class _Target(Struct):
    sha: Sha


class _Ref(Struct):
    object: _Target


_ONE_REF: Any = tuple[_Ref] | _Ref  # in a list or bare, by the version


class _CommitPage(Struct):
    commit: replies.Commit


class _Branch(Struct):
    required_approvals: int = 0
    enable_status_check: bool = False
    status_check_contexts: list[str] | None = None


class _GiteaStatus(Dated):
    id: Id
    context: str
    status: str
    updated_at: Time
    target_url: str | None = None
    description: str | None = None


class _Job(Struct):
    id: Id
    html_url: str


class _GiteaRun(Dated):
    """A workflow run. Where two fields stand together, the first is Gitea's and the second Forgejo's."""

    id: Id
    status: str
    conclusion: str = ""
    html_url: str = ""
    run_attempt: Id = 0
    event: str = ""

    path: str = ""
    workflow_id: str = ""

    head_sha: Sha = ""
    commit_sha: Sha = ""

    completed_at: Time | None = None
    stopped: Time | None = None


class Gitea(RestForge):
    HEADERS = {"accept": "application/json"}  # noqa: RUF012
    PAGING = Paging("limit", 50)
    NEWEST_FIRST = {"sort": "recentupdate"}  # noqa: RUF012
    REFUSALS = (
        RefusalRule("head out of date", "head_moved"),
        RefusalRule("try again later|push out of date", "not_mergeable", SETTLE_TRIES),
        RefusalRule("behind the base", "behind"),
        RefusalRule("merge style", "merge_method"),
        RefusalRule("not allowed to merge|approvals|status checks|protected files|requested changes", "protected"),
    )

    def pull(self, number: int) -> Pull:
        item = self._get_pull(number)
        pull = self._to_pull(item)
        if pull.state is ItemState.OPEN:
            return pull
        if pull.branch.startswith("refs/pull/"):  # the branch was deleted
            return replace(pull, branch=item.head.label or "")
        if pull.state is ItemState.MERGED:
            # `head.sha` goes on following the branch after the merge; the pull request's own ref stays put.
            path = f"{self._repo}/git/refs/pull/{number}/head"
            refs: tuple[_Ref] | _Ref = self._client.get(path, _ONE_REF)
            return replace(pull, head=(refs if isinstance(refs, _Ref) else refs[0]).object.sha)
        return pull

    def latest_pull(self, branch: str) -> Pull | None:
        # There is no filter by branch, so the search of finished pull requests stops at the recent ones.
        for state, limit in (("open", None), ("closed", _RECENTLY_CLOSED)):
            listed = self._client.each(f"{self._repo}/pulls", replies.PullReply, None, state=state, **self.NEWEST_FIRST)
            for item in islice(listed, limit):
                if item.head.label == branch and not self._to_pull(item).from_fork:
                    return self.pull(item.number)
        return None

    def review_comments(self, number: int) -> list[Comment]:
        return [to_comment(item, _thread(item)) for item in self._diff_comments(number)]

    def unresolved_comments(self, pull: Pull) -> list[Comment]:
        listed = self._diff_comments(pull.number) if pull.number else []
        resolved = {_thread(item) for item in listed if item.resolver}  # only a thread's first comment says so
        return [to_comment(item, _thread(item)) for item in listed if _thread(item) not in resolved]

    def committed_at(self, commit: str) -> datetime:
        path = f"{self._repo}/git/commits/{commit}"
        return self._client.get(path, _CommitPage, stat="false", files="false").commit.committer.date

    def obstacles(self, pull: Pull, method: MergeMethod, *, bypass: bool = False) -> list[Obstacle]:
        unmet = () if bypass else self._unmet_protection(pull)
        protected = [obstacle("protected", f"the protection of {pull.base} wants {what}") for what in unmet]
        return [*draft_obstacles(pull), *self._method_obstacles(method), *protected]

    def merge(
        self, pull: Pull, method: MergeMethod, *, bypass: bool = False, record: Callable[[str], None] | None = None
    ) -> str:
        return self._send_merge(pull, "POST", {"Do": method, "head_commit_id": pull.head, "force_merge": bypass})

    def checks(self, commit: str) -> list[Check]:
        # Not the combined status: it is paged with no link to the next page, and judges its own page alone.
        history = self._client.each(f"{self._repo}/commits/{commit}/statuses", _GiteaStatus, sort="highestindex")
        latest = {item.context: item for item in sorted(history, key=lambda item: item.id)}
        return [_to_check(item, self._address.site, commit) for item in latest.values()]

    def runs(self, commit: str | None = None) -> list[WorkflowRun]:
        path = f"{self._repo}/actions/runs"
        try:
            if commit:
                listed = list(self._client.each(path, _GiteaRun, "workflow_runs", head_sha=commit))
            else:
                listed = self._client.page(path, _GiteaRun, "workflow_runs")
        except ForgeDeniedError as error:
            if error.code != "forge_denied":
                raise
            hint = (
                "Gitea lists runs only to a repository's owner. Watch its pull requests, whose checks anyone can read."
            )
            raise ForgeDeniedError("runs_hidden", error.message, hint) from None
        ended = [(item, item.completed_at or item.stopped) for item in listed if item.status in _ENDED]
        return sorted((_to_run(item, at) for item, at in ended if at), key=lambda run: (run.completed_at, run.id))

    def _job_of(self, check: Check) -> int | None:
        _, runs_path, page = (check.url or "").partition("/actions/runs/")
        if not runs_path:
            return None
        runs = self._client.each(f"{self._repo}/actions/runs", _GiteaRun, "workflow_runs", head_sha=check.commit or "")
        for run in runs:
            for job in self._client.each(f"{self._repo}/actions/runs/{run.id}/jobs", _Job, "jobs"):
                if job.html_url.endswith(runs_path + page):
                    return job.id
        return None

    def _list_comments(self, path: str) -> list[replies.CommentReply]:
        return self._client.get(path, list[replies.CommentReply])  # the one list that is not paged

    def _diff_comments(self, number: int) -> list[replies.CommentReply]:
        reviews = (review.id for review in self._reviews(number) if review.comments_count)
        paths = [f"{self._repo}/pulls/{number}/reviews/{review}/comments" for review in reviews]
        return sorted((item for path in paths for item in self._list_comments(path)), key=lambda item: item.id)

    def _unmet_protection(self, pull: Pull) -> Iterator[str]:
        """The rules of the base that anyone may read and that are not met. Gitea applies the rest at the merge."""
        rules = self._client.get(f"{self._repo}/branches/{quote(pull.base)}", _Branch)
        if rules.required_approvals and pull.number:
            approvals = [each for each in self._reviews(pull.number) if each.state == "APPROVED" and each.official]
            if sum(not each.dismissed for each in approvals) < rules.required_approvals:
                yield f"approving reviews on Gitea: {rules.required_approvals}"
        # Gitea's patterns can say more than ours, and those that do are left to it.
        names = [name for name in rules.status_check_contexts or () if not set(name) & set("[{\\")]
        if rules.enable_status_check and names and judge_checks(self.checks(pull.head), names).obstacles:
            yield f"these checks to pass: {', '.join(names)}"


def _thread(item: replies.CommentReply) -> str:
    return f"{item.path}:{item.position}:{item.original_position}"


def _to_check(item: _GiteaStatus, site: str, commit: str) -> Check:
    state = _STATES.get(item.status, CheckState.FAILED)
    completed_at = None if state is CheckState.PENDING else item.updated_at
    url = item.target_url or None
    if url and url.startswith("/"):  # its own Actions give only a path
        url = urljoin(site, f"/{url.lstrip('/')}")
    return Check(item.context, state, completed_at, url, item.description or "", commit=commit)


def _to_run(item: _GiteaRun, completed_at: datetime) -> WorkflowRun:
    file, _, ref = (item.path or item.workflow_id).partition("@")
    return WorkflowRun(
        id=item.id,
        attempt=item.run_attempt or int(completed_at.timestamp()),  # uncounted, they differ only by their end
        name=PurePosixPath(file).stem,
        file=PurePosixPath(file).name,
        commit=item.head_sha or item.commit_sha,
        conclusion=item.conclusion or item.status,
        completed_at=completed_at,
        url=item.html_url,
        trigger=f"{item.event} {ref}",
    )
