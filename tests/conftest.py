"""A real board for each test: its own database, state folder, roster, and on request a git repository."""

import os
import tempfile
from contextlib import closing

import psycopg
import pytest

from tests.support.databases import BoardDatabases, new_database
from tests.support.postgres import postgres_server
from tests.support.world import GIT_ENV, World
from workboard.board import schema
from workboard.vendors.program import programs

pytest_plugins = ["tests.support.forges.fixtures"]

SLOW_TIMEOUT = 900  # a test may be the first to need a program, and install it
# The beginnings of the variables that lead to a user's own files and servers.
USERS_OWN = (
    "WORKBOARD_",
    "TMUX",
    "XDG_CONFIG",
    "XDG_DATA",
    "XDG_CACHE",
    *(each.folder_variable for each in programs().values()),
)
# Only test databases have a clock that can be moved.
MOVABLE_CLOCK = """
create table workboard_private.skew as select interval '0' as ahead;
grant select on workboard_private.skew to public;
create or replace function workboard_private.wall_clock() returns timestamptz language sql security definer
as $$ select clock_timestamp() + ahead from workboard_private.skew $$;
"""
# A dashboard's privileges under a fixed name, for `set role`.
READER = """
do $$ begin create role workboard_reader; exception when duplicate_object or unique_violation then null; end $$;
select workboard_private.grant_login('workboard_reader', 'dashboard');
"""


def pytest_configure(config):
    config.addinivalue_line("markers", "new_connections: about connections, so `board_url` reuses none")


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """More than the cores, to use the time that tests spend waiting. The slow ones wait most: for installs too."""
    return (yield) + (1 if config.option.markexpr == "not slow" else 3)


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("slow") and not item.get_closest_marker("timeout"):
            item.add_marker(pytest.mark.timeout(SLOW_TIMEOUT))


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path_factory):
    """No test sees the home folder, agents' settings, board, tmux server or git settings of whoever runs it."""
    for name in list(os.environ):
        if name.startswith(USERS_OWN) and not name.startswith("WORKBOARD_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", tempfile.mkdtemp(prefix="home-", dir=tmp_path_factory.getbasetemp()))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state"))
    monkeypatch.setenv("SHELL", "/bin/sh")  # tmux would use the login shell, and a service account has none
    for name, value in GIT_ENV.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def postgres():
    """A superuser's URL."""
    with postgres_server() as url:
        yield url


@pytest.fixture(scope="session")
def _template(postgres):
    with new_database(postgres, "template0") as url:
        schema.upgrade(url)
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(MOVABLE_CLOCK)
            connection.execute(READER)
            name = connection.info.dbname
        with psycopg.connect(postgres, autocommit=True) as admin:  # a pooler would keep it open, and so uncopyable
            admin.execute(f"alter database {name} allow_connections false")
            admin.execute("select pg_terminate_backend(pid, 10000) from pg_stat_activity where datname = %s", (name,))
        yield name


@pytest.fixture
def empty_database(postgres):
    """The URL of a database with no board in it."""
    with new_database(postgres, "template0") as url:
        yield url


@pytest.fixture(scope="session")
def _board_databases(postgres, _template):
    with closing(BoardDatabases(postgres, _template)) as databases:
        yield databases


@pytest.fixture
def board_url(request, postgres, _template, _board_databases):
    """The URL of an empty board."""
    is_new = request.node.get_closest_marker("new_connections")
    with new_database(postgres, _template) if is_new else _board_databases.lend() as url:
        yield url


@pytest.fixture
def world(board_url, tmp_path, monkeypatch):
    with World(board_url, tmp_path, monkeypatch) as world:
        yield world
