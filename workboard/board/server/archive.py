"""A backup file: written by pg_dump in its custom format, and unpacked by pg_restore.

Only its data is ever used. No statement in it is run, so it loads on an older Postgres as well as on a newer one.
"""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from psycopg.conninfo import conninfo_to_dict, make_conninfo

from workboard.board import location
from workboard.board.server import binaries
from workboard.core import process
from workboard.core.errors import InvalidError, UnavailableError

_TIMEOUT = 6 * 3600
_CHUNK = 2**20
_MAGIC = b"PGDMP"
_COPY = re.compile(rb'COPY workboard_private\."?(\w+)"? \(([\w", ]+)\) FROM stdin;\n')
_SETVAL = re.compile(rb"SELECT pg_catalog\.setval\('workboard_private\.(\w+)', (\d+), true\);\n")
_END_OF_DATA = b"\\.\n"
_SECRETS = ("password", "sslpassword")


class TableSection(NamedTuple):
    """Where one table's lines are in the unpacked script."""

    columns: tuple[str, ...]
    start: int
    end: int


@dataclass(frozen=True)
class Archive:
    """`sequences` has the last value of each one that was ever used."""

    path: Path
    tables: dict[str, TableSection]
    sequences: dict[str, int]
    script: BinaryIO

    def data(self, table: str) -> Iterator[bytes]:
        """In COPY's text format."""
        section = self.tables[table]
        self.script.seek(section.start)
        for position in range(section.start, section.end, _CHUNK):
            yield self.script.read(min(_CHUNK, section.end - position))

    def column(self, table: str, name: str) -> list[str]:
        """For the board's own bookkeeping, whose values need no unescaping."""
        if table not in self.tables or name not in self.tables[table].columns:
            raise not_a_backup(self.path, "it holds no board")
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
    """Reads all of the file first, so that damage shows before anything is done with it."""
    if path.exists() and not path.is_file():
        raise not_a_backup(path, "it is not a regular file")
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
            raise not_a_backup(path, f"it is damaged ({done.complaint})")
        with script.open("rb") as lines:
            yield _indexed(path, lines)


def not_a_backup(path: Path, why: str) -> InvalidError:
    return InvalidError("bad_backup", f"can't restore {path}: {why}", "Nothing was changed. Use another backup.")


def _indexed(path: Path, script: BinaryIO) -> Archive:
    tables, sequences = {}, {}
    for line in script:
        if line.startswith(b"COPY "):
            start = script.tell()
            if _END_OF_DATA not in script:  # reads up to that line; COPY escapes it wherever it is data
                raise not_a_backup(path, "it is damaged (a table's data has no end)")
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
