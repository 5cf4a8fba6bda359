import pytest

from tests.support.forges.site import commit, git
from workboard.adapters.git.changes import changed_paths
from workboard.adapters.git.clone import Clone
from workboard.adapters.git.merging import conflicting_files, join
from workboard.core.errors import UnavailableError


@pytest.fixture
def repo(tmp_path):
    """On the branch `work`, two commits that main lacks; on main, one that `work` lacks."""
    git(tmp_path, "init", "-q", "-b", "main")
    commit(tmp_path, {"shared": "start\n"})
    git(tmp_path, "branch", "work")
    commit(tmp_path, {"theirs": "x\n"})
    git(tmp_path, "checkout", "-q", "work")
    commit(tmp_path, {"mine": "one\n"}, "First")
    commit(tmp_path, {"mine": "two\n"}, "Second")
    return tmp_path


def test_a_rebase_keeps_each_commit_with_its_author_and_message(repo):
    joined = join(repo, "main", "work", "rebase", "unused")
    assert git(repo, "log", "--format=%an %s", f"main..{joined}").splitlines() == ["Test Second", "Test First"]
    assert git(repo, "diff", "--name-only", "work", joined) == "theirs"


def test_a_rebase_that_would_drop_an_edit_made_in_a_merge_commit_is_a_conflict(repo):
    git(repo, "merge", "-q", "--no-commit", "main")
    commit(repo, {"shared": "edited while merging\n"})
    assert join(repo, "main", "work", "rebase", "unused") is None
    assert conflicting_files(repo, "main", "work", "rebase") == ["shared"]
    assert join(repo, "main", "work", "squash", "Squashed")


@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
def test_the_conflicting_files_are_named(repo, method):
    assert conflicting_files(repo, "main", "work", method) == []
    commit(repo, {"a ü": "mine\n", "shared": "mine\n"})
    git(repo, "checkout", "-q", "main")
    commit(repo, {"a ü": "theirs\n", "shared": "theirs\n"})
    assert conflicting_files(repo, "main", "work", method) == ["a ü", "shared"]


def test_a_commit_that_cannot_be_signed_is_not_made_unsigned(repo):
    git(repo, "config", "gpg.program", "false")
    with pytest.raises(UnavailableError, match="sign"):
        join(repo, "main", "work", "merge", "Merged", sign=True)


def test_a_renamed_file_is_changed_under_both_names_and_the_bases_changes_are_not(repo):
    git(repo, "mv", "shared", "moved ü")
    commit(repo, {})
    assert changed_paths(Clone(repo), "main", "work") == ["mine", "moved ü", "shared"]
