"""Keep a session warm between calls, for as long as a new one would be no different."""

import select
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import NamedTuple

from workboard.board.location import board_url
from workboard.core.errors import WorkboardError
from workboard.core.roster.source import read_text
from workboard.core.settings import Settings
from workboard.vendors.program import programs
from workboard.workflows.work.identity import conversation_token
from workboard.workflows.work.session import Session


class _SessionKey(NamedTuple):
    """All that a session remembers and that can change under it."""

    settings: Settings
    url: str | None
    roster: str | None


class Sessions:
    """Keeps one session open between calls, for as long as a new one would be no different.

    Calls that overlap get a session each. Only one is kept, since every seat runs a server.
    """

    def __init__(self, acting: str | None) -> None:
        self._acting = acting
        self._idle: tuple[_SessionKey, Session] | None = None
        self._lock = threading.Lock()

    @contextmanager
    def lend(self, settings: Settings) -> Iterator[Session]:
        key = _session_key(settings)
        warm = self._take_idle(key)
        session = warm or Session(settings, self._acting)
        try:
            if warm and key.url:
                _drop_dead_connection(session)
            yield session
        finally:
            if displaced := self._swap((key, session)):
                displaced[1].close()

    def close(self) -> None:
        if idle := self._swap(None):
            idle[1].close()

    def _take_idle(self, key: _SessionKey) -> Session | None:
        if not (idle := self._swap(None)):
            return None
        its_key, session = idle
        if its_key == key:
            return session
        session.close()
        return None

    def _swap(self, idle: tuple[_SessionKey, Session] | None) -> tuple[_SessionKey, Session] | None:
        with self._lock:
            former, self._idle = self._idle, idle
        return former


def _session_key(settings: Settings) -> _SessionKey:
    """Read what a session depends on. A fault is left for the verb to report, if it needs that part at all."""
    url = roster = None
    with suppress(WorkboardError):
        url = board_url(settings)
    with suppress(WorkboardError):
        roster = read_text(settings.roster_path)
    return _SessionKey(settings, url, roster)


def _drop_dead_connection(session: Session) -> None:
    """Close a connection that Postgres has ended, since a write sent on it would be of unknown outcome."""
    if select.select([session.board.connection], [], [], 0)[0]:  # it speaks unasked only to say goodbye
        session.board.close()


def caller_settings(settings: Settings, meta: Mapping[str, object]) -> Settings:
    """Make the server the same instance as the commands in its agent's shell.

    Both descend from the agent and get its token, so they agree, except where a sandbox hides the agent from its
    commands. Those go by their conversation, which the agent tells a server with each call.
    """
    conversation = next(filter(None, (program.mcp_conversation(meta) for program in programs().values())), None)
    if settings.instance or conversation is None:
        return settings
    return settings._replace(instance=conversation_token(conversation))
