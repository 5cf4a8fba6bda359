"""Keeping the readings fresh behind a live screen, so that a slow host never holds the screen up."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from workboard.board.dashboards import Need, NeedKind, glance
from workboard.core import process
from workboard.core.answers import plain
from workboard.core.dispatches import SeatState
from workboard.core.errors import UnavailableError, WorkboardError
from workboard.core.files import LockBusyError, locked, write_whole
from workboard.core.settings import Settings
from workboard.core.text import inert, one_line
from workboard.workflows.dashboard import readings
from workboard.workflows.dashboard.overview import Overview, combine
from workboard.workflows.dashboard.readings import FleetReadings, Stalls
from workboard.workflows.limits import host
from workboard.workflows.watch.notify import TIMEOUT
from workboard.workflows.work.session import Session

PAUSE = 10.0


class Refresher:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._stalls = Stalls()
        self._readings = FleetReadings()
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
                tell(session, combine(seen, self._readings))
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
    lookout = Refresher(session.settings)
    lookout.look()
    return lookout.overview(session)


# Calling the roster's notify command, once for each thing that comes to need the operator.


def tell(session: Session, overview: Overview) -> None:
    """What has been told is kept in the state folder, so that two screens, or one that restarts, tell it once."""
    roster = host.roster(session)
    if not (roster and roster.notify.command):
        return
    record = session.settings.home / "notified"
    try:
        with locked(record.with_suffix(".lock"), wait=0):
            told = set(record.read_text(errors="replace").splitlines()) if record.exists() else set()
            current = {_key(need): need for need in overview.needs}
            if new := [need for key, need in current.items() if key not in told]:
                _call(session, roster.notify.command, new)
            # A terminal that could not be read may still show the prompt that was told.
            unread = (line.seat for line in overview.seats if line.state is SeatState.UNKNOWN)
            standing = current.keys() | told & {_key(Need(NeedKind.PROMPT, "", seat=seat)) for seat in unread}
            if standing != told:
                write_whole(record, "".join(f"{key}\n" for key in sorted(standing)))
    except LockBusyError:
        pass  # another screen is telling it


def _key(need: Need) -> str:
    return f"{need.kind} {need.subject}"


def _call(session: Session, command: str, needs: Sequence[Need]) -> None:
    """Titles are anyone's text, so they go in a variable and on standard input, and never into the shell's text."""
    first, *others = needs
    line = f"{first.kind.upper()} {first.subject}: {inert(one_line(first.title))}"
    done = process.shell(
        command,
        timeout=TIMEOUT,
        cwd=session.roster.path.parent,
        variables={"WORKBOARD_LINE": f"{line} (and {len(others)} more)" if others else line},
        stdin=json.dumps({"needs": plain(needs)}) + "\n",
    )
    if not done.ok:
        raise UnavailableError("notify_failed", done.complaint)
