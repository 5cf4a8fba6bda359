import os
import shutil
import subprocess

import pytest

from tests.support.forges.project import AUTHOR
from tests.support.forges.site import Site, commit, git
from workboard.workflows.seats.control import clean_up


@pytest.fixture
def project(plain_project):
    plain_project.configure(merge_method="squash", approvals=0)
    return plain_project


def finish(project, row):
    """Squash the row's work into main and delete its branch there."""
    project.release()
    project.operate("merge", row)
    project.site.delete_branch(project.world.row(row)["branch"])
    return project.worktrees[row]


@pytest.fixture
def worktree(project):
    return finish(project, project.start({"work": "work\n", ".gitignore": ".env\nbuild/\n__pycache__/\n"}))


@pytest.fixture
def with_submodule(project, tmp_path):
    library = Site(tmp_path / "library")
    row = project.start()
    git(project.worktrees[row], "-c", "protocol.file.allow=always", "submodule", "add", "-q", library.origin, "lib")
    commit(project.worktrees[row], {})
    return finish(project, row)


def clean(project):
    """Why the one worktree was kept, or None if it was removed. The dry run must agree, and remove nothing."""
    (path,) = project.worktrees.values()
    existed, branches = path.exists(), git(project.site.clone, "branch")
    planned = project.operate("cleanup", "--dry-run")
    assert (path.exists(), git(project.site.clone, "branch")) == (existed, branches)
    done = project.operate("cleanup")
    assert planned == done
    (judged,) = done["removed"] + done["kept"]
    kept = bool(judged["reason"])
    assert (path.exists(), git(project.site.clone, "branch") == branches) == (kept and existed, kept)
    return judged["reason"]


@pytest.mark.slow
def test_after_a_squash_with_the_branch_deleted_the_merged_head_is_removed_once(project, worktree):
    assert clean(project) is None
    assert project.operate("cleanup") == {"ok": True, "removed": [], "kept": [], "logs": 0}
    assert len(git(project.site.clone, "worktree", "list").splitlines()) == 1


def test_no_lock_file_of_a_worktree_is_left(project, worktree):
    locks = project.site.clone / ".git/workboard"
    (locks / "9-gone-0a1b2c.flock").touch()
    project.operate("cleanup")
    assert [lock.name for lock in locks.glob("*-*.flock")] == []


@pytest.mark.parametrize("step", ["renaming the folder", "deleting the files"])
def test_ctrl_c_in_the_middle_is_finished_next_time(world, project, worktree, monkeypatch, step):
    rename, unlink = os.rename, os.unlink

    def rename_then_stop(source, target):
        rename(source, target)
        raise KeyboardInterrupt

    def unlink_then_stop(name, **where):
        unlink(name, **where)
        if name == "work":
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(
            os, *("unlink", unlink_then_stop) if step == "deleting the files" else ("rename", rename_then_stop)
        )
        with pytest.raises(KeyboardInterrupt):
            clean_up(world.session(), None, dry_run=False)
    assert [gone["worktree"] for gone in project.operate("cleanup")["removed"]] == [str(worktree)]
    assert [*worktree.parent.iterdir(), *project.site.clone.glob(f".git/work*/{worktree.name}*")] == []
    assert worktree.name not in git(project.site.clone, "branch")


def test_one_commit_after_the_merged_head_keeps_it_until_it_is_pushed(project, worktree):
    git(worktree, "commit", "-qm", "Later", "--allow-empty")
    assert "1 commit unpushed" in clean(project)
    git(worktree, "push", "-q", "origin", "HEAD:refs/heads/saved")
    assert clean(project) is None


@pytest.mark.slow
def test_a_stale_tracking_branch_is_no_proof_of_a_push(world, project):
    row = project.submit()
    project.site.delete_branch(world.row(row)["branch"])
    world.ok("move", row, "cancelled", "--reason", "not wanted")
    assert "unpushed" in clean(project)


def test_commits_on_a_detached_head_keep_it_even_after_head_has_left_them(project, worktree):
    git(worktree, "checkout", "-q", "--detach")
    commit(worktree, {"experiment": "x\n"})
    assert clean(project) == "1 commit unpushed, on a detached HEAD"
    git(worktree, "checkout", "-q", "-")
    assert "left behind on a detached HEAD" in clean(project)


@pytest.mark.slow
def test_a_series_of_reverts_that_is_paused_between_two_keeps_it(project):
    row = project.start({"work": "one\n"})
    for text in ("two\n", "three\n"):
        commit(project.worktrees[row], {"work": text})
    worktree = finish(project, row)
    git(worktree, "revert", "--no-edit", "HEAD~1", "HEAD", check=False)
    git(worktree, "reset", "-q", "--hard")
    assert "in progress" in clean(project)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["working there", "with a file open"])
def test_a_live_process_inside_keeps_it(project, worktree, tmp_path, how):
    with (worktree / "work" if how == "with a file open" else project.site.desk / "README").open() as file:
        process = subprocess.Popen(["sleep", "600"], stdin=file, cwd=worktree if how == "working there" else tmp_path)
    try:
        assert f"process {process.pid}" in clean(project)
    finally:
        process.kill()
        process.wait()
    assert clean(project) is None


@pytest.mark.parametrize(
    ("name", "before", "reason"),
    [
        ("work", (), "uncommitted changes: work"),
        pytest.param(
            "notes.txt",
            ("config", "status.showUntrackedFiles", "no"),
            "uncommitted changes: notes.txt",
            marks=pytest.mark.slow,
        ),
        pytest.param(".env", (), "ignored files", marks=pytest.mark.slow),
        pytest.param(
            "work", ("update-index", "--assume-unchanged", "work"), "told not to see: work", marks=pytest.mark.slow
        ),
    ],
)
def test_a_file_that_exists_nowhere_else_keeps_it(project, worktree, name, before, reason):
    git(worktree, *before or ["status"])
    (worktree / name).write_text("only here\n")
    assert reason in clean(project)


@pytest.mark.slow
def test_caches_copies_and_what_the_roster_calls_disposable_do_not_keep_it(project, worktree):
    for path in (
        worktree / "src/__pycache__/a.pyc",
        worktree / "build/out",
        worktree / ".env",
        project.site.clone / ".env",
    ):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("x\n")
    assert clean(project).endswith(": build")
    project.configure(disposable=["build"])
    assert clean(project) is None


@pytest.mark.slow
def test_a_submodule_with_unpushed_commits_keeps_it_even_when_deinitialised(project, with_submodule):
    worktree = with_submodule
    git(worktree / "lib", "checkout", "-qb", "fix")
    commit(worktree / "lib", {"fix": "x\n"})
    git(worktree / "lib", "checkout", "-q", "main")
    assert clean(project) == "submodule lib has unpushed commits"
    git(worktree, "submodule", "deinit", "-q", "lib")
    assert clean(project) == "submodule lib has unpushed commits"
    git(worktree, "-c", "protocol.file.allow=always", "submodule", "update", "-q", "--init")
    git(worktree / "lib", "push", "-q", "origin", "fix")
    assert clean(project) is None


@pytest.mark.slow
def test_a_commit_that_a_submodule_update_left_behind_keeps_it(project, with_submodule):
    worktree = with_submodule
    git(worktree / "lib", "checkout", "-q", "--detach")
    commit(worktree / "lib", {"fix": "x\n"})
    git(worktree, "submodule", "update", "-q")
    assert clean(project) == "submodule lib has unpushed commits"


@pytest.mark.slow
def test_a_repository_inside_a_disposable_folder_keeps_it(project, worktree):
    project.configure(disposable=["build"])
    git(worktree, "clone", "-q", project.site.origin, "build/src/library")
    commit(worktree / "build/src/library", {"fix": "x\n"})
    assert clean(project) == "the repository in build/src/library has unpushed commits"
    git(worktree / "build/src/library", "push", "-q", "origin", "HEAD:refs/heads/fix")
    assert clean(project) is None


def test_a_path_that_links_to_the_shared_clone_is_refused(project, worktree):
    shutil.rmtree(worktree)
    worktree.symlink_to(project.site.clone)
    assert "shared clone" in clean(project)
    assert (project.site.clone / "README").exists()


@pytest.mark.slow
def test_a_recorded_path_that_is_the_shared_clone_is_refused(world, project, worktree):
    world.sql("update workboard_private.leases set worktree = %s", str(project.site.clone))
    assert "shared clone" in clean(project)
    assert (project.site.clone / "README").exists()


@pytest.mark.slow
def test_a_folder_that_is_gone_still_keeps_a_branch_with_unpushed_commits(project, worktree):
    commit(worktree, {"later": "x\n"})
    shutil.rmtree(worktree)
    assert "1 commit unpushed" in clean(project)


@pytest.mark.slow
def test_a_folder_that_is_gone_is_forgotten_with_its_merged_branch(project, worktree):
    shutil.rmtree(worktree)
    assert clean(project) is None


@pytest.mark.slow
def test_a_live_lease_an_unfinished_row_or_a_lock_keeps_it(world, project):
    row = project.start()
    assert "live lease" in clean(project)
    project.release()
    assert clean(project) == f"row {row} is in_review"
    project.operate("merge", row)
    git(project.site.clone, "worktree", "lock", project.worktrees[row])
    assert "locked" in clean(project)


@pytest.mark.slow
def test_a_row_closed_on_other_evidence_proves_nothing_about_its_commits(world, project):
    project.start(kind="research")
    world.ok("release", "--to", "done", "--evidence", "Findings are in the note.", seat=AUTHOR)
    assert "unpushed" in clean(project)


@pytest.mark.slow
def test_nothing_is_removed_while_the_remote_cannot_be_read(project, worktree, tmp_path):
    git(project.site.clone, "remote", "set-url", "origin", tmp_path / "nowhere")
    assert len(project.operate("cleanup", code=69)["kept"]) == 1
    assert worktree.exists()


@pytest.mark.slow
def test_a_commit_that_others_have_pushed_on_top_of_is_pushed(world, project):
    row = project.submit()
    project.site.push(world.row(row)["branch"], {"theirs": "x\n"})
    world.ok("move", row, "cancelled", "--reason", "not wanted")
    assert clean(project) is None
