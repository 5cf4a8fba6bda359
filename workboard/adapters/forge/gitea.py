"""Gitea, and its fork Forgejo."""

from dataclasses import replace
from datetime import datetime
from itertools import islice
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import urljoin

from workboard.adapters.forge.client import Paging
from workboard.adapters.forge.rest import RestForge, read_comment, read_time, reads_reply
from workboard.core.forge import Check, CheckState, Comment, ForgeDeniedError, ItemState, Pull, WorkflowRun
from workboard.core.roster.model import MergeMethod

_STATES = {"success": CheckState.PASSED, "skipped": CheckState.PASSED, "pending": CheckState.PENDING}
_ENDED = ("completed", "success", "failure", "cancelled", "skipped")
_RECENTLY_CLOSED = 200


class Gitea(RestForge):
    HEADERS = (("accept", "application/json"),)
    PAGING = Paging("limit", 50)

    @reads_reply
    def pull(self, number: int) -> Pull:
        item = self._client.get(f"{self._repo}/pulls/{number}")
        pull = self._read_pull(item)
        if pull.state is ItemState.OPEN:
            return pull
        if pull.branch.startswith("refs/pull/"):  # the branch was deleted
            return replace(pull, branch=item["head"]["label"])
        if pull.state is ItemState.MERGED:
            # `head.sha` goes on following the branch after the merge; the pull request's own ref stays put.
            refs = self._client.get(f"{self._repo}/git/refs/pull/{number}/head")
            return replace(pull, head=(refs[0] if isinstance(refs, list) else refs)["object"]["sha"])
        return pull

    @reads_reply
    def latest_pull(self, branch: str) -> Pull | None:
        # There is no filter by branch, so the search of finished pull requests stops at the recent ones.
        for state, limit in (("open", None), ("closed", _RECENTLY_CLOSED)):
            for item in islice(self._client.each(f"{self._repo}/pulls", state=state, sort="recentupdate"), limit):
                if item["head"]["label"] == branch and not self._read_pull(item).from_fork:
                    return self.pull(item["number"])
        return None

    def _last_closed_pulls(self) -> list[Any]:
        path = f"{self._repo}/pulls"
        return list(self._client.get(path, state="closed", sort="recentupdate", page=1, limit=self.PAGING.size))

    def _listed_comments(self, path: str) -> list[Any]:
        return list(self._client.get(path))  # the one list that is not paged

    @reads_reply
    def review_comments(self, number: int) -> list[Comment]:
        reviews = f"{self._repo}/pulls/{number}/reviews"
        found = [
            read_comment(item, thread=f"{item['path']}:{item['position']}:{item['original_position']}")
            for review in self._client.each(reviews)
            if review["comments_count"] and review["state"] != "PENDING"
            for item in self._client.get(f"{reviews}/{review['id']}/comments")
        ]
        return sorted(found, key=lambda comment: comment.id)

    @reads_reply
    def checks(self, commit: str) -> list[Check]:
        # Not the combined status: it is paged with no link to the next page, and judges its own page alone.
        history = self._client.each(f"{self._repo}/commits/{commit}/statuses", sort="highestindex")
        latest = {item["context"]: item for item in sorted(history, key=lambda item: item["id"])}
        return [_read_status(item, self._address.site) for item in latest.values()]

    @reads_reply
    def runs(self, commit: str | None = None) -> list[WorkflowRun]:
        path = f"{self._repo}/actions/runs"
        try:
            if commit:
                listed = list(self._client.each(path, "workflow_runs", head_sha=commit))
            else:
                listed = self._client.get(path, page=1, limit=self.PAGING.size)["workflow_runs"]
        except ForgeDeniedError as error:
            if error.code != "forge_denied":
                raise
            hint = (
                "Gitea lists runs only to a repository's owner. Watch its pull requests, whose checks anyone can read."
            )
            raise ForgeDeniedError("runs_hidden", error.message, hint) from None
        found = [_read_run(item) for item in listed if item["status"] in _ENDED]
        return sorted(found, key=lambda run: (run.completed_at, run.id))

    @reads_reply
    def committed_at(self, commit: str) -> datetime:
        item = self._client.get(f"{self._repo}/git/commits/{commit}", stat="false", files="false")
        return read_time(item["commit"]["committer"]["date"])

    def merge(self, pull: Pull, method: MergeMethod) -> None:
        wanted = {"Do": method, "head_commit_id": pull.head}
        self._merge(pull, "POST", wanted, moved="head out of date", unsettled=("try again later", "push out of date"))


def _read_status(item: Any, site: str) -> Check:
    state = _STATES.get(item["status"], CheckState.FAILED)
    completed_at = None if state is CheckState.PENDING else read_time(item["updated_at"])
    url = urljoin(site, item["target_url"]) if item["target_url"] else None  # its own Actions give only a path
    return Check(item["context"], state, completed_at, url)


def _read_run(item: Any) -> WorkflowRun:
    """Runs came after the fork, so each field has Gitea's name and then Forgejo's."""
    file = PurePosixPath((item.get("path") or item["workflow_id"]).partition("@")[0])
    completed_at = read_time(item.get("completed_at") or item["stopped"])
    return WorkflowRun(
        id=item["id"],
        attempt=item.get("run_attempt") or int(completed_at.timestamp()),  # uncounted, they differ only by their end
        name=file.stem,
        file=file.name,
        commit=item.get("head_sha") or item["commit_sha"],
        conclusion=item.get("conclusion") or item["status"],
        completed_at=completed_at,
        url=item["html_url"],
    )
