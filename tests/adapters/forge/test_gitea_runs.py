"""A completed run needs an Actions runner, which the real Gitea of the suite lacks; these replies are written out."""

from datetime import UTC, datetime

import pytest

from tests.support.forges.github_server import GitHubServer, Reply
from workboard.adapters.forge.address import Address
from workboard.adapters.forge.connect import connect
from workboard.core.forge import Run

COMMIT, ENDED = "a" * 40, "2026-01-02T03:00:00+02:00"
GITEA = {"path": "ci.yml@refs/heads/main", "head_sha": COMMIT, "status": "completed", "conclusion": "failure"}
FORGEJO = {"workflow_id": "ci.yml", "commit_sha": COMMIT, "status": "failure"}


@pytest.mark.parametrize("ended", [GITEA | {"completed_at": ENDED}, FORGEJO | {"stopped": ENDED}])
def test_a_completed_run_reads_the_same_in_giteas_words_and_forgejos(tmp_path, ended):
    listed = [ended | {"id": 7, "html_url": "link"}, {"id": 8, "status": "waiting"}]
    with GitHubServer({}) as server:
        server.intercept = lambda _: Reply(200, {"workflow_runs": listed})
        runs = connect(Address("gitea", server.url, "acme/api"), tmp_path, {}).runs(COMMIT)
    assert runs == [Run(7, 1, "ci", "ci.yml", COMMIT, "failure", datetime(2026, 1, 2, 1, tzinfo=UTC), "link")]
