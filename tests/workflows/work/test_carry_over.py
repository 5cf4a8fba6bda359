import os
import shutil
from pathlib import Path

import pytest

from tests.support.world import commit, git
from workboard.adapters.git import snapshots
from workboard.adapters.git.clone import Clone
from workboard.adapters.git.worktree import Worktree
from workboard.board.dispatches import DispatchLog
from workboard.core.errors import RefusedError
from workboard.workflows.fleet import hand_over
from workboard.workflows.work.carry_over import save_if_ended


class Left:
    """A row that seat `a` holds, with an edit to a tracked file and a new file in its worktree."""

    def __init__(self, world):
        self.world = world
        self.repository = world.repo()
        self.repository.advance(".gitignore", "*.log\n")
        self.row = world.add(repo="api")
        self.path, _ = self.take("a")
        (self.path / "README.md").write_text("half an edit\n")
        (self.path / "new.py").write_text("half a file\n")

    def take(self, seat):
        taken = self.world.task("take", self.row, seat=seat)
        assert taken.code == 0, taken
        held = self.world.sql("select worktree from workboard.ledger where row_id = %s", self.row)
        return Path(held[0]["worktree"]), taken.out + taken.err

    def expire(self):
        self.world.pass_time(3 * 3600)

    def refs(self):
        return git(self.repository.clone, "for-each-ref", "--format=%(refname)", "refs/workboard").split()

    def save(self):
        branch = git(self.path, "branch", "--show-current")
        return save_if_ended(self.world.session(), "a", Worktree(Clone(self.path), self.path, branch))

    def finish(self, path):
        git(path, "add", "-A")
        git(path, "commit", "-qm", "Finish")
        git(path, "push", "-q", "origin", "HEAD:main")
        self.world.ok("release", "--to", "done", seat="b")

    def cleanup(self):
        done = self.world.workboard("cleanup", "--json")
        assert done.code == 0, done
        return {each["worktree"]: each["reason"] for each in done.json["kept"]}


@pytest.fixture
def left(world):
    return Left(world)


def files(path):
    found = (each for each in path.rglob("*") if each.name != ".git" and not each.is_dir())
    return {str(each.relative_to(path)): (each.read_bytes(), each.lstat().st_mode) for each in found}


ENDINGS = {
    "expired": Left.expire,
    "forced": lambda left: left.world.ok("release", left.row, "--force", "--reason", "stuck"),
    "released": lambda left: left.world.ok("release", "--to", "ready", "--reason", "too hard", seat="a"),
    "handed over": lambda left: hand_over.hand_over(left.world.session(), left.row, "a usage limit"),
}


@pytest.mark.parametrize("end", ENDINGS.values(), ids=ENDINGS)
def test_however_a_lease_ends_the_next_holder_starts_with_its_files_and_is_told(left, end):
    end(left)
    path, said = left.take("b")
    assert path != left.path
    assert files(path) == files(left.path)
    assert "carried over: the uncommitted files that a left" in said


def test_every_kind_of_edit_carries_and_the_old_worktree_and_its_index_are_untouched(left):
    head = commit(left.path, "gone.txt")
    (left.path / "gone.txt").unlink()
    (left.path / "gone.txt").mkdir()
    for name in ("gone.txt/inner", "*.py", "-x y\nz", "é", "build.log"):
        (left.path / name).write_bytes(b"\0\xff" + os.fsencode(name))
    (left.path / "new.py").chmod(0o755)
    (left.path / "link").symlink_to("new.py")
    git(left.path, "add", "new.py")
    git(left.path, "config", "commit.gpgsign", "true")
    index = Path(git(left.path, "rev-parse", "--absolute-git-dir"), "index")
    before = files(left.path), index.read_bytes()
    left.expire()

    path, said = left.take("b")
    assert (files(left.path), index.read_bytes()) == before
    assert files(path) == {name: file for name, file in before[0].items() if name != "build.log"}
    assert git(path, "rev-parse", "HEAD") == head
    assert "unpushed commits and uncommitted files" in said


def test_only_an_ended_lease_is_saved_and_later_edits_are_saved_again(left):
    assert (left.save(), left.refs()) == (False, [])
    left.expire()
    assert left.save()
    (left.path / "new.py").write_text("later\n")
    left.save()
    [ref] = left.refs()
    assert git(left.repository.clone, "show", f"{ref}:new.py") == "later"


@pytest.mark.parametrize("seat", "ab")
def test_saved_work_outlives_its_worktree(left, seat):
    left.expire()
    left.save()
    shutil.rmtree(left.path)
    assert (left.take(seat)[0] / "new.py").read_text() == "half a file\n"


def test_a_seat_that_comes_back_and_drops_its_edits_does_not_get_them_again(left):
    left.expire()
    left.save()
    assert left.take("a")[0] == left.path
    git(left.path, "checkout", "-q", ".")
    git(left.path, "clean", "-qf")
    left.expire()
    assert git(left.take("b")[0], "status", "--porcelain") == ""


def test_edits_move_onto_a_newer_base(left):
    base = left.repository.advance()
    left.expire()
    path, _ = left.take("b")
    assert (git(path, "rev-parse", "HEAD"), (path / "README.md").read_text()) == (base, "half an edit\n")


def test_edits_that_conflict_with_a_newer_base_carry_on_from_the_old_one(left):
    left.repository.advance("README.md", "someone else's\n")
    left.expire()
    path, said = left.take("b")
    assert files(path) == files(left.path)
    assert "git merge origin/main" in said


def test_edits_that_conflict_with_work_pushed_since_are_kept_and_named(left):
    left.expire()
    pushed = commit(left.repository.elsewhere, "README.md", "from another machine\n")
    git(
        left.repository.elsewhere,
        "push",
        "-q",
        "origin",
        f"HEAD:refs/heads/{git(left.path, 'branch', '--show-current')}",
    )
    path, said = left.take("b")
    [ref] = left.refs()
    assert (git(path, "rev-parse", "HEAD"), git(path, "status", "--porcelain")) == (pushed, "")
    assert ref in said
    assert git(path, "show", f"{ref}:README.md") == "half an edit"


def test_work_passes_down_a_line_of_holders(left):
    left.expire()
    second, _ = left.take("b")
    commit(second, "more.py")
    left.expire()
    assert files(left.take("c")[0]) == files(second)


def test_inherited_commits_are_the_new_holders_own_work(world, left):
    git(left.path, "add", "-A")
    git(left.path, "commit", "-qm", "All of it")
    left.expire()
    git(left.take("b")[0], "push", "-q", "origin", "HEAD:main")
    world.ok("release", "--to", "done", seat="b")


@pytest.mark.slow
def test_what_cannot_be_saved_is_named_and_keeps_its_worktree(left, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_FILE_BYTES", 100)
    (left.path / "huge").write_text("x" * 101)
    git(left.path, "init", "-q", "nested")
    left.expire()
    path, said = left.take("b")
    assert f"not carried over from {left.path}: huge, nested/" in said
    left.finish(path)
    assert left.cleanup() == {str(left.path): "uncommitted changes: huge, nested/"}


def test_a_worktree_that_git_cannot_read_does_not_stop_the_take(left):
    head = commit(left.path)
    Path(git(left.path, "rev-parse", "--absolute-git-dir"), "index").write_text("torn")
    left.expire()
    path, said = left.take("b")
    assert git(path, "rev-parse", "HEAD") == head
    assert f"not carried over from {left.path}: its uncommitted files" in said


def test_edits_made_after_a_release_to_review_reach_the_rework(world, left):
    git(left.path, "add", "-A")
    git(left.path, "commit", "-qm", "All of it")
    git(left.path, "push", "-qu", "origin", "HEAD")
    world.ok("release", "--to", "in_review", seat="a")
    (left.path / "new.py").write_text("an afterthought\n")
    assert files(left.take("b")[0]) == files(left.path)


def test_a_row_that_leaves_a_live_lease_takes_none_of_its_files(world):
    world.repo()
    first, second = world.add(repo="api"), world.add(repo="api")
    path = Path(world.ok("take", first, second, seat="a")["lease"]["worktree"])
    (path / "new.py").write_text("still being written\n")
    world.ok("release", second, "--to", "ready", "--reason", "separate", seat="a")
    assert not Path(world.ok("take", second, seat="b")["lease"]["worktree"], "new.py").exists()


def test_a_hand_over_spends_no_attempt_and_tells_the_holder(world, left):
    session = world.session()
    lease = hand_over.hand_over(session, left.row, "a usage limit")
    assert len(left.refs()) == 1
    assert "handed over: a usage limit" in world.fails(4, "extend", seat="a")["message"]
    assert world.ok("show", left.row)["row"]["attempts"][0]["outcome"] == "handed_over"
    facts = DispatchLog(session.board).facts([left.row])
    assert facts.rows[left.row].failed_attempts == 0

    left.take("b")
    with pytest.raises(RefusedError, match="has fence"):
        hand_over.hand_over(session, left.row, "a usage limit", fence=lease.fence)


@pytest.mark.slow
def test_cleanup_removes_the_worktree_and_refs_of_work_that_was_merged(left):
    left.expire()
    left.finish(left.take("b")[0])
    assert (left.cleanup(), left.path.exists(), left.refs()) == ({}, False, [])


@pytest.mark.slow
def test_cleanup_keeps_the_snapshot_of_edits_that_never_merged(left):
    left.expire()
    path, _ = left.take("b")
    (path / "new.py").unlink()
    left.finish(path)
    assert left.cleanup() == {}
    assert git(left.repository.clone, "show", f"{left.refs()[0]}:new.py") == "half a file"


@pytest.mark.parametrize("change", ["edited since", "staged and edited"])
def test_cleanup_keeps_a_worktree_that_has_more_than_was_carried_over(left, change):
    if change == "staged and edited":
        git(left.path, "add", "new.py")
        (left.path / "new.py").write_text("another half\n")
    left.expire()
    left.finish(left.take("b")[0])
    if change == "edited since":
        (left.path / "new.py").write_text("later\n")
    assert "new.py" in left.cleanup()[str(left.path)]


def test_a_removed_submodule_carries_over(left):
    git(left.path, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    git(left.path, "commit", "-qm", "Add a submodule")  # its folder is missing, as after `git rm`
    left.expire()
    path, _ = left.take("b")
    assert git(path, "status", "--porcelain") == git(left.path, "status", "--porcelain")


def test_a_folder_that_was_moved_and_linked_to_carries_over(left):
    (left.path / "docs").mkdir()
    commit(left.path, "docs/page")
    (left.path / "docs").rename(left.path / "site")
    (left.path / "docs").symlink_to("site")
    left.expire()
    path, said = left.take("b")
    assert (files(path), "not carried" in said) == (files(left.path), False)
    assert (path / "docs").is_symlink()


def test_edits_that_swap_files_and_folders_can_be_applied_again_after_a_killed_take(left):
    (left.path / "folder").mkdir()
    commit(left.path, "folder/inner")
    commit(left.path, "file")
    shutil.rmtree(left.path / "folder")
    (left.path / "file").rename(left.path / "folder")
    (left.path / "file").mkdir()
    (left.path / "file/inner").write_text("moved\n")
    worktree = Worktree(Clone(left.repository.clone), left.path, "any")
    before = files(left.path)
    snapshots.apply(worktree, snapshots.snapshot(worktree, worktree.uncommitted()))
    assert files(left.path) == before
