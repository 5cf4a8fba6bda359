"""Gitea's own ways. Replies that need an Actions runner, a race or Forgejo are written out."""

from datetime import UTC, datetime

import pytest

from tests.support.forges.github_server import GitHubServer, Reply, error
from tests.support.world import wait_for
from workboard.adapters.forge import rest
from workboard.adapters.forge.address import Address
from workboard.adapters.forge.connect import connect
from workboard.core.errors import RefusedError, UnconfirmedError
from workboard.core.forge import Check, CheckState, ItemState, Pull, PullRef

COMMIT, ENDED, LATER = "a" * 40, "2026-01-02T03:00:00+02:00", "2026-01-02T04:00:00+02:00"
GITEA = {"path": "ci.yml@refs/heads/main", "head_sha": COMMIT, "status": "completed", "conclusion": "failure"}
FORGEJO = {"workflow_id": "ci.yml", "commit_sha": COMMIT, "status": "failure"}
WORKFLOW = "on: [push]\njobs:\n  test:\n    runs-on: any\n    steps:\n      - run: 'true'\n"


@pytest.fixture
def server():
    with GitHubServer({}) as server:
        yield server


@pytest.fixture
def forge(server, tmp_path):
    return connect(Address("gitea", server.url, "acme/api"), tmp_path, {})


@pytest.mark.parametrize(("fields", "end"), [(GITEA | {"run_attempt": 0}, "completed_at"), (FORGEJO, "stopped")])
def test_a_run_reads_the_same_in_giteas_words_and_forgejos_and_a_rerun_is_another_attempt(server, forge, fields, end):
    listed = [fields | {"id": 7, "html_url": "link", end: ENDED}, {"id": 8, "status": "waiting"}]
    server.intercept = lambda _: Reply(200, {"workflow_runs": listed})
    (run,) = forge.runs(COMMIT)
    assert (run.id, run.name, run.file, run.commit, run.conclusion) == (7, "ci", "ci.yml", COMMIT, "failure")
    assert run.completed_at == datetime(2026, 1, 2, 1, tzinfo=UTC)
    listed[0][end] = LATER
    assert forge.runs(COMMIT)[0].attempt > run.attempt


def test_a_merge_that_lost_the_race_for_the_base_is_tried_again(server, forge, monkeypatch):
    monkeypatch.setattr(rest, "SETTLE_PAUSE", 0)
    replies = [Reply(200), error(409, "merge push out of date")]
    server.intercept = lambda request: replies.pop() if request.method == "POST" else error(502, "Bad gateway")
    with pytest.raises(UnconfirmedError):  # accepted, and then not seen
        forge.merge(Pull(ItemState.OPEN, "main", "wb/1", COMMIT, 1), "merge")
    assert [each.body["head_commit_id"] for each in server.requests if each.body] == [COMMIT, COMMIT]


@pytest.mark.slow
def test_a_run_that_a_later_push_cancels_is_read_and_its_job_has_a_whole_link(gitea_site):
    forge = gitea_site.forge()
    head = gitea_site.push("topic", {".gitea/workflows/ci.yml": WORKFLOW})
    (job,) = wait_for(lambda: forge.checks(head))
    assert forge.runs(head) == []
    gitea_site.push("topic", {"a": "a\n"})
    (run,) = wait_for(lambda: forge.runs(head))
    assert (run.name, run.commit, run.conclusion) == ("ci", head, "cancelled")
    assert job.url.startswith(run.url)
    assert forge._job_of(job)


def test_a_failed_job_is_found_by_its_link_and_gives_its_log(server, forge):
    page = "/acme/api/actions/runs/3/jobs/1"
    answers = {
        "/runs": {"workflow_runs": [GITEA | {"id": 7}]},
        "/runs/7/jobs": {"jobs": [{"id": 40, "html_url": f"{page}0"}, {"id": 41, "html_url": f"http://a{page}"}]},
        "/jobs/41/logs": b"2026-01-02T03:00:00.0000000Z 1 failed\n",
    }
    server.intercept = lambda request: Reply(200, answers[request.path.partition("/actions")[2]])
    assert forge.log_tail(Check("ci", CheckState.FAILED, url=server.url + page, commit=COMMIT)) == "1 failed"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rules", "foreseen", "code"),
    [
        ({"required_approvals": 1}, ["protected"], "protected"),
        ({"enable_status_check": True, "status_check_contexts": ["ci*"]}, ["protected"], "protected"),
        ({"block_on_outdated_branch": True}, [], "behind"),
    ],
)
def test_the_owners_token_goes_past_protection_only_when_asked(gitea_site, rules, foreseen, code):
    site, forge = gitea_site, gitea_site.forge()
    site.push("wb/1", {"a": "a\n"})
    base = site.push("main", {"b": "b\n"})
    site.protect(**rules)
    pull = forge.propose("wb/1", "main", "Add a", "")
    assert [each.code for each in forge.obstacles(pull, "merge")] == foreseen
    with pytest.raises(RefusedError) as refused:
        forge.merge(pull, "merge")
    assert (refused.value.code, site.tip()) == (code, base), refused.value.message
    assert forge.obstacles(pull, "merge", bypass=True) == []
    assert forge.merge(pull, "merge", bypass=True) == site.tip() != base


@pytest.mark.slow
def test_a_renamed_repository_that_only_squashes_names_the_method_and_then_merges(gitea_site):
    site, forge = gitea_site, gitea_site.forge()
    site.push("wb/1", {"a": "a\n"})
    pull = forge.propose("wb/1", "main", "Add a", "")
    site.edit(name=f"{site.slug.partition('/')[2]}-new", has_pull_requests=True, allow_merge_commits=False)
    assert forge.settings().slug == f"{site.slug}-new"
    assert forge.current(PullRef("", "", pull.number, slug=f"{site.slug}-new")).head == pull.head
    assert forge.issue(pull.number).state is ItemState.OPEN
    assert [each.code for each in forge.obstacles(pull, "merge")] == ["merge_method"]
    with pytest.raises(RefusedError, match="merge_method"):
        forge.merge(pull, "merge")
    assert forge.merge(pull, "squash") == site.tip()
