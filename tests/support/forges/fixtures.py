"""Repositories on each kind of forge. Everything listens on loopback and is stopped when its tests end."""

import pytest

from tests.support import tools
from tests.support.forges.description import Description
from tests.support.forges.gitea import GiteaSite, running_gitea
from tests.support.forges.github import ACCOUNTS, GitHubSite
from tests.support.forges.github_server import GitHubServer
from tests.support.forges.project import Project
from tests.support.forges.site import Site

HOSTED = [
    "github_site",
    pytest.param("described_github_site", marks=pytest.mark.slow),
    pytest.param("gitea_site", marks=pytest.mark.slow),
]


@pytest.fixture
def plain_site(tmp_path):
    return Site(tmp_path / "plain")


@pytest.fixture
def github_site(tmp_path):
    with GitHubServer(ACCOUNTS) as server:
        yield GitHubSite(server, tmp_path / "github")


@pytest.fixture(scope="session")
def github_description():
    return Description(
        tools.npm("@octokit/openapi@24.0.0") / "node_modules/@octokit/openapi/generated/api.github.com.json"
    )


@pytest.fixture
def described_github_site(tmp_path, github_description):
    """The stand-in, with every request and reply validated against GitHub's OpenAPI description."""
    with GitHubServer(ACCOUNTS, github_description) as server:
        yield GitHubSite(server, tmp_path / "github")


@pytest.fixture(scope="session")
def gitea():
    with running_gitea() as server:
        yield server


@pytest.fixture
def gitea_site(gitea, tmp_path):
    return GiteaSite(gitea, tmp_path / "gitea")


@pytest.fixture(params=HOSTED)
def hosted_site(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["plain_site", *HOSTED])
def any_site(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def plain_project(world, plain_site, monkeypatch):
    return Project(world, plain_site, monkeypatch)


@pytest.fixture
def github_project(world, github_site, monkeypatch):
    return Project(world, github_site, monkeypatch)


@pytest.fixture
def any_project(world, any_site, monkeypatch):
    return Project(world, any_site, monkeypatch)
