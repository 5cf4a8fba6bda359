"""A real Postgres for tests and benchmarks."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

from workboard.board.location import private_url
from workboard.board.server import account, binaries
from workboard.board.server.private import PrivateServer
from workboard.core.errors import WorkboardError


def postgres_server():
    """A context manager that yields a superuser's URL: WORKBOARD_TEST_URL, else local binaries, else a container."""
    if url := os.environ.get("WORKBOARD_TEST_URL"):
        return _given(url)
    return local_server() if has_local_binaries() else _container()


def has_local_binaries():
    try:
        binaries.find(account.for_new_server())
    except WorkboardError:
        return False
    return True


@contextmanager
def local_server():
    """A throwaway server, without fsync, from the first binaries on PATH or in the usual places."""
    with tempfile.TemporaryDirectory(prefix="workboard-test-") as home:
        server = PrivateServer(Path(home))
        try:
            server.create(durable=False)
            server.start()
            yield private_url(server.home, "postgres")
        finally:
            server.remove()


@contextmanager
def _given(url):
    yield url


@contextmanager
def _container():
    from testcontainers.postgres import PostgresContainer

    container = PostgresContainer("postgres:18", driver=None)
    with container.with_command("postgres -c fsync=off -c max_connections=300"):
        yield container.get_connection_url()
