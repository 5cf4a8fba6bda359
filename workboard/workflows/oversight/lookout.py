"""Keeping the readings fresh behind a live screen, so that a slow host never holds the screen up."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from workboard.board.overview import glance
from workboard.core.errors import WorkboardError
from workboard.core.settings import Settings
from workboard.workflows.oversight import notices, readings
from workboard.workflows.oversight.overview import Overview, combine
from workboard.workflows.oversight.readings import Readings
from workboard.workflows.oversight.stalls import Stalls
from workboard.workflows.work.session import Session

PAUSE = 10.0


class Lookout:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._stalls = Stalls()
        self._readings = Readings()
        self._failure: tuple[str, ...] = ()

    def overview(self, session: Session) -> Overview:
        """One query of the board, joined with the readings that there are."""
        found = combine(glance(session.board), self._readings)
        return replace(found, problems=found.problems + self._failure)

    def look(self) -> None:
        """Take the readings, and tell the operator of anything new."""
        with Session(self._settings) as session:  # a new one each time, to follow edits of the roster
            seen = glance(session.board)
            self._readings = readings.read(session, seen, self._stalls)
            try:
                notices.tell(session, combine(seen, self._readings))
                self._failure = ()
            except (WorkboardError, OSError) as error:
                self._failure = (f"the notify command failed, and will be tried again: {error}",)

    @contextmanager
    def keeping_watch(self) -> Iterator[None]:
        stop = threading.Event()

        def keep_looking() -> None:
            while not stop.is_set():
                try:
                    self.look()
                except Exception as error:  # shown on the screen; a thread that died would end the notices for good
                    self._failure = (f"the readings failed: {error}",)
                stop.wait(PAUSE)

        threading.Thread(target=keep_looking, name="lookout", daemon=True).start()
        try:
            yield
        finally:
            stop.set()


def snapshot(session: Session) -> Overview:
    lookout = Lookout(session.settings)
    lookout.look()
    return lookout.overview(session)
