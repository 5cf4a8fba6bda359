"""A merge is atomic against a "no", and happens once whatever is killed when."""

import pytest

from tests.support.forges.project import AUTHOR
from tests.support.forges.site import commit, git
from workboard.adapters.git.plain_forge import PlainForge
from workboard.board import reviews
from workboard.workflows.review import merge
from workboard.workflows.review.lane import Batch


class Killed(BaseException):
    pass


def die(*_, **__):
    raise Killed


def kill_merge(world, row, monkeypatch, owner, name):
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, die)
        with pytest.raises(Killed):
            list(merge.merge(world.session(), [row]))


def ways_to_say_no(project, row):
    return [
        ("review", row, "--verdict", "changes", "--commit", project.head(row)),
        ("move", row, "cancelled", "--reason", "No."),
        ("move", row, "ready"),
        ("ask", "Is this safe?", "--row", row),
        ("edit", row, "--label", "security"),
        ("take", row),
    ]


def test_a_no_in_the_middle_of_a_batch_stops_the_later_change(world, any_project):
    project = any_project
    first, rejected, cancelled = rows = [project.approved() for _ in range(3)]
    batch = Batch(world.session()).run()
    assert next(batch).outcome == "merged"
    project.review(rejected, "changes", seat="codex-2")
    world.ok("move", cancelled, "cancelled", "--reason", "No.")
    assert [result.outcome for result in batch] == ["waiting"] * 2
    assert [project.state(row) for row in rows] == ["done", "ready", "cancelled"]
    assert project.site.files() == {"README", f"work-{first}.txt"}


def test_a_no_after_the_mark_is_refused_until_the_mark_expires(world, plain_project, monkeypatch):
    project = plain_project
    row = project.approved()
    kill_merge(world, row, monkeypatch, PlainForge, "_push")
    for argv in ways_to_say_no(project, row):
        assert world.fails(1, *argv, seat="codex-2")["code"] == "merging", argv
    assert world.sql("select waits_for from workboard.changes") == [{"waits_for": "merging"}]
    world.pass_time(merge.MARK_TERM.total_seconds() + 1)
    project.review(row, "changes", seat="codex-2")
    assert project.site.files() == {"README"}


def test_a_merge_that_died_before_its_push_is_made_by_the_next(world, plain_project, monkeypatch):
    row = plain_project.approved()
    kill_merge(world, row, monkeypatch, PlainForge, "_push")
    plain_project.operate("reconcile")
    assert plain_project.state(row) == "in_review"
    plain_project.operate("merge", row)
    assert plain_project.state(row) == "done"


@pytest.mark.parametrize("method", ["squash", pytest.param("rebase", marks=pytest.mark.slow)])
def test_a_merge_that_died_after_its_push_is_known_by_its_commit(world, plain_project, monkeypatch, method):
    project, site = plain_project, plain_project.site
    lines = "".join(f"line {number}\n" for number in range(20))
    site.push("main", {"old": lines})
    project.configure(merge_method=method, delete_merged_branch=True)
    row = project.approved({"old": lines + "mine\n"})
    git(site.desk, "mv", "old", "new")
    commit(site.desk, {})
    git(site.desk, "push", "-q", "origin", "HEAD:main")

    kill_merge(world, row, monkeypatch, reviews, "settle")
    landed = site.tip()
    reverted = site.push("main", {"new": lines})
    (result,) = project.operate("merge", row)["changes"]
    assert (result["merge_commit"], site.tip(), project.state(row)) == (landed, reverted, "done")
    assert project.head(row) is None


def test_work_that_was_merged_and_reverted_is_not_done_again_on_its_old_commit(world, plain_project):
    project = plain_project
    project.configure(merge_method="squash")
    row = project.approved({"README": "mine\n"})
    head = project.head(row)
    project.operate("merge", row)
    project.site.push("main", {"README": "first\n"})
    world.ok("move", row, "ready")
    git(project.take(row), "reset", "-q", "--hard", head)
    assert world.fails(1, "release", "--to", "in_review", "--open-pr", seat=AUTHOR)["code"] == "no_work"


@pytest.mark.slow
def test_a_shallow_fetch_in_a_worktree_is_no_conflict(plain_project):
    project = plain_project
    row = project.approved()
    project.site.push("main", {"other": "x\n"})
    git(project.worktrees[row], "fetch", "-q", "--depth=1", f"file://{project.site.origin}", "+main:refs/shallow")
    project.operate("reconcile")
    project.operate("merge", "--batch")
    assert project.state(row) == "done"


def test_a_merge_that_is_refused_leaves_no_mark(world, plain_project, tmp_path):
    row = plain_project.approved()
    hook = tmp_path / "plain/origin.git/hooks/pre-receive"
    hook.parent.mkdir()
    hook.write_text("#!/bin/sh\necho main is protected\nexit 1\n")
    hook.chmod(0o755)
    plain_project.operate("merge", row, code=1)
    (change,) = world.sql("select merge_refusals, merge_refusal from workboard.changes")
    assert (change["merge_refusals"], "main is protected" in change["merge_refusal"]) == (1, True)
    plain_project.review(row, "changes")


@pytest.mark.slow
def test_a_hosted_merge_that_died_before_the_board_heard_is_closed_by_reconcile(world, any_project, monkeypatch):
    row = any_project.approved()
    kill_merge(world, row, monkeypatch, reviews, "settle")
    tip = any_project.site.tip()
    any_project.operate("reconcile")
    assert (any_project.state(row), any_project.site.tip()) == ("done", tip)


def test_a_queued_change_stays_marked_until_reconcile_sees_it_merged(world, github_project):
    project, site = github_project, github_project.site
    site.queue = []
    row = project.approved()
    assert project.operate("merge", row, code=75)["changes"][0]["outcome"] == "queued"
    world.pass_time(3600)
    project.operate("reconcile")
    assert world.fails(1, "move", row, "ready")["code"] == "merging"
    assert (project.operate("merge", row, code=1)["code"], site.queue) == ("queued", [1])
    site.run_queue()
    project.operate("reconcile")
    assert project.state(row) == "done"


@pytest.mark.slow
def test_a_change_that_leaves_the_queue_or_is_rejected_in_it_comes_back(world, github_project):
    project, site = github_project, github_project.site
    site.queue = []
    dropped, rejected = project.approved(), project.approved()
    project.operate("merge", dropped, rejected, code=75)
    site.queue.remove(1)
    site.add_comment(2, f"workboard review: changes {project.head(rejected)} by operator")
    causes = [change["causes"] for change in project.operate("reconcile")["changes"]]
    assert (causes, site.queue) == ([["dequeued"], ["changes_requested"]], [])
    assert (project.state(dropped), project.state(rejected)) == ("ready", "ready")
