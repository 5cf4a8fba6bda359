"""Finding the machine's Postgres server programs, which most packages keep off PATH."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from workboard.board.server.account import ServerUser
from workboard.core import process
from workboard.core.errors import UnavailableError

SUPPORTED = range(15, 19)

_LAYOUTS = (
    "usr/lib/postgresql/*/bin",  # Debian, Ubuntu
    "usr/pgsql-*/bin",  # Red Hat
    "usr/libexec/postgresql*",  # Alpine
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",  # Homebrew on Intel
    "home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
    "Applications/Postgres.app/Contents/Versions/*/bin",
    "usr/local/pgsql/bin",  # built from source
)
_CLIENT_LAYOUTS = ("opt/homebrew/opt/libpq*/bin", "usr/local/opt/libpq*/bin")


def find(account: ServerUser, *, major: int | None = None, first: Sequence[Path] = ()) -> Path:
    """The folder of a server that `account` can run. A data folder opens only under the `major` that made it."""
    wanted = SUPPORTED if major is None else (major,)
    passed_over = []
    for folder in dict.fromkeys(_server_folders([*first, *_places()])):
        found = _major(folder / "postgres", account)
        if found in wanted:
            return folder
        passed_over.append(f"{folder} is version {found}" if found else f"user id {account.uid} can't run {folder}")
    needed = f"{SUPPORTED[0]} to {SUPPORTED[-1]}" if major is None else f"{major}, which made this board's data,"
    raise UnavailableError(
        "no_postgres",
        "; ".join([f"no Postgres server {needed} was found (initdb and postgres; psql is not enough)", *passed_over]),
        f"Install it (`apt install postgresql{f'-{major}' if major else ''}`, `brew install postgresql@{wanted[-1]}`) "
        f"or put its bin folder on PATH, {'' if account.is_caller else 'run as an ordinary user, '}"
        "or use `workboard init --url`.",
    )


def find_client(name: str, *, first: Sequence[Path] = ()) -> dict[int, Path]:
    """A client program, such as pg_dump, in each major version that this machine has."""
    caller = ServerUser(os.geteuid(), os.getegid())
    client_only = [folder for layout in _CLIENT_LAYOUTS for folder in Path("/").glob(layout)]
    found: dict[int, Path] = {}
    for folder in dict.fromkeys(place.resolve() for place in [*first, *_places(), *client_only]):
        # Debian's wrapper picks a version afresh for each call; the programs behind it are found by their layout.
        program = (folder / name).resolve()
        if program.name == name and os.access(program, os.X_OK) and (major := _major(program, caller)):
            found.setdefault(major, program)
    return found


def _places() -> Iterator[Path]:
    yield from (Path(entry) for entry in os.get_exec_path() if entry)
    for layout in _LAYOUTS:
        yield from sorted(Path("/").glob(layout), reverse=True)
    yield from (Path(prefix, "bin") for prefix in (os.environ.get("CONDA_PREFIX"), sys.base_prefix) if prefix)


def _server_folders(places: Sequence[Path]) -> Iterator[Path]:
    for place in places:
        if os.access(place / "postgres", os.X_OK):
            folder = (place / "postgres").resolve().parent
            if os.access(folder / "initdb", os.X_OK):
                yield folder


def _major(program: Path, account: ServerUser) -> int | None:
    try:
        answer = process.run([program, "--version"], timeout=30, cwd=Path("/"), **account.switch)
    except UnavailableError:
        return None
    match = re.search(r"\(PostgreSQL\) (\d+)", answer.stdout)
    return int(match[1]) if match else None
