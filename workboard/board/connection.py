"""The connection to the board: one statement at a time, no state on the server, and refusals raised as errors."""

import json
import os
import socket
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, LiteralString, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import DictRow, dict_row
from psycopg.types.json import Jsonb

from workboard.board.location import shielded
from workboard.core.answers import plain
from workboard.core.decoding import convert
from workboard.core.errors import (
    InvalidError,
    LeaseLostError,
    RefusedError,
    UnavailableError,
    UnconfirmedError,
    WorkboardError,
)
from workboard.core.text import one_line

# Raise this in every release that changes a table, a function or a view. tests/board/test_upgrades.py insists.
SCHEMA_LEVEL = 3

T = TypeVar("T")
Answer = dict[str, Any]
Connection = psycopg.Connection[DictRow]

_REMEMBERED_SECONDS = 1800  # half the time that the board keeps an answer; a later retry could write twice
_REFUSALS = {"refused": RefusedError, "invalid": InvalidError, "lost": LeaseLostError}
# Unless the URL says otherwise: give up on a silent server, and notice a connection that has half died.
_DEFAULTS = {
    "application_name": "workboard",
    "client_encoding": "utf8",
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
}
_ROLLED_BACK = (psycopg.errors.SerializationFailure, psycopg.errors.DeadlockDetected)
# libpq gives no code with a failed connection, only words. These mean that waiting a moment will help.
_FULL = ("too many clients", "too many connections", "connection slots", "no more connections")
_STARTING = ("starting up", "in recovery mode", "not yet accepting")
_FULL_HINT = "The server is up, but has no free connection. Close idle clients, or raise its connection limit."
_DENIED = "Operation not permitted"  # what a sandbox answers, on Linux and on macOS
_DENIED_HINT = "Don't restart the server. Ask the operator to run `workboard doctor`, which names the setting."


class _NotYetError(UnavailableError):
    """The server is running, and may take a connection in a moment."""


class ServerFullError(_NotYetError):
    """The server is running, and has reached a limit on connections."""


class _DeniedError(UnavailableError):
    """This process may not open the socket, which says nothing about the server."""


def connect(url: str) -> Connection:
    """Open an autocommit connection, without checking that the database holds a board."""
    try:
        given = conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        # libpq's own message quotes the URL, password and all.
        raise InvalidError("bad_url", "the board's URL is neither a Postgres URL nor a conninfo string") from None
    defaults: dict[str, Any] = {key: value for key, value in _DEFAULTS.items() if key not in given}
    if "PGCONNECT_TIMEOUT" in os.environ:
        defaults.pop("connect_timeout", None)
    if "," in str(given.get("host", "")) and "target_session_attrs" not in given:
        defaults["target_session_attrs"] = "read-write"  # of several hosts, the one that is the primary now
    try:
        with shielded(url):
            # Prepared statements would live on one server connection, which a pooler may not hand back.
            return psycopg.connect(url, autocommit=True, prepare_threshold=None, row_factory=dict_row, **defaults)
    except psycopg.Error as error:
        cause = _cause(error)
        if any(words in cause for words in _FULL):
            raise ServerFullError("board_down", f"can't reach the board: {cause}", _FULL_HINT) from None
        if _DENIED in cause or _forbids_sockets():
            message = f"a sandbox denies this command the board's socket: {_DENIED}"
            raise _DeniedError("board_down", message, _DENIED_HINT) from None
        failure = _NotYetError if any(words in cause for words in _STARTING) else UnavailableError
        raise failure("board_down", f"can't reach the board: {cause}", "Check it: workboard db status") from None


def _forbids_sockets() -> bool:
    """Whether this process may not even make a socket, which psycopg reports as "no error details available"."""
    try:
        for family in (socket.AF_UNIX, socket.AF_INET):
            socket.socket(family).close()
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


class Board:
    """Calls, reads and queries on one board, connecting when first needed.

    `revive` may restart a server that is down. A statement whose connection drops is retried for `retry_for` seconds.
    """

    def __init__(self, url: str, *, revive: Callable[[], bool] = lambda: False, retry_for: float = 15) -> None:
        self.url = url
        self.retry_for = retry_for
        self._revive = revive
        self._connection: Connection | None = None

    def call(self, verb: str, seat: str | None, args: Mapping[str, object]) -> Answer:
        """Make one write. Its request id makes a retry safe: the board answers a repeat from its record."""
        statement = "select workboard.call(%s, %s, %s, %s) as answer"
        return accepted(self._execute(statement, (verb, uuid.uuid4(), seat, as_jsonb(args)), writes=True)[0]["answer"])

    def read(self, question: str, seat: str | None, args: Mapping[str, object]) -> Answer:
        """Run one of the reads in `sql/reads/`."""
        statement = "select workboard.read(%s, %s, %s) as answer"
        return accepted(self.query(statement, (question, seat, as_jsonb(args)))[0]["answer"])

    def call_as(
        self, into: type[T], verb: str, seat: str | None, args: Mapping[str, object], *, key: str | None = None
    ) -> T:
        """Make one write, and decode its answer, or the part of it under `key`."""
        answer = self.call(verb, seat, args)
        return convert(answer[key] if key else answer, into)

    def read_as(
        self, into: type[T], question: str, seat: str | None, args: Mapping[str, object], *, key: str | None = None
    ) -> T:
        """Make one read, and decode its answer, or the part of it under `key`."""
        answer = self.read(question, seat, args)
        return convert(answer[key] if key else answer, into)

    def query(self, statement: LiteralString, params: Sequence[object] | Mapping[str, object] = ()) -> list[DictRow]:
        """Run one statement that is safe to repeat."""
        return self._execute(statement, params, writes=False)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    @property
    def connection(self) -> Connection:
        if self._connection is None or self._connection.closed:
            connection = self._connect()
            try:
                _check_level(connection)
            except BaseException:
                connection.close()
                raise
            self._connection = connection
        return self._connection

    def _connect(self) -> Connection:
        deadline = time.monotonic() + self.retry_for
        revived = False
        while True:
            try:
                return connect(self.url)
            except UnavailableError as error:
                if isinstance(error, _NotYetError) and time.monotonic() < deadline:
                    time.sleep(0.2)
                elif isinstance(error, _DeniedError) or revived or not (revived := self._revive()):
                    raise

    def _execute(
        self, statement: LiteralString, params: Sequence[object] | Mapping[str, object], *, writes: bool
    ) -> list[DictRow]:
        started = time.time()
        deadline: float | None = None
        in_doubt = False
        while True:
            sent = False
            try:
                connection = self.connection
                sent = True
                cursor = connection.execute(statement, params or None)
                return cursor.fetchall() if cursor.description is not None else []
            except UnavailableError as error:
                if deadline is None:  # down from the start, which is not worth waiting for
                    raise
                failure: WorkboardError = error
            except (psycopg.Error, UnicodeEncodeError) as error:
                dropped = isinstance(error, psycopg.OperationalError) and (not sent or connection.closed)
                in_doubt = in_doubt or (dropped and sent and writes)
                failure = _explained(error)
                if not (dropped or in_doubt or isinstance(error, _ROLLED_BACK)):
                    raise failure from error
            # The wall clock, because it counts a suspend.
            deadline = deadline or min(time.time() + self.retry_for, started + _REMEMBERED_SECONDS)
            time.sleep(0.05)
            if time.time() < deadline:
                continue
            if in_doubt:
                message = f"the connection dropped during a write, which may have happened: {failure.message}"
                raise UnconfirmedError("outcome_unknown", message, "Look before repeating it: work-task show ID")
            raise failure


def as_jsonb(args: Mapping[str, object]) -> Jsonb:
    # A database whose encoding is SQL_ASCII takes UTF-8 bytes but not \u escapes.
    return Jsonb(plain(args), dumps=partial(json.dumps, ensure_ascii=False))


def _check_level(connection: Connection) -> None:
    try:
        level = connection.execute("select workboard.schema_level() as level").fetchall()[0]["level"]
    except (psycopg.errors.InvalidSchemaName, psycopg.errors.UndefinedFunction):
        raise InvalidError("no_board", "this database holds no board", "Create it: workboard init") from None
    if (level or 0) < SCHEMA_LEVEL:  # below level 3, it is null just as a restore commits
        raise InvalidError("old_board", "the board is older than this program", "Run: workboard db upgrade")


def accepted(answer: Answer) -> Answer:
    """Return the answer, or raise it if it is a refusal."""
    if not answer["ok"]:
        refusal = _REFUSALS.get(answer["status"], RefusedError)
        raise refusal(answer["code"], answer["message"], answer["hint"], **answer["details"])
    return answer


def _explained(error: Exception) -> WorkboardError:
    match error:
        case UnicodeEncodeError() | psycopg.DataError():
            return InvalidError("bad_value", f"the board can't store that: {_cause(error)}")
        case psycopg.errors.LockNotAvailable():
            return UnavailableError("board_busy", "the board stayed locked by another write", "Try again.")
        case psycopg.errors.DiskFull():
            return UnavailableError("disk_full", f"the board's disk is full: {_cause(error)}", "Free some space.")
        case psycopg.errors.InsufficientPrivilege() | psycopg.errors.ReadOnlySqlTransaction():
            return InvalidError("not_allowed", f"this login or server may not do that: {_cause(error)}")
        case psycopg.OperationalError():
            return UnavailableError("board_down", f"the board failed: {_cause(error)}", "Check it: workboard db status")
    return WorkboardError("bug", f"the board reported an unexpected error: {_cause(error)}")


def _cause(error: Exception) -> str:
    return one_line(str(error).partition("\nCONTEXT:")[0])[:500]
