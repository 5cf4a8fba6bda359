"""The connection of a watcher, which waits for hours: it is notified of changes, and times out a silent server."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import TypeVar

import psycopg

from workboard.board.connection import Answer, Board, Connection, accepted, as_jsonb
from workboard.core.errors import UnavailableError, WorkboardError

FIRST_DEADLINE = 1.0
LONGEST_DEADLINE = 30.0
RETRIES = 3

_LOOK_UP_EVERY = 1.0

T = TypeVar("T")


class Listener:
    """Runs a watcher's steps, each tried once. It never restarts the private server, which may be down on purpose."""

    def __init__(self, url: str) -> None:
        self._board = Board(url, retry_for=0)
        self._connection: Connection | None = None
        self._deadline = FIRST_DEADLINE

    def step(self, name: str, seat: str | None, args: Mapping[str, object]) -> Answer:
        statement = "select workboard.watch(%s, %s, %s) as answer"
        try:
            connection = self._board.connection
            began = time.monotonic()
            with _cut_after(self._deadline, connection):
                if connection is not self._connection:
                    self._listen(connection)
                answer = self._board.query(statement, (name, seat, as_jsonb(args)))[0]["answer"]
        except UnavailableError:
            # The server may be slow and not gone, so the next try gets longer.
            self._deadline = min(2 * self._deadline, LONGEST_DEADLINE)
            self.close()
            raise
        self._deadline = max(FIRST_DEADLINE, 4 * (time.monotonic() - began))
        return accepted(answer)

    def connect(self) -> bool:
        """Start to listen, unless it already does. True if it didn't, and so may have missed something."""
        if self._connection is not None:
            return False
        self._listen(self._board.connection)
        return True

    def wait(self, seconds: float) -> bool:
        """Sleep, and return True early if the board may have changed. False proves nothing."""
        if self._connection is None:
            time.sleep(seconds)
            return False
        try:
            return bool(list(self._connection.notifies(timeout=seconds, stop_after=1)))
        except psycopg.OperationalError:
            self.close()
            return True

    def close(self) -> None:
        self._board.close()
        self._connection = None

    def _listen(self, connection: Connection) -> None:
        # A pooler makes up the process id that it tells its clients. Behind one, LISTEN would stay on a server
        # connection that goes to somebody else.
        if self._board.query("select pg_backend_pid() as pid")[0]["pid"] == connection.info.backend_pid:
            self._board.query("listen workboard")
        self._connection = connection


@contextmanager
def waking(url: str, wake: Callable[[], None]) -> Iterator[None]:
    """Call `wake` from a thread whenever the board may have changed. Behind a pooler it never does, so poll as well."""
    done = threading.Event()

    def listen() -> None:
        with closing(Listener(url)) as listener:
            while not done.is_set():
                try:
                    changed = listener.connect() or listener.wait(_LOOK_UP_EVERY)
                except (WorkboardError, psycopg.Error):
                    listener.close()
                    done.wait(_LOOK_UP_EVERY)
                    continue
                if changed and not done.is_set():
                    wake()

    threading.Thread(target=listen, name="listener", daemon=True).start()
    try:
        yield
    finally:
        done.set()


@contextmanager
def _cut_after(seconds: float, connection: Connection) -> Iterator[None]:
    """Shut the socket if the block takes too long. Keepalives can't find a frozen server, whose kernel answers them."""

    def cut() -> None:
        with suppress(OSError):
            wire.shutdown(socket.SHUT_RDWR)

    with socket.socket(fileno=os.dup(connection.fileno())) as wire:
        timer = threading.Timer(seconds, cut)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()


def retrying(step: Callable[[], T]) -> T:
    """Retry a step outside the watcher's own loop, enough to outlast a dropped connection but not an outage."""
    for _ in range(RETRIES):
        with suppress(UnavailableError):
            return step()
    return step()
