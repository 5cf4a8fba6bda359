import shutil

import pytest

from tests.support.postgres import has_local_binaries
from workboard.board import location
from workboard.board.server.private import PrivateServer


@pytest.fixture(scope="module")
def stopped_home(tmp_path_factory):
    """A state folder whose server was made and never started."""
    if not has_local_binaries():
        pytest.skip("needs Postgres's server programs")
    home = tmp_path_factory.mktemp("home")
    PrivateServer(home).create(durable=False)
    location.record(home, location.PRIVATE)
    yield home
    shutil.rmtree(home)


@pytest.fixture
def server(stopped_home):
    server = PrivateServer(stopped_home)
    yield server
    server.stop()
