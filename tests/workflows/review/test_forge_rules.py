"""Merging through the commands, where the forge or the clone is not the simple case."""

import pytest

from tests.support.forges.github import TOKEN
from tests.support.forges.site import Site, commit, git


def test_an_administrators_token_merges_past_protection_only_if_the_roster_says_so(github_project):
    project, site = github_project, github_project.site
    row = project.approved()
    site.pulls[1]["state"] = "blocked"
    refusal = project.operate("merge", row, code=1)
    assert (refusal["code"], "bypass_protection" in refusal["message"], site.files()) == ("protected", True, {"README"})
    project.configure(bypass_protection=True)
    project.operate("merge", row)
    assert project.state(row) == "done"


@pytest.mark.slow
def test_an_app_without_the_checks_api_merges_in_a_renamed_repository_that_only_squashes(github_project):
    project, site = github_project, github_project.site
    site.server.accounts, site.server.denied = {TOKEN: "merger[bot]"}, {"/check-runs": "checks=read"}
    site.merge_methods = {"squash"}
    project.configure(required_checks=["test"])
    row = project.approved()
    site.rename("corp/service")
    assert set(project.obstacles(row)) == {"checks_absent", "merge_method"}
    site.set_check_run(project.head(row), "test", "success", site.add_run(project.head(row), "ci", "success"))
    project.configure(merge_method="squash", forge_url=site.address.url)
    project.operate("merge", row)
    assert project.state(row) == "done"


@pytest.mark.slow
def test_the_lane_merges_after_a_shallow_fetch_under_an_inert_subject(plain_project):
    project, site = plain_project, plain_project.site
    row = project.approved(title="Fixes #1 for @everyone")
    site.push("main", {"later": "x\n"})
    git(project.worktrees[row], "fetch", "-q", "--depth=1", "origin")
    project.operate("merge", "--batch")
    assert project.state(row) == "done"
    assert git(site.origin, "log", "-1", "--format=%s") == "Fixes #\u200b1 for @\u200beveryone"


@pytest.mark.slow
def test_a_submodule_bump_merges_once_its_commit_is_pushed(plain_project, tmp_path):
    project, library = plain_project, Site(tmp_path / "library")
    row = project.start()
    worktree = project.worktrees[row]
    git(worktree, "-c", "protocol.file.allow=always", "submodule", "-q", "add", library.origin, "lib")
    commit(worktree / "lib", {"new": "x\n"})
    commit(worktree, {})
    project.release()
    project.review(row)
    assert project.operate("merge", row, code=1)["code"] == "unpushed_submodule"
    git(worktree / "lib", "push", "-q", "origin", "HEAD:main")
    project.operate("merge", row)
    assert project.state(row) == "done"
