import pytest

from tests.support.jobs import PressureFiles
from tests.support.runners import BoardBacklog, IssueBacklog
from tests.support.strays import Strays
from workboard.workflows.runner import job


@pytest.fixture
def pressure(tmp_path):
    return PressureFiles(tmp_path)


@pytest.fixture
def calm_world(world, pressure):
    """The host gate must not answer to whatever else the machine is doing."""
    world.configure(pressure.toml)
    return world


@pytest.fixture
def rows(calm_world):
    return BoardBacklog(calm_world)


@pytest.fixture
def issues(calm_world, github_site, monkeypatch):
    """On the GitHub stand-in, with claims in a bare repository."""
    return IssueBacklog(calm_world, github_site, monkeypatch)


@pytest.fixture
def gitea_issues(calm_world, gitea_site, monkeypatch):
    return IssueBacklog(calm_world, gitea_site, monkeypatch)


@pytest.fixture(params=["rows", "issues"])
def backlog(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def strays(tmp_path):
    return Strays(tmp_path / "pids")


@pytest.fixture
def prompt_checks(monkeypatch):
    """A runner in this process checks its claims at once, not every second."""
    monkeypatch.setattr(job, "_CHECK_EVERY", 0.05)
