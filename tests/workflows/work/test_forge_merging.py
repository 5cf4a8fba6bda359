"""What a merge asks of the repository besides its forge: submodules, and deleting the branch."""

from dataclasses import replace

import pytest

from tests.support.forges.site import Site, commit, git
from workboard.workflows.work import forges


def submit(project, branch="wb/1", base="main"):
    session = project.world.session()
    repo = session.roster.repo("api")
    forge = forges.forge_of(session, repo)
    return repo, forge, forge.propose(branch, base, "Change", "")


@pytest.mark.parametrize("url", ["../../library/origin.git", "{folder}/library/origin.git"])
def test_a_submodule_must_be_at_a_commit_that_was_pushed(plain_project, tmp_path, url):
    site, library = plain_project.site, Site(tmp_path / "library")
    site.push("main", {".gitmodules": f'[submodule "a.b"]\npath = lib\nurl = {url.format(folder=tmp_path)}\n'})
    bump = commit(library.desk, {"new": "x\n"})

    def obstacles(path):
        git(site.desk, "update-index", "--add", "--cacheinfo", f"160000,{bump},{path}")
        git(site.desk, "commit", "-q", "--allow-empty", "-m", "Bump")
        git(site.desk, "push", "-q", "origin", "HEAD:refs/heads/wb/1")
        repo, forge, pull = submit(plain_project)
        return [each.code for each in forges.merge_obstacles(repo, forge, pull, site.tip())]

    assert obstacles("lib") == ["unpushed_submodule"]
    git(library.desk, "push", "-q", "origin", "main")
    library.push("main", {"later": "x\n"})
    assert obstacles("lib") == []
    library.folder.rename(tmp_path / "gone")
    assert obstacles("undeclared") == ["submodule_unknown", "unpushed_submodule"]


def test_a_merged_branch_is_deleted_only_if_asked_and_only_at_the_merged_head(any_project):
    site = any_project.site
    site.push("wb/1", {"a": "a\n"})
    repo, forge, pull = submit(any_project)
    asking = replace(repo, review=replace(repo.review, delete_merged_branch=True))
    assert not forges.delete_merged_branch(asking, forge, pull)
    forge.merge(pull, "squash")
    merged = forge.current(pull.ref)
    assert not forges.delete_merged_branch(repo, forge, merged)
    site.push("wb/1", {"late": "x\n"})
    assert not forges.delete_merged_branch(asking, forge, merged)
    git(site.desk, "push", "-qf", "origin", f"{pull.head}:refs/heads/wb/1")
    assert (forges.delete_merged_branch(asking, forge, merged), site.tip("wb/1")) == (True, None)


def test_a_branch_that_another_pull_request_is_against_stays(github_project):
    github_project.configure(delete_merged_branch=True)
    github_project.site.push("wb/1", {"a": "a\n"})
    github_project.site.push("wb/2", {"b": "b\n"}, start="wb/1")
    submit(github_project, "wb/2", base="wb/1")
    repo, forge, pull = submit(github_project)
    forge.merge(pull, "merge")
    assert not forges.delete_merged_branch(repo, forge, forge.current(pull.ref))
