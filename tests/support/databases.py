"""A board's database for each test: the last test's, emptied, whenever that is as good as a new one.

Most of a short test's cost would otherwise be Postgres copying a database, starting a backend for each command and
compiling the board's functions in it. So a database and its idle connections are passed on, unless the test changed
the schema or may have left something running that could still reach it.
"""

import os
import threading
import uuid
from contextlib import contextmanager, suppress
from unittest import mock

import psutil
import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.pq import TransactionStatus

from workboard.board.connection import Board

_MOST_IDLE = 4
_TABLES = "select oid::regclass::text from pg_class where relkind = 'r' and oid >= 16384"  # lower oids are built in
_SEQUENCES = "select oid::regclass::text from pg_class where relkind = 'S'"
_WRITTEN = f"{_TABLES} and pg_relation_size(oid) > 0"
# Any change to a definition, a privilege, a setting or the planner's statistics writes a row of one of these.
_CATALOGS = [
    *(f"pg_{name} where oid >= 16384" for name in ("class", "proc", "type", "constraint", "rewrite", "trigger")),
    "pg_attribute where attrelid >= 16384",
    "pg_statistic where starelid >= 16384",
    "pg_description where objoid >= 16384",
    "pg_database where datname = current_database()",
    *("pg_namespace", "pg_default_acl", "pg_policy", "pg_db_role_setting", "pg_event_trigger"),
]
_CATALOG_VERSIONS = " union all ".join(f"select sum(xmin::text::bigint) from {rows}" for rows in _CATALOGS)
_CLIENTS = "select pid from pg_stat_activity where datname = current_database() and backend_type = 'client backend'"
_FORGET_SESSION = "set session authorization default; reset all; discard temp; select pg_advisory_unlock_all()"


def create_database(postgres, template):
    """Return the new database's name."""
    name = f"workboard_test_{uuid.uuid4().hex[:12]}"
    with psycopg.connect(postgres, autocommit=True) as admin:
        admin.execute(f"create database {name} template {template} strategy file_copy")  # a third quicker than wal_log
    return name


def drop_database(postgres, name):
    with psycopg.connect(postgres, autocommit=True) as admin:
        admin.execute(f"drop database {name} with (force)")


@contextmanager
def new_database(postgres, template):
    """Yield the URL of a database that nothing else has used, or will."""
    name = create_database(postgres, template)
    try:
        yield make_conninfo(postgres, dbname=name)
    finally:
        drop_database(postgres, name)


class BoardDatabases:
    """Lends copies of the template to one test at a time."""

    def __init__(self, postgres, template):
        self._postgres = postgres
        self._template = template
        self._spare = None
        with new_database(postgres, template) as url, psycopg.connect(url) as connection:
            self._contents = _contents(connection)

    @contextmanager
    def lend(self):
        """Yield the URL of an empty board."""
        database = self._spare or _Database(self._postgres, self._template)
        self._spare = None
        threads, pids = set(threading.enumerate()), set(psutil.pids())
        with database.reusing_connections():
            yield database.url
        strays = any(_may_reach(pid, database.name) for pid in set(psutil.pids()) - pids)
        if not strays and threads.issuperset(threading.enumerate()) and database.can_be_reused():
            database.reset(self._contents)
            self._spare = database
        else:
            database.drop()

    def close(self):
        if self._spare:
            self._spare.drop()


def _may_reach(pid, name):
    """Whether a process still runs, as our child or with the database's name in its environment."""
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return False
        return process.ppid() == os.getpid() or any(name in value for value in process.environ().values())
    except (psutil.Error, ProcessLookupError):
        return False


class _Database:
    def __init__(self, postgres, template):
        self._postgres = postgres
        self.name = create_database(postgres, template)
        self.url = make_conninfo(postgres, dbname=self.name)
        self._idle = []
        self._admin = psycopg.connect(self.url, autocommit=True, prepare_threshold=None)
        self._catalog_versions = self._admin.execute(_CATALOG_VERSIONS).fetchall()

    @contextmanager
    def reusing_connections(self):
        """Have each `Board` in this process leave its connection to the next, as a pooler would."""
        connect, close = Board._connect, Board.close

        def connect_or_reuse(board):
            return (board.url == self.url and self._take_idle()) or connect(board)

        def close_or_keep(board):
            if board.url == self.url and board._connection and self._keep(board._connection):
                board._connection = None
            close(board)

        with mock.patch.multiple(Board, _connect=connect_or_reuse, close=close_or_keep):
            yield

    def can_be_reused(self):
        ours = {connection.info.backend_pid for connection in (self._admin, *self._idle)}
        try:
            alone = ours == {pid for (pid,) in self._admin.execute(_CLIENTS)}
            return alone and self._admin.execute(_CATALOG_VERSIONS).fetchall() == self._catalog_versions
        except psycopg.OperationalError:  # the test cut every connection
            return False

    def reset(self, contents):
        """Put the template's contents back. Unlike `delete`, `truncate` leaves no trace in plans or rows' order."""
        with self._admin.transaction():
            self._admin.execute("set local session_replication_role = replica")  # no trigger fires
            written = [table for (table,) in self._admin.execute(_WRITTEN)]
            self._admin.execute(f"truncate {', '.join(written)} cascade; {contents}")
        self._catalog_versions = self._admin.execute(_CATALOG_VERSIONS).fetchall()

    def drop(self):
        for connection in (self._admin, *self._idle):
            connection.close()
        drop_database(self._postgres, self.name)

    def _take_idle(self):
        with suppress(IndexError):
            while True:
                connection = self._idle.pop()
                with suppress(psycopg.OperationalError):
                    connection.execute("")
                    return connection
        return None

    def _keep(self, connection):
        if len(self._idle) >= _MOST_IDLE or connection.info.transaction_status != TransactionStatus.IDLE:
            return False
        try:
            if connection.execute("select pg_listening_channels()").fetchall():
                return False
            connection.execute(_FORGET_SESSION)
        except psycopg.OperationalError:
            return False
        self._idle.append(connection)
        return True


def _contents(connection):
    """Return the SQL that fills an emptied copy of this database."""
    statements = []
    for (table,) in connection.execute(_TABLES).fetchall():
        for (row,) in connection.execute(f"select quote_literal(stored::text) from {table} stored"):
            statements.append(f"insert into {table} overriding system value select ({row}::{table}).*")
    for (sequence,) in connection.execute(_SEQUENCES).fetchall():
        value, is_called = connection.execute(f"select last_value, is_called from {sequence}").fetchone()
        statements.append(f"select setval('{sequence}', {value}, {is_called})")
    return "; ".join(statements)
