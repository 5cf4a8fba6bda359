"""A real board for each test: its own database, state folder, roster, and on request a git repository."""

import os
import uuid

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from tests.support.postgres import postgres_server
from tests.support.world import GIT_ENV, World
from workboard.board import schema

pytest_plugins = ["tests.support.forges.fixtures"]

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


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path_factory):
    """No test sees the board, tmux server or git settings of whoever runs it."""
    for name in list(os.environ):
        if name.startswith(("WORKBOARD_", "TMUX")) and not name.startswith("WORKBOARD_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state"))
    monkeypatch.setenv("SHELL", "/bin/sh")  # tmux would use the login shell, and a service account has none
    for name, value in GIT_ENV.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def postgres():
    """A superuser's URL."""
    with postgres_server() as url:
        yield url


def _database(postgres, template):
    name = f"workboard_test_{uuid.uuid4().hex[:12]}"
    with psycopg.connect(postgres, autocommit=True) as admin:
        admin.execute(f"create database {name} template {template} strategy file_copy")  # a third quicker than wal_log
    yield make_conninfo(postgres, dbname=name)
    with psycopg.connect(postgres, autocommit=True) as admin:
        admin.execute(f"drop database {name} with (force)")


@pytest.fixture(scope="session")
def _template(postgres):
    for url in _database(postgres, "template0"):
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
    yield from _database(postgres, "template0")


@pytest.fixture
def board_url(postgres, _template):
    yield from _database(postgres, _template)


@pytest.fixture
def world(board_url, tmp_path, monkeypatch):
    with World(board_url, tmp_path, monkeypatch) as world:
        yield world
