"""`workboard db`: starting, stopping and upgrading the Postgres that holds the board, and managing its logins."""

import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from psycopg.conninfo import conninfo_to_dict

from workboard.board import location, logins
from workboard.board.connection import ServerFullError
from workboard.board.logins import Login, LoginKind
from workboard.board.server import revive
from workboard.board.server.facts import read_facts
from workboard.board.server.private import PrivateServer
from workboard.core.errors import InvalidError, UnavailableError, WorkboardError
from workboard.workflows.work.session import Session

# These say who the owner is, or act with its rights, and must not be handed on with the address.
_OWNERS_KEYS = ("user", "password", "passfile", "options", "sslcert", "sslkey", "sslpassword", "service")
_SENT_PLAIN = "this server takes no hashed password, so it was sent the password itself, which its log may show"
_NO_PASSWORDS = "The private server asks for no password, so on it a login only prevents accidents."


@dataclass(frozen=True)
class DatabaseStatus:
    private: bool
    address: str
    postgres: int
    schema: int
    needs_upgrade: bool
    pid: int | None = None
    data: str | None = None
    running: bool = True


@dataclass(frozen=True)
class Upgraded:
    before: int
    after: int
    changed: bool


@dataclass(frozen=True)
class NewLogin:
    login: Login
    url: str
    warnings: tuple[str, ...]


def url(session: Session) -> str:
    """Return the board's URL. A private server that is down is restarted first, because psql would not do that."""
    revive(session.settings)
    return location.board_url(session.settings)


def start(session: Session) -> bool:
    """Start the private server. False if it was running already."""
    server = _private_server(session)
    with server.lock():
        return server.start()


def stop(session: Session) -> bool:
    """Stop the private server, even one that the board has since moved off. False if it was stopped already."""
    server = PrivateServer(session.settings.home)
    if session.settings.url or not server.exists:
        server = _private_server(session)
    with server.lock():
        if server.exists:
            server.stop_note.touch()
        return server.stop()


def status(session: Session) -> DatabaseStatus:
    """Report on the server and the schema. A server that is down stays down."""
    from workboard.board import schema

    where = location.board_url(session.settings)
    server = PrivateServer(session.settings.home)
    private = where == server.url
    try:
        facts = read_facts(where)
    except ServerFullError as error:
        raise UnavailableError(error.code, error.message, error.hint, running=True) from None
    except UnavailableError as error:
        if private and not server.pid:
            message = "the private server is stopped"
            raise UnavailableError("board_down", message, "Start it: workboard db start", running=False) from None
        hint = (
            f"Its process is running. See its log: {server.cluster.log}" if private else "Check the server and its URL."
        )
        raise UnavailableError("board_down", error.message, hint, running=False) from None
    found = schema.status(where)
    pid, data = (server.pid, str(server.cluster.data)) if private else (None, None)
    return DatabaseStatus(private, facts.address, facts.major, found.level, not found.current, pid, data)


def upgrade(session: Session) -> Upgraded:
    from workboard.board import rosters, schema

    where = url(session)
    read_facts(where).check()
    if schema.is_guest(where):
        raise InvalidError("not_allowed", "this login can't change the board's schema", "Use the login that owns it.")
    before = schema.upgrade(where)
    if before.level and not before.current:
        with suppress(WorkboardError):  # the upgrade is done, and doctor says if the roster needs a sync
            rosters.fill_rules(session.board, session.roster)
    return Upgraded(before.level, max(before.level, before.wanted), changed=not before.current)


def create_login(session: Session, name: str, kind: LoginKind, *, force: bool = False) -> NewLogin:
    """Make a login with a new password, which is kept nowhere but in the URL that comes back."""
    password = secrets.token_urlsafe(24)
    warnings = [_NO_PASSWORDS] if location.is_private(session.settings) else []
    try:
        login = logins.create(session.board, name, kind, password, replace=force)
    except logins.HashRefusedError:
        login = logins.create(session.board, name, kind, password, replace=force, hashed=False)
        warnings.append(_SENT_PLAIN)
    user = logins.user_name(session.board, login.role)
    return NewLogin(login, _login_url(session, user, password), tuple(warnings))


def _private_server(session: Session) -> PrivateServer:
    server = PrivateServer(session.settings.home)
    if location.board_url(session.settings) != server.url:
        raise InvalidError(
            "not_private", "the board is on a server that workboard doesn't run", "Use that server's own tools."
        )
    return server


def _login_url(session: Session, user: str, password: str) -> str:
    info = session.board.connection.info
    given = {"host": info.host, "port": info.port, **conninfo_to_dict(session.board.url)}
    keys = {key: str(value) for key, value in given.items() if key not in (*_OWNERS_KEYS, "dbname")}
    # A socket's folder, an IPv6 address or a list of hosts stays in the query, which libpq reads just as well.
    place = f"{keys.pop('host')}:{keys.pop('port')}" if re.fullmatch(r"[\w.-]+", keys["host"]) else ""
    query = f"?{urlencode(keys, quote_via=quote, safe='/,')}" if keys else ""
    return f"postgresql://{quote(user, safe='')}:{password}@{place}/{quote(info.dbname, safe='')}{query}"
