"""`workboard init`: a server, the schema and a synced roster. Safe to repeat, to race, and to kill."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from workboard.board import location, rosters, schema
from workboard.board.server.facts import read_facts
from workboard.board.server.private import PrivateServer
from workboard.core.errors import InvalidError, RefusedError
from workboard.core.files import write_whole
from workboard.core.roster.load import STARTER_ROSTER, load_roster
from workboard.core.settings import Settings
from workboard.core.text import checked
from workboard.workflows.work.session import Session

_MAX_URL = 10_000


@dataclass(frozen=True)
class Initialised:
    private: bool
    address: str
    created: bool  # the database held no board before
    roster: Path
    warnings: tuple[str, ...]


def init(session: Session, url: str | None = None) -> Initialised:
    """Set up the board at `url`, else the one that is configured, else one on a new private server."""
    settings = session.settings
    if url is not None and not checked("URL", url, _MAX_URL).strip():
        raise InvalidError("bad_url", "--url is empty", "Give a Postgres URL, or leave out --url for a private server.")
    if os.path.lexists(settings.roster_path):
        load_roster(settings.roster_path)  # a fault in it stops init before anything is made

    server = PrivateServer(settings.home)
    with _own_umask(), server.lock():
        target = url or settings.url or _recorded_url(settings)
        if target is None or (server.exists and target == server.url):
            with _running(server):
                result = _set_up(settings, server.url, private=True)
                location.record(settings.home, location.PRIVATE)
        else:
            result = _set_up(settings, target, private=False)
            if url:
                location.record(settings.home, url)
        return result


def _recorded_url(settings: Settings) -> str | None:
    where = location.recorded(settings.home)
    return None if where == location.PRIVATE else where


@contextmanager
def _running(server: PrivateServer) -> Iterator[None]:
    """Start the private server, creating it if need be. If the block fails, a server that it created is removed."""
    new = not server.exists
    try:
        if new:
            server.create()
        server.start()
        yield
    except BaseException:
        if new:
            server.remove()
        raise


def _set_up(settings: Settings, url: str, *, private: bool) -> Initialised:
    facts = read_facts(url)
    facts.check()
    guest = schema.is_guest(url)
    before = schema.status(url) if guest else schema.upgrade(url)
    if not os.path.lexists(settings.roster_path):
        write_whole(settings.roster_path, STARTER_ROSTER)

    warnings = []
    with Session(settings._replace(url=url)) as session:
        # A second machine that joins a board must not retire the first one's seats.
        if session.roster.text == STARTER_ROSTER and _has_other_seats(session):
            warnings.append(f"The board's seats were kept. Copy their roster to {settings.roster_path}.")
        elif not guest:
            try:
                rosters.sync_roster(session.board, session.roster, may_loosen=False)
            except RefusedError as refusal:
                warnings.append(f"The board's roster was kept, since {refusal.with_hint}")
        elif rosters.differences(session.board, session.roster):
            warnings.append("The board has another roster. Copy that one, or sync this one with an operator's login.")
    if settings.url not in (None, url):
        warnings.append("WORKBOARD_URL names another board, and commands use that one until you unset it.")
    return Initialised(private, facts.address, before.level == 0, settings.roster_path, tuple(warnings))


def _has_other_seats(session: Session) -> bool:
    return any(
        row["seat"] not in session.roster.seats for row in session.board.query("select seat from workboard.seats")
    )


@contextmanager
def _own_umask() -> Iterator[None]:
    """Create files for their owner alone, whatever the caller's umask would open or shut."""
    before = os.umask(0o077)
    try:
        yield
    finally:
        os.umask(before)
