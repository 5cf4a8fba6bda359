"""The overview that `top` and the page show: the board as it is now, joined with the latest readings."""

import re
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from workboard.board import usage
from workboard.board import waits as board_waits
from workboard.board.dashboards import BoardSummary, LiveLease, Queue, SyncedSeat, Trends, summary, trends
from workboard.board.usage import Score
from workboard.core.answers import HIDDEN
from workboard.core.budget import Budget
from workboard.core.dispatches import SeatState
from workboard.core.errors import WorkboardError
from workboard.core.roster.model import HUMAN
from workboard.core.settings import Settings
from workboard.core.units import format_duration
from workboard.core.waits import Need, Wait
from workboard.workflows.limits import host
from workboard.workflows.limits.machines import Machine
from workboard.workflows.waits import needs, readings
from workboard.workflows.waits.needs import Needs
from workboard.workflows.waits.readings import FleetReadings
from workboard.workflows.work.next_step import step_for
from workboard.workflows.work.progress import Stalls
from workboard.workflows.work.session import Session

PAUSE = 10.0
TREND_DAYS = 30
_TICK = 1.0
_OLD = timedelta(minutes=1)


@dataclass(frozen=True)
class SeatLine:
    """A seat as it is shown. `state` is its terminal's, and None for a person."""

    seat: str
    vendor: str
    model: str | None
    host: str | None
    state: SeatState | None
    reason: str | None
    leases: tuple[LiveLease, ...]


@dataclass(frozen=True)
class Overview:
    """All that is shown. `more_needs` says that a flood of needs was cut. The readings date from `read_at`."""

    now: datetime
    needs: tuple[Need, ...]
    more_needs: bool
    seats: tuple[SeatLine, ...]
    queues: tuple[Queue, ...]
    budgets: tuple[Budget, ...]
    machines: tuple[Machine, ...]
    read_at: datetime | None
    problems: tuple[str, ...]
    unread: bool = field(default=False, metadata=HIDDEN)

    @property
    def all_clear(self) -> str:
        """What to say when no need is listed. It is "nothing" only if every seat has been read."""
        if self.read_at is None:
            return "Reading the terminals…"
        return "No need is known, but not all could be read" if self.unread else "Nothing needs you"


@dataclass(frozen=True)
class Month:
    """The figures that count every row done in the last `TREND_DAYS` days."""

    trends: Trends
    scores: tuple[Score, ...]


class Refresher:
    """Keeps the readings and needs fresh behind a live screen, so that no slow host or large board holds it up."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._stalls = Stalls()
        self._readings = FleetReadings()
        self._kept: tuple[Needs, FleetReadings] | None = None
        self._failure: tuple[str, ...] = ()
        self._month: Month | None = None
        self._month_due = 0.0

    def overview(self, session: Session) -> Overview:
        """Query the board, and join it with the latest needs and readings."""
        found = _combine(summary(session.board), *(self._kept or self._read_needs(session)))
        return replace(found, problems=found.problems + self._failure)

    def waits(self, session: Session, rows: Collection[int]) -> dict[int, Wait]:
        """Say what these rows wait for, by the same readings as the needs."""
        found = board_waits.waits(session.board, rows, unstored=self._readings.unstored) if rows else []
        return {wait.row: replace(wait, next=step_for(wait)) for wait in found}

    def month(self, session: Session, now: datetime) -> Month:
        """Read the last days' figures, or give those last read. The longer they take, the longer they are kept."""
        began = time.monotonic()
        if self._month is None or began >= self._month_due:
            since = now - timedelta(days=TREND_DAYS)
            self._month = Month(trends(session.board, TREND_DAYS), usage.scorecard(session.board, since))
            self._month_due = began + min(50 * (time.monotonic() - began), _OLD.total_seconds())
        return self._month

    def refresh(self, *, polling: bool = False) -> None:
        """Take the readings, and tell the operator of anything new."""
        with Session(self._settings) as session:  # a new one each time, to follow edits of the roster
            session.polling = polling
            self._readings = readings.refresh(session, stalls=self._stalls)
            try:
                if host.roster(session):
                    needs.notify(session, self._readings.unstored)
                self._failure = ()
            except (WorkboardError, OSError) as error:
                self._failure = (f"the notify command failed, and will be tried again: {error}",)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Refresh on threads until the block ends."""
        stop = threading.Event()

        def keep_refreshing() -> None:
            while not stop.is_set():
                try:
                    self.refresh(polling=True)
                except Exception as error:  # shown on the screen; a thread that died would end the notices for good
                    self._failure = (f"the readings failed: {error}",)
                stop.wait(PAUSE)

        threading.Thread(target=self._keep_needs, args=(stop,), name="needs", daemon=True).start()
        threading.Thread(target=keep_refreshing, name="refresher", daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def _read_needs(self, session: Session) -> tuple[Needs, FleetReadings]:
        latest = self._readings
        return needs.read(session, latest.unstored), latest

    def _keep_needs(self, stop: threading.Event) -> None:
        """Work out the needs for all screens at once, resting for longer the longer that takes on a large board."""
        with Session(self._settings) as session:
            session.polling = True
            while not stop.is_set():
                began = time.monotonic()
                try:
                    self._kept = self._read_needs(session)
                except Exception:  # the screen then reads them itself, and shows the error
                    self._kept = None
                stop.wait(min(max(_TICK, 4 * (time.monotonic() - began)), PAUSE))


def snapshot(session: Session) -> Overview:
    """Take the readings once, and give the overview."""
    refresher = Refresher(session.settings)
    refresher.refresh()
    return refresher.overview(session)


def _combine(board: BoardSummary, found: Needs, latest: FleetReadings) -> Overview:
    seats = sorted((_seat_line(seat, board, latest) for seat in board.seats), key=_seat_order)
    age = board.now - (latest.at or board.now)
    late = [f"terminals, budgets and memory were last read {format_duration(age)} ago"] if age > _OLD else []
    return Overview(
        now=board.now,
        needs=found.listed,
        more_needs=found.total > len(found.listed),
        seats=tuple(seats),
        queues=board.queues,
        budgets=latest.budgets,
        machines=latest.machines,
        read_at=latest.at,
        problems=(*latest.problems, *late),
        unread=bool(late) or any(line.state and line.seat not in latest.seats_read for line in seats),
    )


def _seat_line(seat: SyncedSeat, board: BoardSummary, latest: FleetReadings) -> SeatLine:
    leases = tuple(lease for lease in board.leases if lease.seat == seat.seat)
    if seat.vendor == HUMAN:
        return SeatLine(*seat, None, None, leases)
    if terminal := latest.terminals.get(seat.seat):
        return SeatLine(*seat, terminal.state, terminal.reason, leases)
    return SeatLine(*seat, SeatState.UNKNOWN, "its terminal has not been read", leases)


def _seat_order(line: SeatLine) -> tuple[bool, bool, str]:
    """Those at a prompt, then those at work, each by name with seat-2 before seat-10."""
    padded = re.sub(r"\d+", lambda number: number[0].zfill(9), line.seat)
    return line.state is not SeatState.PROMPT, not line.leases, padded
