"""A repository on the GitHub stand-in. Its branches are a real bare repository's, and its merges are real merges."""

import itertools
from datetime import UTC, datetime

from tests.support.forges.github_server import API, Reply, error, page_of, route
from tests.support.forges.site import BOT, HostedSite, git
from workboard.adapters.forge.address import Address

TOKEN = "stand-in-secret-token"
ACCOUNTS = {TOKEN: BOT}


def stamp(moment=None):
    return f"{moment or datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


class GitHubSite(HostedSite):
    def __init__(self, server, folder, name="api"):
        super().__init__(folder, None, Address("github", server.url, f"acme/{name}"), TOKEN)
        self.server = server
        server.repos[self.slug] = self
        self.items, self.pulls, self.comments, self.review_comments = {}, {}, {}, {}
        self.check_runs, self.statuses, self.reviews, self.runs = {}, {}, {}, []
        self.transferred, self.deleted, self.resolved, self.logs = {}, set(), set(), {}
        self.merge_methods = {"merge", "squash", "rebase"}
        self.queue = None  # a list of numbers, where the base has a merge queue
        self.is_admin = True
        self._id = len(server.repos)
        self._ids = itertools.count(1000)

    # What people and CI do

    def add_issue(self, title, labels=(), body="", login=BOT):
        number = len(self.items) + 1
        self.items[number] = {
            "number": number, "title": title, "body": body, "state": "open", "user": {"login": login}, "assignees": [],
            "html_url": f"{self.address.url}/issues/{number}", "labels": [{"name": name} for name in labels],
            "created_at": stamp(), "updated_at": stamp(),
        }  # fmt: skip
        self.comments[number], self.review_comments[number] = [], []
        return number

    def add_comment(self, number, body, login=BOT):
        self.comments[number].append(self._new_comment(number, body, login))
        return self.comments[number][-1]["id"]

    def add_review_comment(self, number, body, path, author=BOT):
        first = next((comment for comment in self.review_comments[number] if comment["path"] == path), None)
        reply = {"in_reply_to_id": first["id"]} if first else {}
        self.review_comments[number].append(self._new_comment(number, body, author) | {"path": path} | reply)

    def add_review(self, number, body):
        review = self._new_comment(number, body, BOT) | {"state": "COMMENTED"}
        review["submitted_at"] = review.pop("created_at")
        self.reviews.setdefault(number, []).append(review)

    def delete_comment(self, number, comment_id):
        self.comments[number] = [comment for comment in self.comments[number] if comment["id"] != comment_id]

    def add_label(self, number, name):
        self.items[number]["labels"].append({"name": name})

    def close(self, number):
        self.items[number] |= {"state": "closed", "updated_at": stamp(), "closed_at": stamp()}

    def edit_issue(self, number, **fields):
        self.items[number] |= fields | {"updated_at": stamp()}

    def remove_labels(self, number):
        self.edit_issue(number, labels=[])

    def delete_issue(self, number):
        self.deleted.add(number)
        self.close(number)

    def resolve(self, number, path):
        self.resolved |= {comment["id"] for comment in self.review_comments[number] if comment["path"] == path}

    def rename(self, slug):
        """Give the repository another name, or another owner. The old name redirects."""
        self.server.old_names[self.slug] = slug
        self.server.repos[slug] = self.server.repos.pop(self.slug)
        self.slug, self.address = slug, Address("github", self.server.url, slug)

    def transfer(self, number, other):
        self.transferred[number] = f"{API}/repos/{other.slug}/issues/{other.add_issue(self.items[number]['title'])}"
        self.close(number)

    def run_queue(self):
        while self.queue:
            self._land(self.queue.pop(0), "squash")

    def set_check(self, commit, name, state):
        """A commit status: pending, success, failure or error."""
        status = {"context": name, "state": state, "target_url": None, "updated_at": stamp()}
        self.statuses.setdefault(commit, {})[name] = status

    def set_check_run(self, commit, name, conclusion, run_id=1, log=None):
        """A conclusion of None is a run in progress. Each workflow run has a check suite of its own."""
        job = next(self._ids)
        self.logs |= {job: log} if log else {}
        self.check_runs.setdefault(commit, {})[name, run_id] = {
            "name": name, "head_sha": commit, "status": "completed" if conclusion else "in_progress",
            "conclusion": conclusion, "completed_at": conclusion and stamp(), "check_suite": {"id": run_id},
            "id": job, "html_url": f"{self.address.url}/actions/runs/{run_id}/job/{job}",
        }  # fmt: skip

    def add_run(self, commit, name, conclusion, completed_at=None, *, run_id=None, attempt=1, event="push"):
        run_id = run_id or next(self._ids)
        run = {
            "id": run_id, "run_attempt": attempt, "name": name, "path": f".github/workflows/{name}.yml",
            "head_sha": commit, "status": "completed" if conclusion else "in_progress", "conclusion": conclusion,
            "updated_at": stamp(completed_at), "html_url": f"{self.address.url}/actions/runs/{run_id}",
            "check_suite_id": run_id, "event": event, "head_branch": "topic",
        }  # fmt: skip
        self.runs = [run, *(other for other in self.runs if other["id"] != run_id)]
        return run_id

    # The API

    @route("GET", "")
    def _get_repo(self, request, login):
        keys = {"merge": "allow_merge_commit", "squash": "allow_squash_merge", "rebase": "allow_rebase_merge"}
        allowed = {key: method in self.merge_methods for method, key in keys.items()}
        permissions = {"admin": self.is_admin, "push": not login.endswith("[bot]"), "pull": True}
        return Reply(200, {"id": self._id, "full_name": self.slug, "permissions": permissions} | allowed)

    def graphql(self, query, number, variables):
        pull, queue = self.pulls[number], self.queue or []
        if "enqueuePullRequest" in query:
            if self._pull(number)["head"]["sha"] != variables["expectedHeadOid"] or pull.get("state") == "blocked":
                return {"data": None, "errors": [{"type": "UNPROCESSABLE", "message": "Pull request is not ready"}]}
            self.queue.append(number)
            return {"data": {"enqueuePullRequest": {"mergeQueueEntry": {"id": "entry"}}}}
        if "dequeuePullRequest" in query:
            if number not in queue:
                return {"data": None, "errors": [{"type": "UNPROCESSABLE", "message": "Not in the queue"}]}
            queue.remove(number)
            return {"data": {"dequeuePullRequest": {"mergeQueueEntry": {"id": "entry"}}}}
        firsts = [comment["id"] for comment in self.review_comments[number] if "in_reply_to_id" not in comment]
        threads = [{"isResolved": n in self.resolved, "comments": {"nodes": [{"databaseId": n}]}} for n in firsts]
        fields = {
            "isMergeQueueEnabled": self.queue is not None,
            "isInMergeQueue": number in queue,
            "reviewThreads": {"nodes": threads},
        }
        return {"data": {"repository": {"pullRequest": {key: fields[key] for key in fields if key in query}}}}

    @route("GET", "/pulls/{pull_number}")
    def _get_pull(self, request, login, number):
        return Reply(200, self._pull(int(number))) if int(number) in self.pulls else error(404, "Not Found")

    @route("GET", "/pulls")
    def _list_pulls(self, request, login):
        listed = [
            {key: value for key, value in self._pull(number).items() if key not in ("merged", "mergeable_state")}
            for number, pull in reversed(self.pulls.items())
            if request.query.get("state", "open") in ("all", self.items[number]["state"])
            and request.query.get("head") in (None, f"{self.slug.partition('/')[0]}:{pull['branch']}")
        ]
        return page_of(request, listed)

    @route("POST", "/pulls")
    def _open_pull(self, request, login):
        branch, base = request.body["head"], request.body["base"]
        taken = any(
            (pull["branch"], pull["base"], self.items[number]["state"]) == (branch, base, "open")
            for number, pull in self.pulls.items()
        )
        if taken or not self._tip(branch):
            reason = f"A pull request already exists for acme:{branch}." if taken else "The head does not exist."
            return Reply(422, {"message": "Validation Failed", "errors": [{"code": "custom", "message": reason}]})
        number = self.add_issue(request.body["title"], body=request.body.get("body"))
        self.items[number]["html_url"] = f"{self.address.url}/pull/{number}"
        self.pulls[number] = {"branch": branch, "base": base, "head": None, "merge_commit": None, "draft": False}
        return Reply(201, self._pull(number))

    @route("PUT", "/pulls/{pull_number}/merge")
    def _merge(self, request, login, number):
        shown, pull = self._pull(int(number)), self.pulls[int(number)]
        if request.body.get("sha", pull["head"]) != pull["head"]:
            return error(409, "Head branch was modified. Review and try the merge again.")
        method = request.body.get("merge_method", "merge")
        if method not in self.merge_methods:
            kind = "Merge commits" if method == "merge" else f"{method.title()} merges"
            return error(405, f"{kind} are not allowed on this repository.")
        # Unless the rules include administrators, their tokens go past them without asking to.
        if not self.is_admin and self.queue is not None:
            return error(405, "Repository rule violations found\n\nChanges must be made through the merge queue")
        if not self.is_admin and pull.get("state") in ("blocked", "behind"):
            return error(405, "At least 1 approving review is required by reviewers with write access.")
        if shown["state"] != "open" or pull["draft"] or not self._land(int(number), method):
            return error(405, "Pull Request is not mergeable")
        return Reply(200, {"sha": pull["merge_commit"], "merged": True, "message": "Pull Request successfully merged"})

    @route("GET", "/pulls/{pull_number}/comments")
    def _list_review_comments(self, request, login, number):
        return page_of(request, self.review_comments[int(number)])

    @route("GET", "/pulls/{pull_number}/reviews")
    def _list_reviews(self, request, login, number):
        return page_of(request, self.reviews.get(int(number), []))

    @route("GET", "/issues/{issue_number}")
    def _get_issue(self, request, login, number):
        if int(number) in self.deleted:
            return error(410, "This issue was deleted")
        if int(number) in self.transferred:
            return error(301, "Moved Permanently", location=self.transferred[int(number)])
        return Reply(200, self._issue(int(number))) if int(number) in self.items else error(404, "Not Found")

    @route("GET", "/issues")
    def _list_issues(self, request, login):
        wanted = set(filter(None, request.query.get("labels", "").split(",")))
        listed = [
            self._issue(number)
            for number, item in reversed(self.items.items())
            if request.query.get("state", "open") in (item["state"], "all")
            and wanted <= {x["name"] for x in item["labels"]}
        ]
        return page_of(request, listed, cursor=True)

    @route("GET", "/issues/{issue_number}/comments")
    def _list_comments(self, request, login, number):
        return page_of(request, self.comments[int(number)]) if int(number) in self.items else error(404, "Not Found")

    @route("POST", "/issues/{issue_number}/comments")
    def _post_comment(self, request, login, number):
        self.add_comment(int(number), request.body["body"], login)
        return Reply(201, self.comments[int(number)][-1])

    @route("PATCH", "/issues/{issue_number}")
    def _patch_issue(self, request, login, number):
        self.edit_issue(int(number), **request.body)
        return Reply(200, self._issue(int(number)))

    @route("PATCH", "/issues/comments/{comment_id}")
    def _patch_comment(self, request, login, comment_id):
        (comment,) = (each for of_issue in self.comments.values() for each in of_issue if each["id"] == int(comment_id))
        comment |= request.body
        return Reply(200, comment)

    @route("DELETE", "/issues/comments/{comment_id}")
    def _delete_comment(self, request, login, comment_id):
        for number in self.comments:
            self.delete_comment(number, int(comment_id))
        return Reply(204)

    @route("GET", "/commits/{ref}/check-runs")
    def _list_check_runs(self, request, login, commit):
        return page_of(request, list(self.check_runs.get(commit, {}).values()), "check_runs")

    @route("GET", "/commits/{ref}/status")
    def _combined_status(self, request, login, commit):
        statuses = list(self.statuses.get(commit, {}).values())
        states = {status["state"] for status in statuses}
        state = "failure" if states & {"failure", "error"} else "success" if states == {"success"} else "pending"
        return page_of(request, statuses, "statuses", state=state, sha=commit)

    @route("GET", "/actions/runs")
    def _list_runs(self, request, login):
        asked = {key: value for key, value in request.query.items() if key in ("status", "head_sha")}
        return page_of(request, [run for run in self.runs if asked.items() <= run.items()], "workflow_runs")

    @route("GET", "/actions/runs/{run_id}/jobs")
    def _list_jobs(self, request, login, run_id):
        runs = [run for of_commit in self.check_runs.values() for run in of_commit.values()]
        own = [run for run in runs if run["check_suite"]["id"] == int(run_id)]
        return page_of(request, [{key: run[key] for key in run if key != "check_suite"} for run in own], "jobs")

    @route("GET", "/actions/jobs/{job_id}/logs")
    def _get_log(self, request, login, job):
        if int(job) not in self.logs:
            return error(404, "Not Found")
        self.server.downloads[f"/logs/{job}"] = self.logs[int(job)].encode()
        return Reply(302, headers={"location": f"{self.server.storage_url}/logs/{job}"})

    @route("GET", "/git/commits/{commit_sha}")
    def _get_commit(self, request, login, commit):
        moment = datetime.fromtimestamp(int(git(self.origin, "log", "-1", "--format=%ct", commit)), UTC)
        return Reply(200, {"sha": commit, "committer": {"date": stamp(moment)}})

    def _land(self, number, method):
        pull = self.pulls[number]
        onto = self._tip(pull["base"])
        if not (tree := git(self.origin, "merge-tree", "--write-tree", onto, pull["head"], check=False)):
            return False
        parents = ["-p", onto, "-p", pull["head"]] if method == "merge" else ["-p", onto]
        pull["merge_commit"] = git(self.origin, "commit-tree", tree, *parents, "-m", self.items[number]["title"])
        git(self.origin, "update-ref", f"refs/heads/{pull['base']}", pull["merge_commit"], onto)
        self.close(number)
        return True

    def _tip(self, branch):
        return git(self.origin, "rev-parse", "--verify", "-q", f"refs/heads/{branch}", check=False)

    def _new_comment(self, number, body, login):
        comment_id = next(self._ids)
        url = f"{self.items[number]['html_url']}#issuecomment-{comment_id}"
        return {"id": comment_id, "body": body, "user": {"login": login}, "html_url": url, "created_at": stamp()}

    def _merged_at(self, number):
        return self.items[number]["updated_at"] if self.pulls[number]["merge_commit"] else None

    def _issue(self, number):
        pull = {"pull_request": {"merged_at": self._merged_at(number)}} if number in self.pulls else {}
        return self.items[number] | {"comments": len(self.comments[number])} | pull

    def _pull(self, number):
        item, pull = self.items[number], self.pulls[number]
        if item["state"] == "open":
            tip = self._tip(pull["branch"])
            if tip is None:
                self.close(number)
            elif tip != pull["head"]:
                pull["head"] = tip
                git(self.origin, "update-ref", f"refs/pull/{number}/head", tip)
        return item | {
            "head": {"ref": pull["branch"], "sha": pull["head"], "repo": {"id": 2 if pull.get("fork") else 1}},
            "base": {"ref": pull["base"], "repo": {"id": 1}},
            "node_id": f"{self.slug}#{number}",
            "mergeable_state": pull.get("state", "clean") if item["state"] == "open" else "unknown",
            "draft": pull["draft"],
            "merged": bool(pull["merge_commit"]),
            "merged_at": self._merged_at(number),
            "merge_commit_sha": pull["merge_commit"] or "f" * 40,  # an unmerged one has a trial merge here
        }
