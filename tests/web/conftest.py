import json
from contextlib import ExitStack

import pytest
from starlette.testclient import TestClient

from tests.support.world import finish
from workboard.web.server import site
from workboard.workflows.dashboard import pairing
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
        return TestClient(site(session, Refresher(session.settings), token), "http://localhost")

    return client


@pytest.fixture
def paired(world, visit):
    """A client that has opened a pairing link, and sends its origin as a browser does."""
    client = visit()
    assert client.get(f"/pair/{pairing.offer(world.session())[1]}").status_code == 200
    client.headers["origin"] = "http://localhost"
    return client


@pytest.fixture
def serve(world):
    """Start `workboard web` on a free port of loopback, and give its process and address."""
    with ExitStack() as stack:

        def start(*flags, **env):
            server = world.spawn("workboard", "web", "--port", 0, "--json", *flags, env=env)
            stack.callback(lambda: server.returncode is None and (server.terminate(), finish(server)))
            return server, json.loads(server.stdout.readline())["url"]

        yield start
