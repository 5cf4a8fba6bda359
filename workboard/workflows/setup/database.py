"""`workboard db`: looking after the Postgres that holds the board."""

from dataclasses import dataclass

from workboard.board import location
from workboard.board.server import revive
from workboard.board.server.facts import read_facts
from workboard.board.server.private import PrivateServer
from workboard.core.errors import InvalidError, UnavailableError
from workboard.workflows.work.session import Session


@dataclass(frozen=True)
class Status:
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


def url(session: Session) -> str:
    """The private server is restarted first if it is down, because psql would not do that."""
    revive(session.settings)
    return location.board_url(session.settings)


def start(session: Session) -> bool:
    """True unless it was running already."""
    server = _private_server(session)
    with server.lock():
        return server.start()


def stop(session: Session) -> bool:
    """True unless it was stopped already. It also stops a private server that the board has since moved off."""
    server = PrivateServer(session.settings.home)
    if session.settings.url or not server.exists:
        server = _private_server(session)
    with server.lock():
        return server.stop()


def status(session: Session) -> Status:
    """Only looks: a server that is down stays down."""
    from workboard.board import schema

    where = location.board_url(session.settings)
    server = PrivateServer(session.settings.home)
    private = where == server.url
    try:
        facts = read_facts(where)
    except UnavailableError as error:
        if private:
            message = error.message if server.pid else "the private server is stopped"
            raise UnavailableError("board_down", message, "Start it: workboard db start", running=False) from None
        raise UnavailableError("board_down", error.message, "Check the server and its URL.", running=False) from None
    found = schema.status(where)
    pid, data = (server.pid, str(server.cluster.data)) if private else (None, None)
    return Status(private, facts.address, facts.major, found.level, not found.current, pid, data)


def upgrade(session: Session) -> Upgraded:
    from workboard.board import schema

    where = url(session)
    read_facts(where).check()
    before = schema.upgrade(where)
    return Upgraded(before.level, max(before.level, before.wanted))


def _private_server(session: Session) -> PrivateServer:
    server = PrivateServer(session.settings.home)
    if location.board_url(session.settings) != server.url:
        raise InvalidError(
            "not_private", "the board is on a server that workboard doesn't run", "Use that server's own tools."
        )
    return server
