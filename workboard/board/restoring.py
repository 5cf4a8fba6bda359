"""Replacing the board with a backup's, in one transaction.

The live tables are set aside, the backup's are built by the revisions that it names, filled, and upgraded. The public
views and functions are then replaced in place, so the privileges on them and the operator's own views stay.
"""

from typing import Any, NamedTuple

import psycopg
from alembic.script import ScriptDirectory
from psycopg.sql import SQL, Identifier

from workboard.board import schema
from workboard.board.connection import SCHEMA_LEVEL
from workboard.board.server.archive import Archive, not_a_backup
from workboard.board.tables.base import SCHEMA
from workboard.core.errors import InvalidError, RefusedError

_Connection = psycopg.Connection[Any]

_ASIDE = "workboard_replaced"
_WORTH_PROTECTING = ("rows", "memories", "messages")
_NOT_LOADED = ("alembic_version", "logins")
_FENCES = "leases_fence_seq"
# A board that was lost can't say which fences it granted after its last backup, and their holders may still be running.
_FENCE_GAP = 1_000_000


class Loaded(NamedTuple):
    """`left_out` are tables in the backup that are no part of a board."""

    rows: int
    left_out: tuple[str, ...]


def restore(url: str, archive: Archive, *, overwrite: bool) -> Loaded:
    revisions = _revisions(archive)
    with schema.changing(url, "restore") as change:
        connection = change.connection
        if change.before.level > SCHEMA_LEVEL:
            raise InvalidError("newer_board", "the board is newer than this program", "Upgrade workboard first.")
        if _tables(connection, SCHEMA):
            change.lock_board()
            _set_aside(connection, overwrite=overwrite)
        for revision in revisions:
            change.migrate(revision)
        left_out = _load(connection, archive)
        change.migrate("head")
        _advance_sequences(connection, archive)
        if "logins" in _tables(connection, _ASIDE):
            connection.execute("insert into workboard_private.logins select * from workboard_replaced.logins")
        change.apply_sql()
        connection.execute("drop schema if exists workboard_replaced cascade")
        for table in _tables(connection, SCHEMA):
            connection.execute(SQL("analyze {}").format(Identifier(SCHEMA, table)))
        return Loaded(_count(connection, "rows"), left_out)


def _revisions(archive: Archive) -> list[str]:
    revisions = archive.column("alembic_version", "version_num")
    levels = archive.column("head", "schema_level")
    if not revisions or len(levels) != 1 or not levels[0].isdecimal():
        raise not_a_backup(archive.path, "it holds no board")
    known = {script.revision for script in ScriptDirectory.from_config(schema.alembic_config()).walk_revisions()}
    if int(levels[0]) > SCHEMA_LEVEL or not known.issuperset(revisions):
        message = f"{archive.path} is the backup of a board that is newer than this program"
        raise InvalidError("newer_backup", message, "Upgrade workboard first.")
    return revisions


def _set_aside(connection: _Connection, *, overwrite: bool) -> None:
    tables = _tables(connection, SCHEMA)
    counts = {table: _count(connection, table) for table in _WORTH_PROTECTING if table in tables}
    if any(counts.values()) and not overwrite:
        held = ", ".join(f"{table}: {count:,}" for table, count in counts.items() if count)
        hint = "To replace it, save it with `workboard db backup FILE`, then add --force."
        raise RefusedError("board_not_empty", f"the board has work on it ({held})", hint)
    connection.execute("alter schema workboard_private rename to workboard_replaced")


def _load(connection: _Connection, archive: Archive) -> tuple[str, ...]:
    """Triggers don't exist yet, and foreign keys are checked at the end, so the tables may come in any order."""
    built = _tables(connection, SCHEMA)
    # An import's batches are left out of a backup.
    wanted = [table for table in built if table not in _NOT_LOADED and not table.startswith("staged_")]
    if missing := [table for table in wanted if table not in archive.tables]:
        raise not_a_backup(archive.path, f"it lacks the tables {', '.join(missing)}")
    keys = connection.execute(
        "select relname, conname, pg_get_constraintdef(c.oid) from pg_constraint c join pg_class t on t.oid = conrelid "
        "where contype = 'f' and connamespace = %s::regnamespace",
        (SCHEMA,),
    ).fetchall()
    for table, key, _ in keys:
        connection.execute(SQL("alter table {} drop constraint {}").format(Identifier(SCHEMA, table), Identifier(key)))
    try:
        for table in wanted:
            _copy(connection, archive, table)
        for table, key, definition in keys:
            adding = SQL("alter table {} add constraint {} {}")
            connection.execute(adding.format(Identifier(SCHEMA, table), Identifier(key), SQL(definition)))
    except (psycopg.DataError, psycopg.IntegrityError, psycopg.errors.UndefinedColumn) as error:
        raise not_a_backup(archive.path, f"it is damaged ({error.diag.message_primary})") from None
    return tuple(table for table in archive.tables if table not in built)


def _copy(connection: _Connection, archive: Archive, table: str) -> None:
    name = Identifier(SCHEMA, table)
    columns = SQL(", ").join(map(Identifier, archive.tables[table].columns))
    connection.execute(SQL("truncate {}").format(name))  # a revision may have put a first row in it
    with connection.cursor().copy(SQL("copy {} ({}) from stdin").format(name, columns)) as copy:
        for chunk in archive.data(table):
            copy.write(chunk)


def _advance_sequences(connection: _Connection, archive: Archive) -> None:
    """Past both the backup and the board that it replaces: seats, branches and pull requests remember those numbers."""
    in_schema = "select sequencename, coalesce(last_value, 0) from pg_sequences where schemaname = %s"
    replaced = dict(connection.execute(in_schema, (_ASIDE,)).fetchall())
    for name, built in connection.execute(in_schema, (SCHEMA,)).fetchall():
        last = max(built, archive.sequences.get(name, 0), replaced.get(name, 0)) + _FENCE_GAP * (name == _FENCES)
        if last:
            connection.execute("select setval(%s, %s)", (f"{SCHEMA}.{name}", last))


def _tables(connection: _Connection, namespace: str) -> list[str]:
    return [
        name for (name,) in connection.execute("select tablename from pg_tables where schemaname = %s", (namespace,))
    ]


def _count(connection: _Connection, table: str) -> int:
    return int(connection.execute(SQL("select count(*) from {}").format(Identifier(SCHEMA, table))).fetchall()[0][0])
