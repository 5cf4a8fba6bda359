"""Which Postgres holds the board. Every command asks, so this module imports next to nothing."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from workboard.core import state
from workboard.core.errors import InvalidError
from workboard.core.files import write_whole
from workboard.core.settings import Settings

PRIVATE = "private"
ROLE = DATABASE = "workboard"
PORT = 5432  # only a part of the socket's name: the private server opens no TCP port

# macOS allows 103 bytes for a socket's path, its name included. Other characters mean something to libpq or to a URL.
_FIT_FOR_A_URL = re.compile(r"[A-Za-z0-9_./-]{1,88}")

_PRIVATE_URL = rf"postgresql://{ROLE}@/\w+\?host=[^&]*/(?:postgres/cluster|workboard-\d+/\w+)&"
_ENVIRONMENT = threading.Lock()

# For psql, which fills what a URL leaves out from the environment: these were meant for some other server.
_OVERRIDES = {
    "PGHOSTADDR": "hostaddr=",
    "PGOPTIONS": "options=",
    "PGCHANNELBINDING": "channel_binding=disable",
    "PGCLIENTENCODING": "client_encoding=UTF8",
    "PGGSSENCMODE": "gssencmode=disable",
    "PGREQUIREAUTH": "require_auth=",
    "PGREQUIREPEER": "requirepeer=",
    "PGSSLMODE": "sslmode=disable",
    "PGSSLNEGOTIATION": "sslnegotiation=postgres",
    "PGSSLROOTCERT": "sslrootcert=",
    "PGTARGETSESSIONATTRS": "target_session_attrs=any",
}


def board_url(settings: Settings) -> str:
    """The board's URL: WORKBOARD_URL, else what `init` recorded."""
    if settings.url:
        return settings.url
    where = recorded(settings.home)
    if where is None:
        raise InvalidError(
            "no_board", f"no board is set up in {settings.home}", "Run `workboard init`, or set WORKBOARD_URL."
        )
    return private_url(settings.home) if where == PRIVATE else where


def is_private(settings: Settings) -> bool:
    return not settings.url and recorded(settings.home) == PRIVATE


def recorded(home: Path) -> str | None:
    """Where `init` put the board: a URL, PRIVATE, or None before `init` has finished once."""
    path = state.board_url(home)
    try:
        return path.read_text(encoding="utf-8").strip() or None
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, UnicodeDecodeError) as error:
        why = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise InvalidError(
            "bad_home", f"can't read {path}: {why}", "Run as the user who made the board, or set WORKBOARD_URL."
        ) from None


def record(home: Path, where: str) -> None:
    write_whole(state.board_url(home), where + "\n", mode=0o600)


def private_url(home: Path, database: str = DATABASE) -> str:
    host = socket_link(home) or state.cluster(home)
    overrides = "".join(f"&{value}" for name, value in _OVERRIDES.items() if name in os.environ)
    return f"postgresql://{ROLE}@/{database}?host={host}&port={PORT}{overrides}"


@contextmanager
def shielded(url: str) -> Iterator[None]:
    """Hide from libpq the variables that would spoil a connection to `url`. No URL can undo PGSERVICE or PGDATESTYLE.

    They come back afterwards, since a command that workboard runs may need them for a database of its own.
    """
    with _ENVIRONMENT:
        names = [name for name in os.environ if name.startswith("PG") and name != "PGCONNECT_TIMEOUT"]
        if names and not re.match(_PRIVATE_URL, url):
            names = [name for name in names if name == "PGDATESTYLE"]  # psycopg reads times in the ISO style alone
        if hidden := {name: os.environ.pop(name) for name in names}:
            try:
                yield
            finally:
                os.environ.update(hidden)
            return
    yield


def socket_link(home: Path) -> Path | None:
    """The short link through which clients reach the socket, or None if its own path will do."""
    cluster = state.cluster(home)
    if _FIT_FOR_A_URL.fullmatch(str(cluster)):
        return None
    import hashlib

    # Not TMPDIR: it can be long, and differs between the processes that must agree on this path.
    links = Path(f"/tmp/workboard-{os.geteuid()}")
    if os.path.lexists(links) and links.lstat().st_uid != os.geteuid():
        raise InvalidError(
            "bad_home",
            f"{links} belongs to another user, so it can't be trusted to lead to the board",
            "Have it removed, or choose a short WORKBOARD_HOME of plain letters.",
        )
    return links / hashlib.sha256(os.fsencode(cluster.resolve())).hexdigest()[:16]
