"""Merging on a plain remote, where git alone must show what was merged."""

import subprocess
from dataclasses import replace

import pytest

from tests.support.forges.site import git
from workboard.adapters.git import progress
from workboard.adapters.git.changes import changed_paths
from workboard.adapters.git.clone import Clone
from workboard.adapters.git.merging import join
from workboard.adapters.git.plain_forge import PlainForge
from workboard.adapters.git.worktree import Worktree
from workboard.core.errors import RefusedError, UnavailableError
from workboard.core.forge import ItemState

LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture
def site(plain_site):
    plain_site.push("main", {"file": LINES})
    plain_site.push("wb/1", {"file": f"mine\n{LINES}"})
    return plain_site


@pytest.fixture
def forge(site):
    return PlainForge(Clone(site.clone), "main")


@pytest.fixture
def pull(forge):
    return forge.propose("wb/1", "main", "Mine", "")


def rename_the_file(site):
    git(site.desk, "checkout", "-q", "origin/main")
    git(site.desk, "mv", "file", "renamed")
    git(site.desk, "commit", "-qm", "Rename")
    git(site.desk, "push", "-q", "origin", "HEAD:main")


def change_the_file_250_times(site):
    start = "commit refs/heads/main\ncommitter T <t@example.invalid> 2000000000 +0000\ndata 0\n"
    edits = [f"M 100644 inline file\ndata <<END\n{LINES}{number}\nEND\n" for number in range(250)]
    stream = f"{start}from {site.tip()}\n" + start.join(edits)
    subprocess.run(["git", "-C", site.origin, "fast-import", "--quiet"], input=stream, text=True, check=True)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["squash", "rebase"])
@pytest.mark.parametrize("meanwhile", [rename_the_file, change_the_file_250_times])
def test_a_merge_is_seen_whatever_the_base_did_before_and_is_not_repeated_after_a_revert(
    site, forge, pull, meanwhile, method
):
    meanwhile(site)
    assert forge.current(pull.ref).state is ItemState.OPEN
    merged = forge.merge(pull, method)
    site.files()
    git(site.desk, "checkout", "-q", merged)
    git(site.desk, "revert", "--no-edit", merged)
    git(site.desk, "push", "-q", "origin", "HEAD:main")
    reverted = site.tip()
    assert forge.current(pull.ref).merge_commit == forge.merge(pull, method) == merged
    assert site.tip() == reverted


def test_each_commit_is_recorded_before_it_is_pushed_and_a_failure_to_record_pushes_nothing(site, forge, pull):
    recorded = []

    def refuse(commit):
        recorded.append(commit)
        raise RefusedError("no", "no")

    base = site.tip()
    with pytest.raises(RefusedError):
        forge.merge(pull, "squash", record=refuse)
    assert (site.tip(), forge.current(replace(pull.ref, merge_commit=recorded.pop())).state) == (base, ItemState.OPEN)

    def lose_the_first_race(commit):
        if not recorded:
            site.push("main", {"other": "x\n"})
        recorded.append(commit)

    assert forge.merge(pull, "squash", record=lose_the_first_race) == site.tip() == recorded[1]
    site.push("wb/1", {"late": "x\n"})
    found = forge.current(replace(pull.ref, merge_commit=recorded[1]))
    assert (found.state, found.head, found.merge_commit) == (ItemState.MERGED, pull.head, recorded[1])


@pytest.mark.parametrize(
    "holds",
    [
        lambda clone, root, head: clone.contains("origin/main", root),
        lambda clone, root, head: changed_paths(clone, "origin/main", head) == ["file"],
        lambda clone, root, head: join(clone.path, "origin/main", head, "rebase", ""),
        lambda clone, root, head: progress.commits_ahead(Worktree(clone, clone.path, "main"), "main") == 0,
    ],
)
def test_history_that_a_shallow_fetch_cut_off_is_fetched_again(site, holds):
    root = git(site.clone, "rev-parse", "HEAD")
    site.push("main", {"later": "x\n"})
    git(site.clone, "fetch", "-q", "--depth=1", "origin")
    assert holds(Clone(site.clone), root, site.tip("wb/1"))


def test_history_that_cannot_be_fetched_is_unknown_and_no_conflict(site):
    git(site.clone, "fetch", "-q", "--depth=1", "origin")
    git(site.clone, "remote", "set-url", "origin", site.folder / "gone")
    with pytest.raises(UnavailableError, match="shallow"):
        join(site.clone, "origin/main", "origin/wb/1", "merge", "")


def test_a_mirror_merges_and_pushes_only_what_it_should(site):
    git(site.folder, "clone", "-q", "--mirror", site.origin, "mirror")
    other = site.push("other", {"b": "b\n"})
    forge = PlainForge(Clone(site.folder / "mirror"), "main")
    assert forge.merge(forge.propose("wb/1", "main", "Mine", ""), "merge") == site.tip()
    assert site.tip("other") == other
