"""Bringing a database up to this release: Alembic for the tables, then `sql/` for functions and views."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import psycopg
from alembic import command
from alembic.config import Config
from sqlalchemy import Engine, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from workboard.board.connection import SCHEMA_LEVEL, Connection, connect
from workboard.core.errors import InvalidError, UnavailableError, UnconfirmedError

_SQL = Path(__file__).parent / "sql"
_ORDER = ("helpers/*.sql", "verbs/*.sql", "reads/*.sql", "entry.sql", "views/*.sql", "grants.sql")
_UPGRADE_LOCK = 0x776F726B626F6172  # "workboar"


class SchemaStatus(NamedTuple):
    """`level` is 0 where there is no board."""

    level: int
    wanted: int = SCHEMA_LEVEL

    @property
    def current(self) -> bool:
        return self.level >= self.wanted


def status(url: str) -> SchemaStatus:
    with connect(url) as connection:
        return SchemaStatus(_level(connection))


class SchemaChange(NamedTuple):
    """An open transaction in which the schema may change, and the status that it found."""

    connection: psycopg.Connection[Any]
    config: Config
    before: SchemaStatus

    def migrate(self, revision: str) -> None:
        self.connection.execute("create schema if not exists workboard; create schema if not exists workboard_private")
        command.upgrade(self.config, revision)

    def apply_sql(self) -> None:
        self.connection.execute("set local search_path = workboard_private; set local check_function_bodies = off")
        for pattern in _ORDER:
            for path in sorted(_SQL.glob(pattern)):
                self.connection.execute(path.read_bytes())
        self.connection.execute("update head set schema_level = %s", (SCHEMA_LEVEL,))


def upgrade(url: str) -> SchemaStatus:
    """All of it or none, one upgrade at a time, and never down. Returns the status from before."""
    with changing(url, "upgrade") as change:
        if change.before.level > SCHEMA_LEVEL:
            return change.before
        if change.before.level:
            # Writers lock `head` first, so taking it first here rules out a deadlock with them.
            change.connection.execute("select from workboard_private.head for update")
        change.migrate("head")
        change.apply_sql()
        return change.before


@contextmanager
def changing(url: str, what: str) -> Iterator[SchemaChange]:
    """One change at a time, committed whole or not at all. `what` names it in an error."""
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
            yield SchemaChange(connection, config, SchemaStatus(_level(connection)))
            committing = True
    except (DBAPIError, psycopg.Error) as error:
        cause = getattr(error, "orig", error)
        words = str(cause).splitlines()[0]
        if committing and isinstance(cause, psycopg.OperationalError):
            raise UnconfirmedError("outcome_unknown", f"the {what} may or may not have been saved: {words}") from None
        message = f"the {what} failed and changed nothing: {words}"
        if isinstance(cause, psycopg.errors.InsufficientPrivilege):
            raise InvalidError("not_allowed", message, "Use a login that owns the database.") from None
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
    package = Path(__file__).parent.parent
    shipped = package / "_migrations"  # in a wheel; a checkout keeps them beside the package
    folder = shipped if shipped.is_dir() else package.parent / "migrations"
    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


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
    except psycopg.errors.UndefinedTable:  # the tables were dropped by hand
        return 0
    except psycopg.errors.InsufficientPrivilege:
        hint = "Have the board's owner make one: workboard db login NAME --kind KIND"
        raise InvalidError("not_allowed", f"{connection.info.user} is no login of this board", hint) from None
