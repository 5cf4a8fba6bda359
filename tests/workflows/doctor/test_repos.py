"""Doctor tries what a merge needs of a clone and its forge."""

import subprocess

import pytest

from tests.support.forges.github import TOKEN
from tests.support.forges.site import git
from workboard.workflows.doctor import repos


@pytest.fixture
def site(github_project):
    return github_project.site


def found(world, check=repos.check_forges):
    return [(each.state, each.message) for each in check(world.session())]


def test_a_token_without_the_checks_api_is_told_what_it_misses_and_what_it_must_have(world, site):
    site.server.denied = {"/check-runs": "checks=read"}
    assert found(world) == [("warning", "api: the token can't see the check runs of apps other than Actions")]
    for part, needs in (("/actions/", "actions=read"), ("/status", "statuses=read")):
        site.server.denied = {"/check-runs": "checks=read", part: needs}
        [(state, message)] = found(world)
        assert (state, f"It needs {needs}" in message) == ("failed", True)


def test_an_apps_token_is_fine_and_without_its_name_the_roster_must_give_it(world, github_project, site):
    site.server.accounts = {TOKEN: "merger[bot]"}
    assert found(world) == [("ok", f"api: {site.address.url}, as merger[bot]")]
    site.server.denied = {"graphql": "metadata=read"}
    assert "trusted_accounts" in found(world)[0][1]
    github_project.configure(trusted_accounts=["merger[bot]"])
    assert found(world) == [("ok", f"api: {site.address.url}")]


def test_a_new_name_and_a_method_that_is_not_allowed_are_named(world, site):
    site.merge_methods = {"squash"}
    site.rename("acme/service")
    renamed, method = found(world)
    assert (renamed[0], "is now acme/service" in renamed[1]) == ("warning", True)
    assert method == ("failed", "api: merge_method is merge, and the forge allows squash")


def test_a_mirror_is_named_and_its_command_makes_it_an_ordinary_clone(world, plain_project):
    site = plain_project.site
    git(site.folder, "clone", "-q", "--mirror", site.origin, "mirror")
    plain_project.configure(path=str(site.folder / "mirror"))
    [(state, message, command)] = repos.check_clones(world.session())
    assert (state, "--mirror" in message) == ("failed", True)
    subprocess.run(command, shell=True, check=True)
    assert found(world, repos.check_clones)[0][0] == "ok"
