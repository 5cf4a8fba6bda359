"""`workboard db login`: a Postgres login for seats, an operator or a dashboard."""

import re
import secrets
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from psycopg.conninfo import conninfo_to_dict

from workboard.board import location, logins
from workboard.board.logins import Login, LoginKind
from workboard.core.errors import InvalidError
from workboard.workflows.work.session import Session

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")
# These say who the owner is, or act with its rights, and must not be handed on with the address.
_OWNERS_KEYS = ("user", "password", "passfile", "options", "sslcert", "sslkey", "sslpassword", "service")
_NO_PASSWORDS = "The private server asks for no password, so on it a login only prevents accidents."


@dataclass(frozen=True)
class Created:
    login: Login
    url: str
    warnings: tuple[str, ...]


def create(session: Session, name: str, kind: LoginKind, *, force: bool = False) -> Created:
    """The password is made here and kept nowhere: it is only in the URL that comes back."""
    _check_name(name)
    password = secrets.token_urlsafe(24)
    login = logins.create(session.board, name, kind, password, replace=force)
    warnings = (_NO_PASSWORDS,) if location.is_private(session.settings) else ()
    return Created(login, _url(session, login.role, password), warnings)


def remove(session: Session, name: str) -> Login:
    _check_name(name)
    return logins.remove(session.board, name)


def listed(session: Session) -> list[Login]:
    return logins.listed(session.board)


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InvalidError("bad_name", f"{name[:80]!r} can't name a login", "Use letters, digits, and _ . or - inside.")


def _url(session: Session, role: str, password: str) -> str:
    info = session.board.connection.info
    given = {"host": info.host, "port": info.port, **conninfo_to_dict(session.board.url)}
    keys = {key: str(value) for key, value in given.items() if key not in (*_OWNERS_KEYS, "dbname")}
    # A socket's folder, an IPv6 address or a list of hosts stays in the query, which libpq reads just as well.
    place = f"{keys.pop('host')}:{keys.pop('port')}" if re.fullmatch(r"[\w.-]+", keys["host"]) else ""
    query = f"?{urlencode(keys, quote_via=quote, safe='/,')}" if keys else ""
    return f"postgresql://{quote(role, safe='')}:{password}@{place}/{quote(info.dbname, safe='')}{query}"
