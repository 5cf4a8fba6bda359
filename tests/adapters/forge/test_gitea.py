"""Gitea's own ways. Replies that need an Actions runner, a race or Forgejo are written out."""

from datetime import UTC, datetime

import pytest

from tests.support.forges.github_server import GitHubServer, Reply, error
from tests.support.world import wait_for
from workboard.adapters.forge import rest
from workboard.adapters.forge.address import Address
from workboard.adapters.forge.connect import connect
from workboard.core.errors import UnconfirmedError
from workboard.core.forge import ItemState, Pull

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
