"""Pairing a browser with a person's seat: a one-time link, and the session that it gives.

The records are a file in the state folder, so every server of the page on this machine shares them, across restarts.
It holds only the hashes of secrets.
"""

import hashlib
import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from workboard.board import logins
from workboard.core import state
from workboard.core.answers import plain
from workboard.core.decoding import decode_file
from workboard.core.errors import InvalidError, RefusedError
from workboard.core.files import locked, write_whole
from workboard.core.text import cut, inert, one_line
from workboard.workflows.work.people import own_agent_seat
from workboard.workflows.work.session import Session

LINK_TERM = timedelta(minutes=10)
SESSION_TERM = timedelta(days=30)
PAIR_AGAIN = "For a link that pairs it, run: workboard web --pair"
_LOCK_WAIT = 10


@dataclass(frozen=True)
class BrowserSession:
    """A link that nobody has opened yet, or the session of the `browser` that did."""

    id: str
    seat: str
    expires_at: datetime
    paired_at: datetime | None = None
    browser: str | None = None


class SessionKeys(NamedTuple):
    """A session's secrets. The one for `acting` does everything; the one for `showing` only has the forms drawn."""

    acting: str
    showing: str


@dataclass(frozen=True)
class _Record:
    pairing: BrowserSession
    hashes: dict[str, str]  # under "link", or under the names of the session's keys


def offer(session: Session) -> tuple[BrowserSession, str]:
    """Make the code of a one-time link for the caller, who must be a person."""
    seat = _person(session)
    require_writer(session)
    pairing, code = BrowserSession(secrets.token_hex(4), seat, _now() + LINK_TERM), secrets.token_urlsafe(32)
    with _editing(session.settings.home) as records:
        records.append(_Record(pairing, {"link": _hashed(code)}))
    return pairing, code


def accept(home: Path, code: str, browser: str) -> SessionKeys:
    """Spend a link, and start its session."""
    with _editing(home) as records:
        if not (link := _with_secret(records, "link", code)):
            raise RefusedError("bad_link", "this link has been used, has expired, or is not whole", PAIR_AGAIN)
        keys, now = SessionKeys(secrets.token_urlsafe(32), secrets.token_urlsafe(32)), _now()
        named = cut(inert(one_line(browser)), 200)
        paired = replace(link.pairing, paired_at=now, expires_at=now + SESSION_TERM, browser=named)
        records[records.index(link)] = _Record(paired, {name: _hashed(key) for name, key in keys._asdict().items()})
    return keys


def find(home: Path, key: str, *, acting: bool) -> BrowserSession | None:
    """The live session that has this as its acting key, or else as its showing key."""
    found = _with_secret(_live(home), "acting" if acting else "showing", key) if key else None
    return found.pairing if found else None


def listed(home: Path) -> list[BrowserSession]:
    return [record.pairing for record in _live(home)]


def revoke(home: Path, which: str) -> list[BrowserSession]:
    """End one session or link by its id, or `all`."""
    with _editing(home) as records:
        ended = [record.pairing for record in records if which in (record.pairing.id, "all")]
        if not ended and which != "all":
            message = f"there is no session or link {which[:40]!r}"
            raise InvalidError("unknown_session", message, "List them: workboard web --sessions")
        records[:] = [record for record in records if record.pairing not in ended]
    return ended


@contextmanager
def acting_as(server: Session, pairing: BrowserSession) -> Iterator[Session]:
    """Open a session as the paired person, by the roster as it is now."""
    with Session(server.settings._replace(instance=f"page:{pairing.id}"), pairing.seat) as session:
        session.polling = True  # a deliberate stop of the board holds against the page
        if not ((seat := session.roster.seats.get(pairing.seat)) and seat.is_human):
            raise RefusedError("not_a_person", f"{pairing.seat} is no longer a person's seat", PAIR_AGAIN)
        yield session


def require_writer(session: Session) -> None:
    """Refuse a dashboard's login. The board would, but a permission request is answered without the board."""
    if not logins.may_write(session.board):
        hint = "Run workboard web with an operator's login."
        raise RefusedError("read_only", "this login may only read the board, so its page can't act", hint)


def _person(session: Session) -> str:
    people = [seat.name for seat in session.roster.seats.values() if seat.is_human]
    if agent := own_agent_seat(session) or (session.actor not in people and session.actor):
        message = f"a paired browser acts as a person, and {agent} is an agent"
        raise RefusedError("not_a_person", message, "A person pairs from a terminal of their own.")
    if not people:
        raise InvalidError("no_seat", "the roster has no person to pair as", 'Add a seat with vendor = "human".')
    return people[0] if len(people) == 1 else session.seat.name


@contextmanager
def _editing(home: Path) -> Iterator[list[_Record]]:
    with locked(state.pairings_lock(home), wait=_LOCK_WAIT):
        records = _live(home)
        yield records
        write_whole(state.pairings(home), json.dumps(plain(records)))


def _live(home: Path) -> list[_Record]:
    return [each for each in decode_file(state.pairings(home), list[_Record]) or () if each.pairing.expires_at > _now()]


def _with_secret(records: list[_Record], name: str, secret: str) -> _Record | None:
    hashed = _hashed(secret)
    return next((record for record in records if record.hashes.get(name) == hashed), None)


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _now() -> datetime:
    return datetime.now(UTC)
