"""What a Postgres server says about itself, and whether it can hold a board. Nothing here shows a password."""

import re
from dataclasses import dataclass

import psycopg
from psycopg.conninfo import conninfo_to_dict

from workboard.board.connection import connect
from workboard.board.server.binaries import SUPPORTED
from workboard.core.errors import InvalidError

# SQL_ASCII stores whatever bytes it is given, so UTF-8 comes back whole. Every other encoding would refuse some text.
_ENCODINGS = ("UTF8", "SQL_ASCII")


@dataclass(frozen=True)
class ServerFacts:
    address: str
    major: int
    encoding: str

    def check(self) -> None:
        if self.major not in SUPPORTED:
            raise InvalidError(
                "bad_server",
                f"{self.address} runs Postgres {self.major}; workboard needs {SUPPORTED[0]} to {SUPPORTED[-1]}",
                "Use another server, or leave out --url for a private one.",
            )
        if self.encoding not in _ENCODINGS:
            raise InvalidError(
                "bad_server",
                f"{self.address} is encoded in {self.encoding}, which can't hold every brief",
                "Make a database for the board: createdb --encoding=UTF8 --template=template0 workboard",
            )


def read_facts(url: str) -> ServerFacts:
    _refuse_spilt_password(url)
    with connect(url) as connection:
        info = connection.info
        return ServerFacts(
            address=f"{info.host}:{info.port}/{info.dbname}",
            major=info.server_version // 10000,
            encoding=info.parameter_status("server_encoding") or "UTF8",
        )


def _refuse_spilt_password(url: str) -> None:
    """Refuse a bare @ or / in a password: it pushes the rest into the host or database name, which errors quote."""
    try:
        conninfo_to_dict(url)
    except (psycopg.ProgrammingError, UnicodeError):
        raise InvalidError(
            "bad_url",
            "that is neither a Postgres URL nor a conninfo string",
            "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with the password percent-encoded.",
        ) from None
    if re.match(r"postgres(ql)?://[^@/]*[@/][^?]*@", url):
        raise InvalidError("bad_url", "the URL has an @ out of place", "In a password, write @ as %40 and / as %2F.")
