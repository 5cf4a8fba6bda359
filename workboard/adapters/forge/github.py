"""GitHub and GitHub Enterprise, through the REST API."""

from datetime import datetime
from pathlib import PurePosixPath
from typing import Any

from workboard.adapters.forge.client import Paging
from workboard.adapters.forge.rest import RestForge, read_comment, read_time, reads_reply
from workboard.core.forge import Check, CheckState, Comment, ForgeDeniedError, ItemState, Pull, WorkflowRun
from workboard.core.roster.model import MergeMethod

# The conclusions that GitHub's own branch protection accepts. Any other, known or not, has not passed.
_PASSING = ("success", "neutral", "skipped")


class GitHub(RestForge):
    # Pinned, because version 2026-03-10 drops `merge_commit_sha`.
    HEADERS = (("accept", "application/vnd.github+json"), ("x-github-api-version", "2022-11-28"))
    PAGING = Paging("per_page", 100)

    @reads_reply
    def latest_pull(self, branch: str) -> Pull | None:
        owner = self._slug.partition("/")[0]
        listed = map(self._read_pull, self._client.each(f"{self._repo}/pulls", state="all", head=f"{owner}:{branch}"))
        ours = [pull for pull in listed if pull.branch == branch and not pull.from_fork]
        return max(ours, key=lambda pull: (pull.state is ItemState.OPEN, pull.number), default=None)

    def _last_closed_pulls(self) -> list[Any]:
        path = f"{self._repo}/pulls"
        return list(self._client.get(path, state="closed", sort="updated", direction="desc", per_page=self.PAGING.size))

    def _listed_comments(self, path: str) -> list[Any]:
        return list(self._client.each(path))

    @reads_reply
    def review_comments(self, number: int) -> list[Comment]:
        listed = self._client.each(f"{self._repo}/pulls/{number}/comments")
        found = [read_comment(item, thread=str(item.get("in_reply_to_id") or item["id"])) for item in listed]
        return sorted(found, key=lambda comment: comment.id)

    @reads_reply
    def checks(self, commit: str) -> list[Check]:
        # The combined status's own `state` is no use: it says pending for a commit that has no statuses.
        runs = list(self._client.each(f"{self._repo}/commits/{commit}/check-runs", "check_runs"))
        statuses = self._client.each(f"{self._repo}/commits/{commit}/status", "statuses")
        return [*map(_read_check_run, self._without_superseded(commit, runs)), *map(_read_status, statuses)]

    @reads_reply
    def runs(self, commit: str | None = None) -> list[WorkflowRun]:
        if commit:
            listed = self._completed_runs(commit)
        else:
            path = f"{self._repo}/actions/runs"
            listed = self._client.get(path, status="completed", per_page=self.PAGING.size)["workflow_runs"]
        found = [_read_run(item) for item in listed if item["status"] == "completed"]
        return sorted(found, key=lambda run: (run.completed_at, run.id))

    @reads_reply
    def committed_at(self, commit: str) -> datetime:
        return read_time(self._client.get(f"{self._repo}/git/commits/{commit}")["committer"]["date"])

    def merge(self, pull: Pull, method: MergeMethod) -> None:
        wanted = {"sha": pull.head, "merge_method": method}
        self._merge(pull, "PUT", wanted, moved="head", unsettled=("base branch was modified",))

    def _without_superseded(self, commit: str, check_runs: list[Any]) -> list[Any]:
        """A new run of a workflow, as after a title is edited, leaves the old run's failures listed for good.

        Only a later pass of the same job replaces one. A run that succeeds may have skipped the job, or its matrix.
        """
        failures = [item for item in check_runs if _read_check_run(item).state is CheckState.FAILED]
        passes = [item for item in check_runs if item.get("conclusion") == "success"]
        pairs = [(old, new) for old in failures for new in passes if _follows(old, new)]
        if not pairs:
            return check_runs
        try:
            series = {run.get("check_suite_id"): _series(run) for run in self._completed_runs(commit)}
        except ForgeDeniedError:  # the token may not read Actions, and then every failure stands
            return check_runs
        stale = [old for old, new in pairs if _suite(old) in series and series[_suite(old)] == series.get(_suite(new))]
        return [item for item in check_runs if item not in stale]

    def _completed_runs(self, commit: str) -> list[Any]:
        path = f"{self._repo}/actions/runs"
        return list(self._client.each(path, "workflow_runs", status="completed", head_sha=commit))


def _follows(old: Any, new: Any) -> bool:
    """Whether `new` is a check of the same name that ended later, in another suite."""
    if old["name"] != new["name"] or _suite(old) == _suite(new):
        return False
    before, after = ((_read_check_run(item).completed_at, _suite(item)) for item in (old, new))
    return all((*before, *after)) and before < after


def _suite(check_run: Any) -> Any:
    return (check_run.get("check_suite") or {}).get("id")


def _series(run: Any) -> tuple[Any, ...]:
    """Runs for a push and for a pull request test different things, and neither replaces the other."""
    return run["path"], run.get("event"), run.get("head_branch")


def _read_check_run(item: Any) -> Check:
    if item["status"] != "completed":
        return Check(item["name"], CheckState.PENDING, None, item.get("html_url"))
    state = CheckState.PASSED if item["conclusion"] in _PASSING else CheckState.FAILED
    completed_at = read_time(item["completed_at"]) if item.get("completed_at") else None
    return Check(item["name"], state, completed_at, item.get("html_url"))


def _read_status(item: Any) -> Check:
    if item["state"] == "pending":
        return Check(item["context"], CheckState.PENDING, None, item.get("target_url"))
    state = CheckState.PASSED if item["state"] == "success" else CheckState.FAILED
    return Check(item["context"], state, read_time(item["updated_at"]), item.get("target_url"))


def _read_run(item: Any) -> WorkflowRun:
    file = PurePosixPath(item["path"].partition("@")[0]).name
    return WorkflowRun(
        id=item["id"],
        attempt=item.get("run_attempt", 1),
        name=item.get("name") or file,
        file=file,
        commit=item["head_sha"],
        conclusion=item["conclusion"] or "unknown",
        completed_at=read_time(item["updated_at"]),  # a run has no completion time of its own
        url=item["html_url"],
    )
