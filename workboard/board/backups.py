"""Backups: pg_dump writes one in its custom format, and a restore replaces the board with it in one transaction.

Only a backup's data is ever used. No statement in it is run, so it loads on an older Postgres as well as on a newer
one. The live tables are set aside, and the backup's are built by the revisions that it names, filled, and upgraded. The
public views and functions are then replaced in place, so the privileges on them and the operator's own views stay.
"""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import psycopg
from alembic.script import ScriptDirectory
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.sql import SQL, Identifier

from workboard.board import location, schema
from workboard.board.connection import SCHEMA_LEVEL
from workboard.board.server import binaries
from workboard.board.tables.base import SCHEMA
from workboard.core import process
from workboard.core.errors import InvalidError, RefusedError, UnavailableError

_TIMEOUT = 6 * 3600
_CHUNK = 2**20
_MAGIC = b"PGDMP"
_COPY = re.compile(rb'COPY workboard_private\."?(\w+)"? \(([\w", ]+)\) FROM stdin;\n')
_SETVAL = re.compile(rb"SELECT pg_catalog\.setval\('workboard_private\.(\w+)', (\d+), true\);\n")
_END_OF_DATA = b"\\.\n"
_SECRETS = ("password", "sslpassword")

_Connection = psycopg.Connection[Any]

_ASIDE = "workboard_replaced"
_WORTH_PROTECTING = ("rows", "memories", "messages")
_NOT_LOADED = ("alembic_version", "logins")
_FENCES = "leases_fence_seq"
# A board that was lost can't say which fences it granted after its last backup, and their holders may still be running.
_FENCE_GAP = 1_000_000


class TableSection(NamedTuple):
    """Where one table's lines are in the unpacked script."""

    columns: tuple[str, ...]
    start: int
    end: int


@dataclass(frozen=True)
class Archive:
    """An unpacked backup. `sequences` has the last value of each one that was ever used."""

    path: Path
    tables: dict[str, TableSection]
    sequences: dict[str, int]
    script: BinaryIO

    def data(self, table: str) -> Iterator[bytes]:
        """Read a table's lines, in COPY's text format."""
        section = self.tables[table]
        self.script.seek(section.start)
        for position in range(section.start, section.end, _CHUNK):
            yield self.script.read(min(_CHUNK, section.end - position))

    def column(self, table: str, name: str) -> list[str]:
        """Read a column of the board's own bookkeeping, whose values need no unescaping."""
        if table not in self.tables or name not in self.tables[table].columns:
            raise _not_a_backup(self.path, "it holds no board")
        lines = b"".join(self.data(table)).decode(errors="replace").splitlines()
        return [line.split("\t")[self.tables[table].columns.index(name)] for line in lines]


def write(url: str, major: int, file: Path, *, first: Sequence[Path] = ()) -> None:
    """Dump the board on a Postgres `major` into `file`, which keeps its permissions."""
    # pg_dump refuses a newer server, and an older pg_restore may not read what a newer pg_dump wrote.
    fit = {version: path for version, path in binaries.find_client("pg_dump", first=first).items() if version >= major}
    if not fit:
        raise _no_program("pg_dump", major)
    keys = conninfo_to_dict(url)
    address = make_conninfo("", **{key: value for key, value in keys.items() if key not in _SECRETS})
    password = {"PGPASSWORD": str(keys["password"])} if "password" in keys else {}  # anyone can read a command line
    flags = ["--format=custom", "--encoding=UTF8", "--no-owner", "--no-privileges", "--no-password"]
    flags += ["--schema=workboard", "--schema=workboard_private"]
    flags += [f"--exclude-table-data=workboard_private.{table}" for table in ("logins", "staged_*")]
    with location.shielded(url):
        env = {"PGCONNECT_TIMEOUT": "10", **os.environ, **password}
    done = process.run([fit[min(fit)], *flags, f"--file={file}", f"--dbname={address}"], env=env, timeout=_TIMEOUT)
    if not done.ok:
        raise UnavailableError("backup_failed", f"no backup was written: {done.complaint}")


@contextmanager
def unpacked(path: Path, *, first: Sequence[Path] = ()) -> Iterator[Archive]:
    """Unpack a backup whole, so that damage shows before anything is done with it."""
    if path.exists() and not path.is_file():
        raise _not_a_backup(path, "it is not a regular file")
    with path.open("rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            hint = "An export is read by `workboard import`."
            raise InvalidError("bad_backup", f"{path} is not a file that `workboard db backup` wrote", hint)
    programs = binaries.find_client("pg_restore", first=first)
    if not programs:
        raise _no_program("pg_restore", binaries.SUPPORTED[-1])
    with tempfile.TemporaryDirectory(prefix="workboard-restore-") as folder:
        script = Path(folder, "data.sql")
        argv: list[str | Path] = [programs[max(programs)], "--data-only", f"--file={script}", path.absolute()]
        done = process.run(argv, env={**os.environ, "LC_ALL": "C"}, timeout=_TIMEOUT)
        if "unsupported version" in done.stderr:
            message = f"{path} is from a newer Postgres than this machine's pg_restore {max(programs)} can read"
            raise UnavailableError("no_postgres", message, "Put that version's bin folder on PATH.")
        if "No space left" in done.stderr:
            raise UnavailableError("disk_full", f"there is no room to unpack {path} in {folder}", "Set TMPDIR.")
        if not done.ok:
            raise _not_a_backup(path, f"it is damaged ({done.complaint})")
        with script.open("rb") as lines:
            yield _indexed(path, lines)


def _not_a_backup(path: Path, why: str) -> InvalidError:
    return InvalidError("bad_backup", f"can't restore {path}: {why}", "Nothing was changed. Use another backup.")


def _indexed(path: Path, script: BinaryIO) -> Archive:
    tables, sequences = {}, {}
    for line in script:
        if line.startswith(b"COPY "):
            start = script.tell()
            if _END_OF_DATA not in script:  # reads up to that line; COPY escapes it wherever it is data
                raise _not_a_backup(path, "it is damaged (a table's data has no end)")
            if copy := _COPY.fullmatch(line):
                columns = tuple(copy[2].decode().replace('"', "").split(", "))
                tables[copy[1].decode()] = TableSection(columns, start, script.tell() - len(_END_OF_DATA))
        elif setval := _SETVAL.fullmatch(line):
            sequences[setval[1].decode()] = int(setval[2])
    return Archive(path, tables, sequences, script)


def _no_program(name: str, major: int) -> UnavailableError:
    return UnavailableError(
        "no_postgres",
        f"no {name} for Postgres {major} was found",
        f"Install it (`apt install postgresql-client-{major}`, `brew install postgresql@{major}`) "
        "or put its bin folder on PATH.",
    )


class Loaded(NamedTuple):
    """What a restore loaded. `left_out` are tables in the backup that are no part of a board."""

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
        raise _not_a_backup(archive.path, "it holds no board")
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
    """Fill the tables, in any order: triggers don't exist yet, and foreign keys are checked at the end."""
    built = _tables(connection, SCHEMA)
    # An import's batches are left out of a backup.
    wanted = [table for table in built if table not in _NOT_LOADED and not table.startswith("staged_")]
    if missing := [table for table in wanted if table not in archive.tables]:
        raise _not_a_backup(archive.path, f"it lacks the tables {', '.join(missing)}")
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
        raise _not_a_backup(archive.path, f"it is damaged ({error.diag.message_primary})") from None
    return tuple(table for table in archive.tables if table not in built)


def _copy(connection: _Connection, archive: Archive, table: str) -> None:
    name = Identifier(SCHEMA, table)
    columns = SQL(", ").join(map(Identifier, archive.tables[table].columns))
    connection.execute(SQL("truncate {}").format(name))  # a revision may have put a first row in it
    with connection.cursor().copy(SQL("copy {} ({}) from stdin").format(name, columns)) as copy:
        for chunk in archive.data(table):
            copy.write(chunk)


def _advance_sequences(connection: _Connection, archive: Archive) -> None:
    """Move the sequences past both the backup and the old board: seats, branches and pull requests remember numbers."""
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
