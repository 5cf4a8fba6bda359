import pytest

from tests.support.forges.github import GitHubSite
from tests.support.forges.site import git
from workboard.core.errors import InvalidError
from workboard.core.roster.load import parse_roster
from workboard.workflows.work import forges


def test_a_repository_outside_the_roster_is_looked_for_only_on_the_rosters_own_forge(world, github_project, tmp_path):
    GitHubSite(github_project.site.server, tmp_path / "web", "web").add_issue("Over here")
    assert forges.forge_named(world.session(), "acme/web").issue(1).title == "Over here"
    github_project.configure(forge="none", forge_url=None, token_env=None)
    with pytest.raises(InvalidError, match="which forge"):
        forges.forge_named(world.session(), "acme/web")


def test_without_a_forge_url_the_address_is_the_origins_less_its_credentials(world, github_project):
    git(github_project.site.clone, "remote", "set-url", "origin", "https://me:secret@code.example.invalid/acme/api.git")
    github_project.configure(forge_url=None)
    assert forges.address_of(world.session().roster.repo("api")).url == "https://code.example.invalid/acme/api"


@pytest.mark.parametrize(
    "keys",
    [
        "approvals = -1",
        'required_checks = ["ci"]',
        'token_env = "ghp_secret"\nforge = "github"',
        'forge_url = "https://me:secret@example.invalid/a/b"\nforge = "gitea"',
    ],
)
def test_a_key_that_could_not_work_is_named_and_no_secret_is_repeated(keys, tmp_path):
    with pytest.raises(InvalidError, match=keys.split()[0]) as refused:
        parse_roster(f'[repos.api]\npath = "/api"\n{keys}\n', tmp_path / "roster.toml")
    assert "secret" not in refused.value.message.replace(str(tmp_path), "")
