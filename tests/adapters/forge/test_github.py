"""GitHub's own resources, and the validation that the stand-in is held to."""

from datetime import UTC, datetime

import pytest
from jsonschema import ValidationError

from tests.support.forges.github_server import Reply, error
from workboard.adapters.forge import rest
from workboard.core.checks import CheckSummary, judge_checks
from workboard.core.forge import CheckState, ItemState

COMMIT = "a" * 40
PULL = "/repos/{owner}/{repo}/pulls/{pull_number}"


@pytest.fixture(params=["github_site", pytest.param("described_github_site", marks=pytest.mark.slow)])
def site(request):
    return request.getfixturevalue(request.param)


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


def test_a_merge_declined_because_the_base_just_moved_is_tried_again_with_the_same_guard(site, monkeypatch):
    monkeypatch.setattr(rest, "SETTLE_PAUSE", 0)
    site.push("wb/1", {"a": "a\n"})
    pull = site.forge().propose("wb/1", "main", "Add a", "")
    declines = [error(405, "Base branch was modified. Review and try the merge again.")]
    site.server.intercept = lambda request: request.method == "PUT" and declines and declines.pop()
    site.forge().merge(pull, "merge")
    assert [(each.body["sha"], each.status) for each in site.server.requests if each.method == "PUT"] == [
        (pull.head, 405),
        (pull.head, 200),
    ]


def test_every_request_pins_the_api_version(site):
    site.forge().open_pulls()
    assert [request.headers["x-github-api-version"] for request in site.server.requests] == ["2022-11-28"]


@pytest.mark.slow
@pytest.mark.parametrize("wrong", [{"state": "merged"}, {"merged": None}, {"head": {"sha": 7}}, {"is_merged": True}])
def test_the_description_rejects_a_reply_that_github_would_not_give(github_description, wrong):
    assert github_description.checked_reply("GET", PULL, 200, {"state": "open"})["state"] == "open"
    with pytest.raises((ValidationError, AssertionError)):
        github_description.checked_reply("GET", PULL, 200, wrong)
