"""GitHub's own resources, and the validation that the stand-in is held to."""

import json
import subprocess
from datetime import UTC, datetime

import pytest
from jsonschema import ValidationError

from tests.support import tools
from tests.support.forges.github import TOKEN, GitHubSite
from tests.support.forges.github_server import GitHubServer, Reply, error
from workboard.adapters.forge import rest
from workboard.core.checks import CheckSummary, failed_checks, failed_runs, judge_checks
from workboard.core.errors import RefusedError
from workboard.core.forge import CheckState, ForgeDeniedError, HeadMovedError, ItemState, PullRef

COMMIT = "a" * 40
PULL = "/repos/{owner}/{repo}/pulls/{pull_number}"


@pytest.fixture(params=["github_site", pytest.param("described_github_site", marks=pytest.mark.slow)])
def site(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def pull(site, monkeypatch):
    monkeypatch.setattr(rest, "SETTLE_PAUSE", 0)
    site.push("wb/1", {"a": "a\n"})
    return site.forge().propose("wb/1", "main", "Add a", "")


def obstacles(site, pull, method="merge", **options):
    return [each.code for each in site.forge().obstacles(pull, method, **options)]


def refusal(site, pull, method="merge", **options):
    with pytest.raises(RefusedError) as refused:
        site.forge().merge(pull, method, **options)
    assert site.pulls[pull.number]["merge_commit"] is None
    return refused.value


def test_check_runs_and_statuses_are_both_read_to_their_last_page(site):
    for number in range(153):
        site.set_check_run(COMMIT, f"job {number}", "timed_out" if number == 152 else "success")
    site.set_check_run(COMMIT, "running", None)
    site.set_check(COMMIT, "external", "pending")
    standing = judge_checks(site.forge().checks(COMMIT), [])
    assert (standing.failed, standing.pending) == (("job 152",), ("external", "running"))


def test_a_commit_with_only_check_runs_is_not_pending(site):
    site.set_check_run(COMMIT, "ci", "success")
    assert judge_checks(site.forge().checks(COMMIT), ["ci"]) == CheckSummary((), (), ())


@pytest.mark.parametrize(
    ("workflow", "event", "job", "failed"),
    [
        ("ci", "push", "success", ()),
        ("ci", "push", "skipped", ("test",)),
        ("ci", "pull_request", "success", ("test",)),
        ("docs", "push", "success", ("test",)),
    ],
)
def test_a_failure_stands_until_a_new_run_of_the_same_workflow_and_event_passes(site, workflow, event, job, failed):
    site.set_check_run(COMMIT, "test", "failure", site.add_run(COMMIT, "ci", "failure"))
    site.set_check_run(COMMIT, "test", job, site.add_run(COMMIT, workflow, "success", event=event))
    forge = site.forge()
    assert judge_checks(forge.checks(COMMIT), []).failed == failed
    site.set_check_run(COMMIT, "lint", "failure", site.add_run(COMMIT, workflow, "failure", event=event))
    assert "lint" in judge_checks(forge.checks(COMMIT), []).failed


def test_a_failed_job_of_a_matrix_stands_when_a_new_run_skips_the_matrix(github_site):
    site = github_site
    site.set_check_run(COMMIT, "test (3.11)", "failure", site.add_run(COMMIT, "ci", "failure"))
    edited = site.add_run(COMMIT, "ci", "success")
    site.set_check_run(COMMIT, "title", "success", edited)
    site.set_check_run(COMMIT, "test", "skipped", edited)
    assert judge_checks(site.forge().checks(COMMIT), ["test*"]).failed == ("test (3.11)",)


def test_a_failure_stands_if_it_came_after_the_pass(github_site):
    site = github_site
    rerun, newer = site.add_run(COMMIT, "ci", "failure", attempt=2), site.add_run(COMMIT, "ci", "success")
    site.set_check_run(COMMIT, "test", "success", newer)
    site.set_check_run(COMMIT, "test", "failure", rerun)
    site.check_runs[COMMIT]["test", newer]["completed_at"] = "2020-01-01T00:00:00Z"
    assert judge_checks(site.forge().checks(COMMIT), []).failed == ("test",)


def test_checks_are_judged_without_their_links(github_site):
    runs = [{"name": "a", "status": "queued"}, {"name": "b", "status": "completed", "conclusion": "failure"}]
    listed = {"check_runs": runs, "statuses": [{"context": "c", "state": "pending"}]}
    github_site.server.intercept = lambda _: Reply(200, listed)
    assert judge_checks(github_site.forge().checks(COMMIT), []) == CheckSummary(("b",), ("a", "c"), ())


def test_a_merged_pull_request_is_not_taken_for_closed_where_its_issue_does_not_say(github_site):
    site, forge = github_site, github_site.forge()
    site.push("wb/1", {"a": "a\n"})
    pull = forge.propose("wb/1", "main", "Add a", "")
    forge.merge(pull, "merge")
    terse = Reply(200, site.items[pull.number] | {"pull_request": {}})
    site.server.intercept = lambda request: "/issues/" in request.path and terse
    assert forge.issue(pull.number).state is ItemState.MERGED


def test_an_unfamiliar_conclusion_has_not_passed(github_site):
    github_site.set_check_run(COMMIT, "ci", "probably_fine")
    assert [check.state for check in github_site.forge().checks(COMMIT)] == [CheckState.FAILED]


def test_completed_runs_come_by_completion_time_and_a_rerun_has_a_new_attempt(site):
    early, late = datetime(2026, 1, 1, tzinfo=UTC), datetime(2026, 1, 2, tzinfo=UTC)
    first = site.add_run(COMMIT, "ci", "failure", early)
    second = site.add_run("b" * 40, "docs", "success", early)
    site.add_run(COMMIT, "running", None)
    site.add_run(COMMIT, "ci", "success", late, run_id=first, attempt=2)
    forge = site.forge()
    assert [(run.id, run.attempt, run.completed_at) for run in forge.runs()] == [(second, 1, early), (first, 2, late)]
    assert [(run.name, run.file, run.conclusion) for run in forge.runs(COMMIT)] == [("ci", "ci.yml", "success")]


@pytest.mark.parametrize(
    ("status", "words", "code"),
    [(405, "Base branch was modified.", "not_mergeable"), (409, "Head branch is out of date.", "behind")],
)
def test_a_merge_that_github_is_not_ready_for_is_tried_again_with_the_same_guard(site, pull, status, words, code):
    decline = error(status, f"{words} Review and try the merge again.")
    site.server.intercept = lambda request: request.method == "PUT" and decline
    assert refusal(site, pull).code == code
    once = [decline]
    site.server.intercept = lambda request: request.method == "PUT" and once and once.pop()
    assert site.forge().merge(pull, "merge") == site.tip()
    assert {each.body["sha"] for each in site.server.requests if each.method == "PUT"} == {pull.head}


@pytest.mark.parametrize(("state", "code"), [("blocked", "protected"), ("behind", "behind")])
def test_an_administrators_token_goes_past_protection_only_when_asked(site, pull, state, code):
    site.pulls[1]["state"] = state
    assert (obstacles(site, pull), refusal(site, pull).code) == ([code], code)
    assert obstacles(site, pull, bypass=True) == []
    site.is_admin = False
    assert refusal(site, pull, bypass=True).code == "protected"
    site.is_admin = True
    assert site.forge().merge(pull, "merge", bypass=True) == site.tip()


@pytest.mark.parametrize(
    ("state", "codes"),
    [("dirty", ["conflict"]), ("unknown", ["mergeability_unknown"]), ("unstable", []), ("has_hooks", [])],
)
def test_the_other_mergeable_states(site, pull, state, codes):
    site.pulls[1]["state"] = state
    assert obstacles(site, pull) == obstacles(site, pull, bypass=True) == codes


def test_a_state_that_is_unknown_is_waited_for_and_never_merged_on(site, pull):
    site.pulls[1]["state"] = "unknown"
    assert refusal(site, pull).code == "mergeability_unknown"
    states = ["blocked", "unknown"]
    site.server.intercept = lambda _: states and site.pulls[1].update(state=states.pop())
    assert obstacles(site, pull) == ["protected"]


def test_a_method_that_the_repository_does_not_allow_names_the_setting(site, pull):
    site.merge_methods = {"squash"}
    (found,) = site.forge().obstacles(pull, "merge")
    assert "only squash (set merge_method" in found.message
    assert (found.code, refusal(site, pull).code, obstacles(site, pull, "squash")) == ("merge_method",) * 2 + ([],)


@pytest.mark.parametrize("is_admin", [True, False])
def test_where_there_is_a_merge_queue_a_merge_joins_it(site, pull, is_admin):
    site.queue, site.is_admin, forge = [], is_admin, site.forge()
    assert (forge.merge(pull, "merge"), forge.is_queued(pull)) == (None, True)
    for _ in range(2):
        forge.dequeue(pull)
    assert not forge.is_queued(pull)
    assert forge.merge(pull, "merge", bypass=not is_admin) is None
    assert forge.current(pull.ref).state is ItemState.OPEN
    site.run_queue()
    assert (forge.current(pull.ref).merge_commit, forge.is_queued(pull)) == (site.tip(), False)


def test_a_queue_takes_neither_a_blocked_pull_request_nor_a_head_that_moved(site, pull):
    site.queue, site.pulls[1]["state"] = [], "blocked"
    assert refusal(site, pull).code == "protected"
    site.push("wb/1", {"unreviewed": "x\n"})
    assert isinstance(refusal(site, pull), HeadMovedError)
    assert site.queue == []


def test_a_token_without_the_checks_api_reads_jobs_and_statuses(site):
    site.server.denied = {"/check-runs": "checks=read"}
    site.set_check_run(COMMIT, "test", "failure", site.add_run(COMMIT, "ci", "failure", event="pull_request"))
    site.set_check_run(COMMIT, "test", "success", site.add_run(COMMIT, "ci", "success"))
    site.set_check_run(COMMIT, "lint", "failure", site.add_run(COMMIT, "style", "failure"))
    site.set_check_run(COMMIT, "lint", "success", site.add_run(COMMIT, "style", "success"))
    site.add_run(COMMIT, "no job yet", None)
    site.set_check(COMMIT, "external", "error")
    forge = site.forge()
    assert judge_checks(forge.checks(COMMIT), []) == CheckSummary(("external", "test"), ("no job yet",), ())
    assert [(run.name, run.trigger) for run in failed_runs(forge.runs(COMMIT))] == [("ci", "pull_request topic")]
    site.server.denied["/actions/"] = "actions=read"
    with pytest.raises(ForgeDeniedError) as denied:
        forge.checks(COMMIT)
    assert "actions=read" in denied.value.hint


def test_an_apps_token_has_its_bots_account(site):
    site.server.accounts = {TOKEN: "merger[bot]"}
    assert site.forge().account() == "merger[bot]"


def test_a_log_ends_at_its_error_with_no_token_in_it_or_sent_for_it(github_site):
    site, stamp = github_site, "2026-01-02T03:00:00.1234567Z"
    lines = ["noise"] * 20_000 + ["DB_PASSWORD=hunter22", f"\x1b[31m{TOKEN} ghp_{'a' * 36}\x1b[0m\0"]
    lines += ["##[error]Exit 1", "Cleaning up"]
    site.set_check_run(COMMIT, "test", "failure", log="".join(f"{stamp} {line}\n" for line in lines))
    site.set_check_run(COMMIT, "expired", "failure")
    forge = site.forge()
    with GitHubServer({}) as storage:
        storage.downloads, site.server.storage_url = site.server.downloads, storage.url
        tail, none = map(forge.log_tail, failed_checks(forge.checks(COMMIT), []))
    assert tail.endswith("noise\nDB_PASSWORD=***\n*** ***\\x00\n##[error]Exit 1")
    assert (len(tail), none) == (rest.MAX_LOG_TAIL, "")
    assert ["authorization" in request.headers for request in storage.requests] == [False]


def test_a_resolved_thread_is_left_out_with_its_replies(site, pull):
    for body, path in (("why?", "a"), ("and this?", "b"), ("because", "a")):
        site.add_review_comment(pull.number, body, path)
    site.resolve(pull.number, "a")
    assert [comment.body for comment in site.forge().unresolved_comments(pull)] == ["and this?"]


def test_a_repository_with_a_new_name_and_owner_works_by_either_name(site, pull, tmp_path):
    by_old_name = site.forge()
    GitHubSite(site.server, tmp_path / "other", "other")
    site.rename("corp/service")
    issue = site.add_issue("Still here")
    assert (by_old_name.latest_pull("wb/1").number, by_old_name.issue(issue).state) == (1, ItemState.OPEN)
    assert site.forge().current(PullRef("", "", 1, slug="acme/api")).head == pull.head
    with pytest.raises(RefusedError, match="not a pull request of"):
        site.forge().current(PullRef("", "", 1, slug="acme/other"))
    assert by_old_name.merge(pull, "merge") == site.tip()


@pytest.mark.parametrize("earlier_issues", [0, 1])
def test_a_transferred_issue_is_closed_here_under_its_own_number(github_site, tmp_path, earlier_issues):
    other = GitHubSite(github_site.server, tmp_path / "other", "other")
    for _ in range(earlier_issues):
        other.add_issue("Theirs")
    github_site.transfer(github_site.add_issue("Ours"), other)
    issue = github_site.forge().issue(1)
    assert (issue.number, issue.state) == (1, ItemState.CLOSED)
    assert issue.title == f"transferred to {other.address.url}/issues/{earlier_issues + 1}: Ours"


@pytest.mark.slow
def test_every_graphql_document_fits_githubs_published_schema(github_site):
    site, forge = github_site, github_site.forge()
    site.queue, site.server.accounts = [], {TOKEN: "merger[bot]"}
    site.push("wb/1", {"a": "a\n"})
    pull = forge.propose("wb/1", "main", "Add a", "")
    site.add_review_comment(1, "why?", "a")
    forge.account(), forge.merge(pull, "merge"), forge.dequeue(pull), forge.unresolved_comments(pull)
    documents = [*{each.body["query"] for each in site.server.requests if "graphql" in each.path}, "{ nonsense }"]
    script = (
        "import {validate} from '@octokit/graphql-schema';"
        "console.log(JSON.stringify(JSON.parse(process.argv[1]).map(each => validate(each).length)))"
    )
    node = ["node", "--input-type=module", "-e", script, json.dumps(documents)]
    assert json.loads(subprocess.check_output(node, cwd=tools.npm("@octokit/graphql-schema@16.0.0"))) == [0] * 5 + [1]


def test_every_request_pins_the_api_version(site):
    site.forge().open_pulls()
    assert [request.headers["x-github-api-version"] for request in site.server.requests] == ["2022-11-28"]


@pytest.mark.slow
@pytest.mark.parametrize("wrong", [{"state": "merged"}, {"merged": None}, {"head": {"sha": 7}}, {"is_merged": True}])
def test_the_description_rejects_a_reply_that_github_would_not_give(github_description, wrong):
    assert github_description.checked_reply("GET", PULL, 200, {"state": "open"})["state"] == "open"
    with pytest.raises((ValidationError, AssertionError)):
        github_description.checked_reply("GET", PULL, 200, wrong)
