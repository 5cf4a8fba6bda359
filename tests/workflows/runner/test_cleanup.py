"""What `cleanup` does with what runners leave. The proof of safety is tested with the worktrees of rows."""

import os

import pytest

from tests.support.forges.github_server import error
from tests.support.forges.site import commit
from tests.support.world import git, run_in_process
from workboard.adapters.git import leftovers
from workboard.core import state
from workboard.workflows.work import worktrees


@pytest.fixture
def cleanup(world, monkeypatch):
    """On a machine with no board, where a runner has run."""
    state.runs(world.home).mkdir()

    def cleanup(*flags):
        with monkeypatch.context() as patch:
            patch.delenv("WORKBOARD_URL")
            return run_in_process("workboard", ["cleanup", "--json", *flags]).json

    return cleanup


def test_an_issues_worktree_goes_only_once_its_runner_is_done_and_its_work_is_safe(issues, cleanup, tmp_path):
    provider = issues.provider()
    claim = provider.acquire([issues.add()], 0)
    worktree = provider.prepare([claim], tmp_path)
    assert [kept["reason"] for kept in cleanup()["kept"]] == ["a runner is working in it"]
    claim.close()
    commit(worktree, {"fix": "x"})
    assert "unpushed" in cleanup()["kept"][0]["reason"]

    git(worktree, "push", "origin", "HEAD:refs/heads/wb/issue-1")
    forge = issues.site.forge()
    forge.merge(forge.propose("wb/issue-1", "main", "Fix", ""), "squash")
    issues.site.delete_branch("wb/issue-1")
    assert [gone["worktree"] for gone in cleanup()["removed"]] == [str(worktree)]
    assert not worktree.exists()


def test_an_interrupted_removal_of_an_issues_worktree_is_finished_next_time(issues, cleanup, tmp_path, monkeypatch):
    provider = issues.provider()
    claim = provider.acquire([issues.add()], 0)
    worktree = provider.prepare([claim], tmp_path)
    cleanup()
    assert [lock.stem for lock in issues.site.clone.rglob("issue-*.flock")] == [worktree.name]  # it is held
    claim.close()
    with monkeypatch.context() as patch:
        patch.setattr(leftovers, "delete_tree", lambda folder: None)
        cleanup()
    assert [gone["worktree"] for gone in cleanup()["removed"]] == [str(worktree)]
    assert [*worktree.parent.iterdir(), *issues.site.clone.rglob("issue-*")] == []


def test_a_forge_that_fails_is_asked_once_and_the_worktrees_stay(issues, cleanup, world):
    for number in (1, 2):
        worktrees.new_for_issue(world.session().roster.repo("api"), world.home, number).path.mkdir(parents=True)
    server = issues.site.server
    server.requests.clear()
    server.intercept = lambda _: error(500, "Oops")
    answer = cleanup()
    assert (answer.get("code"), len(answer["kept"]), len(server.requests)) == ("unread", 2, 1)


def test_old_logs_go_and_what_an_agent_made_stays(world, cleanup):
    for name in ("old", "worked", "recent"):
        folder = state.runs(world.home) / name
        (folder / "work").mkdir(parents=True)
        (folder / "brief.md").touch()
        (folder / "log").touch()
        os.utime(folder / "log", None if name == "recent" else (0, 0))
    (state.runs(world.home) / "worked/work/findings").touch()
    assert cleanup("--dry-run")["logs"] == cleanup()["logs"] == 2
    left = {str(path.relative_to(state.runs(world.home))) for path in state.runs(world.home).rglob("*")}
    assert {name for name in left if not name.startswith("recent")} == {"worked", "worked/work", "worked/work/findings"}
    assert "recent/log" in left
