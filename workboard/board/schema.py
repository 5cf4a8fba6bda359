"""Bringing a database up to this release: Alembic for the tables, then `sql/` for functions and views."""

from pathlib import Path
from typing import NamedTuple

import psycopg
from alembic import command
from alembic.config import Config
from sqlalchemy import Engine, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from workboard.board.connection import SCHEMA_LEVEL, Connection, connect
from workboard.core.errors import InvalidError, UnavailableError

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


def upgrade(url: str) -> SchemaStatus:
    """All of it or none, one upgrade at a time, and never down. Returns the status from before."""
    try:
        with engine(url).begin() as transaction:
            connection = transaction.connection.driver_connection
            assert isinstance(connection, psycopg.Connection)
            connection.execute("set transaction isolation level read committed")
            connection.execute("set local idle_in_transaction_session_timeout = '60s'")
            connection.execute("select pg_advisory_xact_lock(%s)", (_UPGRADE_LOCK,))
            before = SchemaStatus(_level(connection))
            if before.level > SCHEMA_LEVEL:
                return before
            if before.level:
                # Writers lock `head` first, so taking it first here rules out a deadlock with them.
                connection.execute("select from workboard_private.head for update")
            connection.execute("create schema if not exists workboard; create schema if not exists workboard_private")
            config = alembic_config()
            config.attributes["connection"] = transaction
            command.upgrade(config, "heads")
            _apply_sql(connection)
            return before
    except (DBAPIError, psycopg.Error) as error:
        cause = getattr(error, "orig", error)
        message = f"the upgrade failed and changed nothing: {str(cause).splitlines()[0]}"
        if isinstance(cause, psycopg.errors.InsufficientPrivilege):
            raise InvalidError("not_allowed", message, "Use a login that owns the database.") from None
        if isinstance(cause, psycopg.OperationalError):
            raise UnavailableError("board_down", message) from None
        raise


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
    return int(cursor.execute("select workboard.schema_level()").fetchone() or 0)


def _apply_sql(connection: Connection) -> None:
    connection.execute("set local search_path = workboard_private; set local check_function_bodies = off")
    for pattern in _ORDER:
        for path in sorted(_SQL.glob(pattern)):
            connection.execute(path.read_bytes())
    connection.execute("update head set schema_level = %s", (SCHEMA_LEVEL,))
