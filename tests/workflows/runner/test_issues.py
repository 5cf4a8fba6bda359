"""What is particular to work from a forge."""

from pathlib import Path

import pytest

from tests.support.forges.github_server import error
from tests.support.remotes import BareRemote, refs_of
from workboard.core.claims import key_digest
from workboard.core.errors import InvalidError, RefusedError
from workboard.workflows.runner.issues import Issues
from workboard.workflows.runner.work import RunOutcome


def test_pull_request_from_the_issues_branch_completes_it(issues):
    item = issues.add()
    claim = issues.provider().acquire([item], 0)
    issues.site.push("wb/issue-1", {"fix": "x"})
    issues.site.forge().propose("wb/issue-1", "main", "Fix", "")
    assert [settled.outcome for settled in claim.settle("it exited")] == [RunOutcome.COMPLETED]
    assert issues.outcomes("true") == []


def test_next_attempt_starts_from_the_pushed_branch(issues):
    issues.add()
    issues.site.push("wb/issue-1", {"half": "done so far"})
    assert Path(issues.run("cat half").json["runs"][0]["log"]).read_text() == "done so far"


def test_issue_finished_after_it_was_listed_is_not_started(issues):
    item = issues.add()
    provider = issues.provider()
    assert provider.candidates(()) == [item]
    issues.site.close(item.number)
    with pytest.raises(RefusedError, match="closed"):
        provider.acquire([item], 0)
    assert not issues.is_claimed(item)


def test_issue_that_someone_has_taken_on_is_left_to_them(issues):
    issues.site.items[issues.add().number]["assignees"] = [{"login": "someone"}]
    assert issues.provider().candidates(()) == []


@pytest.mark.slow
def test_edit_gives_an_exhausted_issue_new_attempts(issues):
    item = issues.add()
    assert issues.outcomes("false", "--max-attempts", "1") == ["exhausted"]
    issues.site.items[item.number]["body"] = "A clearer description."
    assert issues.outcomes(issues.finish, "--max-attempts", "1") == ["completed"]
    assert refs_of(issues.site.origin) == ["refs/heads/main"]


def test_claims_go_to_the_claims_remote_alone(issues, tmp_path):
    item, remote = issues.add(), BareRemote(tmp_path / "claims.git")
    (run,) = issues.run(f"git ls-remote {remote.url}", "--remote", remote.url).json["runs"]
    assert key_digest(item.key) in Path(run["log"]).read_text()
    assert refs_of(issues.site.origin) == ["refs/heads/main"]


def test_what_could_not_be_claimed_is_never_started(issues, tmp_path):
    issues.add()
    rejecting = BareRemote(tmp_path / "claims.git")
    rejecting.hook("update", "exit 1")
    for remote, hint in ((rejecting.url, "refs/heads/"), (tmp_path / "absent.git", "credentials")):
        result = issues.run(f"touch {tmp_path}/started", "--remote", remote)
        assert result.code == 69
        assert hint in result.json["hint"]
        assert "unavailable 1" in result.err
    assert not (tmp_path / "started").exists()


def test_held_and_strange_claims_are_skipped(issues, tmp_path):
    held, strange, free = issues.add(), issues.add(), issues.add()
    remote = BareRemote(tmp_path / "claims.git")
    issues.world.workboard("claim", "acquire", held.key, "--remote", remote.url)
    remote.plant(f"refs/workboard/claims/{key_digest(strange.key)}", "nonsense")
    result = issues.run("true", "--remote", remote.url)
    assert [run["key"] for run in result.json["runs"]] == [free.key]
    assert result.json["counters"]["contended"] == 2
    assert f"{strange.key} doesn't parse" in result.err


def test_forge_that_fails_at_the_end_leaves_the_result_unknown_and_the_claim_free(issues):
    item = issues.add()
    claim = issues.provider().acquire([item], 0)
    issues.site.server.intercept = lambda request: error(500, "down")
    (settled,) = claim.settle("it exited")
    assert settled.outcome is RunOutcome.STOPPED
    assert not issues.is_claimed(item)


def test_claim_that_is_won_is_worked_and_given_up_though_the_rest_of_its_batch_fails(issues, monkeypatch):
    first, acquire = issues.add(), Issues.acquire
    issues.add()

    def only_the_first(provider, items, slot):
        if items[0] != first:
            raise InvalidError("bad_token", "the token has a space")
        return acquire(provider, items, slot)

    monkeypatch.setattr(Issues, "acquire", only_the_first)
    issues.run(issues.finish, "--batch", "2")
    assert (issues.is_finished(first), issues.is_claimed(first)) == (True, False)


def test_issues_are_never_taken_without_a_label(issues):
    result = issues.world.workboard("run", "--once", "--claims", "git-ref", "--json", "--", "true", seat="a")
    assert (result.code, result.json["code"]) == (2, "no_label")
