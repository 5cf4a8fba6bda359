import json
import os
import sys
from contextlib import ExitStack
from ctypes.util import find_library

import pytest
from playwright.sync_api import expect, sync_playwright
from starlette.testclient import TestClient

from tests.support.seats import Floor
from tests.support.tmux import private_tmux
from tests.support.tools import apt_install, debian
from tests.support.world import finish
from workboard.web.server import site
from workboard.workflows.dashboard import pairing
from workboard.workflows.dashboard.overview import Refresher


@pytest.fixture(autouse=True)
def _no_seats(monkeypatch, tmp_path):
    monkeypatch.setenv("WORKBOARD_TMUX_SOCKET", str(tmp_path / "no-tmux"))


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    expect.set_options(timeout=60_000)
    chromium = debian("chromium", "chromium")
    if sys.platform == "linux" and not find_library("atomic"):  # Playwright's driver needs it
        apt_install("libatomic1")
    with sync_playwright() as playwright:
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path_factory.mktemp("chromium"))}
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"], env=env)


@pytest.fixture
def floor(world, _no_seats, monkeypatch):
    with private_tmux() as tmux:
        yield Floor(world, tmux, monkeypatch)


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
