import json
from contextlib import ExitStack

import pytest
from starlette.testclient import TestClient

from tests.support.world import finish
from workboard.web.pages import application
from workboard.web.server import Guard
from workboard.workflows.dashboard.overview import Refresher


@pytest.fixture(autouse=True)
def _no_seats(monkeypatch, tmp_path):
    monkeypatch.setenv("WORKBOARD_TMUX_SOCKET", str(tmp_path / "no-tmux"))


@pytest.fixture
def visit(world):
    """Make a client of the page, in this process."""

    def client(token=None):
        session = world.session()
        session.board.retry_for = 0
        return TestClient(Guard(application(session, Refresher(session.settings)), token), "http://localhost")

    return client


@pytest.fixture
def serve(world):
    """Start `workboard web` on a free port of loopback, and give its process and address."""
    with ExitStack() as stack:

        def start(**env):
            server = world.spawn("workboard", "web", "--port", 0, "--json", env=env)
            stack.callback(lambda: server.returncode is None and (server.terminate(), finish(server)))
            return server, json.loads(server.stdout.readline())["url"]

        yield start
