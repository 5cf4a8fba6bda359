"""Bringing a database up to this release: Alembic for the tables, then `sql/` for functions and views."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import psycopg
from alembic import command
from alembic.config import Config
from psycopg import errors
from sqlalchemy import Engine, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from workboard.board import definitions
from workboard.board.connection import SCHEMA_LEVEL, Connection, connect
from workboard.core.errors import InvalidError, UnavailableError, UnconfirmedError

_UPGRADE_LOCK = 0x776F726B626F6172  # "workboar"
# Milliseconds. Each is under Postgres's deadlock timeout, so in a deadlock we give way before a reader is cancelled.
_LOCK_ATTEMPTS = (100, 200, 400, 800)
_TABLES = """
select format('%I.%I', schemaname, tablename) from pg_tables where schemaname = 'workboard_private'
order by tablename <> 'head'
"""
_LOCK_HOLDERS = """
select distinct virtualtransaction, concat_ws(', ',
  'pid ' || l.pid, 'login ' || usename, 'program ' || nullif(application_name, ''),
  nullif(backend_type, 'client backend'), state, 'since ' || date_trunc('second', xact_start))
from pg_locks l left join pg_stat_activity a on a.pid = l.pid
where granted and relation = any (%s::text[]::regclass[]) and l.pid is distinct from pg_backend_pid()
  and database = (select oid from pg_database where datname = current_database())
"""


class SchemaStatus(NamedTuple):
    """How current a board is. `level` is 0 with no board; `stale` is the right level, but not this program's SQL."""

    level: int
    stale: bool = False
    wanted: int = SCHEMA_LEVEL

    @property
    def current(self) -> bool:
        return self.level >= self.wanted and not self.stale


class SchemaChange(NamedTuple):
    """An open transaction in which the schema may change, and the status that it found."""

    connection: psycopg.Connection[Any]
    config: Config
    before: SchemaStatus

    def lock_board(self) -> None:
        """Lock every table and view, or step back within two seconds: everyone queues behind a lock that waits."""
        # `head` comes first, as it does for every write and read, so those only wait.
        relations = [name for (name,) in self.connection.execute(_TABLES)]
        relations += [view.identity for view in definitions.views(self.connection)]
        if not relations:
            return
        holders: list[set[tuple[str, str]]] = []
        for milliseconds in _LOCK_ATTEMPTS:
            try:
                with self.connection.transaction():
                    self.connection.execute(f"set local statement_timeout = {milliseconds}".encode())
                    self.connection.execute(f"lock table {', '.join(relations)}".encode())
                    self.connection.execute("set local statement_timeout = 0; set local lock_timeout = '1s'")
                return
            except (errors.QueryCanceled, errors.LockNotAvailable, errors.DeadlockDetected):
                self.connection.execute("select pg_stat_clear_snapshot()")
                holders.append(set(self.connection.execute(_LOCK_HOLDERS, (relations,))))
        blockers = "; ".join(sorted(who for _, who in set.intersection(*holders) or holders[-1]))
        message = f"nothing was changed, as another transaction is using the board ({blockers or 'it has just ended'})"
        hint = "Try again when it has finished, or end it: select pg_terminate_backend(PID)"
        raise UnavailableError("board_busy", message, hint)

    def migrate(self, revision: str) -> None:
        self.connection.execute("create schema if not exists workboard; create schema if not exists workboard_private")
        command.upgrade(self.config, revision)

    def apply_sql(self) -> None:
        definitions.install(self.connection, digest())
        self.connection.execute("update workboard_private.head set schema_level = %s", (SCHEMA_LEVEL,))


def status(url: str) -> SchemaStatus:
    with connect(url) as connection:
        return _status(connection)


def upgrade(url: str) -> SchemaStatus:
    """Upgrade wholly or not at all, and never downgrade. Returns the status from before."""
    with changing(url, "upgrade") as change:
        if not change.before.current:
            change.lock_board()
            definitions.detach_views(change.connection)
            change.migrate("head")
            change.apply_sql()
        return change.before


def digest() -> str:
    """A hash of `sql/` and the migrations."""
    files = [*sorted(definitions.SQL_FOLDER.rglob("*.sql")), *sorted(_migrations().glob("versions/*.py"))]
    return hashlib.sha256("\0".join(path.read_text(encoding="utf-8") for path in files).encode()).hexdigest()[:16]


@contextmanager
def changing(url: str, what: str) -> Iterator[SchemaChange]:
    """Open the transaction for a change of schema. Changes take turns. `what` names this one in an error."""
    committing = False
    try:
        with engine(url).begin() as transaction:
            connection = transaction.connection.driver_connection
            assert isinstance(connection, psycopg.Connection)
            connection.execute("set transaction isolation level read committed")
            connection.execute("set local idle_in_transaction_session_timeout = '60s'")
            connection.execute("select pg_advisory_xact_lock(%s)", (_UPGRADE_LOCK,))
            config = alembic_config()
            config.attributes["connection"] = transaction
            yield SchemaChange(connection, config, _status(connection))
            committing = True
    except (DBAPIError, psycopg.Error) as error:
        cause = getattr(error, "orig", error)
        words = str(cause).splitlines()[0]
        if committing and isinstance(cause, psycopg.OperationalError):
            raise UnconfirmedError("outcome_unknown", f"the {what} may or may not have been saved: {words}") from None
        message = f"the {what} failed and changed nothing: {words}"
        if isinstance(cause, errors.InsufficientPrivilege):
            raise InvalidError("not_allowed", message, "Use a login that owns the database.") from None
        if isinstance(cause, errors.LockNotAvailable):
            raise UnavailableError("board_busy", message, "Try again.") from None
        if isinstance(cause, psycopg.OperationalError):
            raise UnavailableError("board_down", message) from None
        raise


def is_guest(url: str) -> bool:
    """Whether there is a board, and it belongs to some other login."""
    owned = "select pg_has_role(nspowner, 'usage') as owned from pg_namespace where nspname = 'workboard_private'"
    with connect(url) as connection:
        return any(not row["owned"] for row in connection.execute(owned))


def engine(url: str) -> Engine:
    def transactional() -> psycopg.Connection[tuple[object, ...]]:
        connection: psycopg.Connection = connect(url)  # type: ignore[assignment]
        connection.autocommit = False
        connection.row_factory = psycopg.rows.tuple_row
        return connection

    return create_engine("postgresql+psycopg://", creator=transactional, poolclass=NullPool, use_native_hstore=False)


def alembic_config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(_migrations()).replace("%", "%%"))
    return config


def _migrations() -> Path:
    package = Path(__file__).parent.parent
    shipped = package / "_migrations"  # in a wheel; a checkout keeps them beside the package
    return shipped if shipped.is_dir() else package.parent / "migrations"


def _status(connection: Connection) -> SchemaStatus:
    level = _level(connection)
    return SchemaStatus(level, stale=level == SCHEMA_LEVEL and not definitions.is_installed(connection, digest()))


def _level(connection: Connection) -> int:
    cursor = connection.cursor(row_factory=psycopg.rows.scalar_row)
    exists = (
        "select count(*) from pg_proc p join pg_namespace n on n.oid = pronamespace where (nspname, proname) = (%s, %s)"
    )
    if not cursor.execute(exists, ("workboard", "schema_level")).fetchone():
        return 0
    try:
        with connection.transaction():
            return int(cursor.execute("select workboard.schema_level()").fetchone() or 0)
    except errors.UndefinedTable:  # the tables were dropped by hand
        return 0
    except errors.InsufficientPrivilege:
        hint = "Have the board's owner make one: workboard db login NAME --kind KIND"
        raise InvalidError("not_allowed", f"{connection.info.user} is no login of this board", hint) from None
