"""The overview that `top` and the page show: the board as it is now, joined with the latest readings.

The readings are what the board can't say: terminals, meters, memory and commits. They are slow, and any may fail.
"""

import re
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import TypeVar

from workboard.board.dashboards import MOST_NEEDS, BoardSummary, LiveLease, Need, NeedKind, Queue, SyncedSeat, summary
from workboard.core.budget import Budget
from workboard.core.dispatches import SeatState
from workboard.core.errors import WorkboardError
from workboard.core.roster.model import HUMAN
from workboard.core.settings import Settings
from workboard.core.units import format_duration
from workboard.workflows.limits import budget, host, machines
from workboard.workflows.limits.machines import Machine
from workboard.workflows.seats import control
from workboard.workflows.seats.control import SeatReport
from workboard.workflows.work import notify
from workboard.workflows.work.progress import Stalls
from workboard.workflows.work.session import Session

Value = TypeVar("Value")

PAUSE = 10.0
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
    """All that is shown. `more_needs` says that some kind of need fills its list. The readings date from `read_at`."""

    now: datetime
    needs: tuple[Need, ...]
    more_needs: bool
    seats: tuple[SeatLine, ...]
    queues: tuple[Queue, ...]
    budgets: tuple[Budget, ...]
    machines: tuple[Machine, ...]
    read_at: datetime | None
    problems: tuple[str, ...]


@dataclass(frozen=True)
class FleetReadings:
    """One round of readings. `at` is None before the first. `problems` say what could not be read, and why."""

    at: datetime | None = None
    terminals: Mapping[str, SeatReport] = field(default_factory=dict)
    budgets: tuple[Budget, ...] = ()
    machines: tuple[Machine, ...] = ()
    stalls: Mapping[int, datetime | None] = field(default_factory=dict)
    problems: tuple[str, ...] = ()


class Refresher:
    """Keeps the readings fresh behind a live screen, so that a slow host never holds the screen up."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._stalls = Stalls()
        self._readings = FleetReadings()
        self._failure: tuple[str, ...] = ()

    def overview(self, session: Session) -> Overview:
        """Query the board once, and join it with the latest readings."""
        found = _combine(summary(session.board), self._readings)
        return replace(found, problems=found.problems + self._failure)

    def refresh(self) -> None:
        """Take the readings, and tell the operator of anything new."""
        with Session(self._settings) as session:  # a new one each time, to follow edits of the roster
            seen = summary(session.board)
            self._readings = _read(session, seen, self._stalls)
            overview = _combine(seen, self._readings)
            unread = [line.seat for line in overview.seats if line.state is SeatState.UNKNOWN]
            try:
                if roster := host.roster(session):
                    notify.tell_needs(session.settings.home, roster, overview.needs, unread)
                self._failure = ()
            except (WorkboardError, OSError) as error:
                self._failure = (f"the notify command failed, and will be tried again: {error}",)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Refresh on a thread until the block ends."""
        stop = threading.Event()

        def keep_refreshing() -> None:
            while not stop.is_set():
                try:
                    self.refresh()
                except Exception as error:  # shown on the screen; a thread that died would end the notices for good
                    self._failure = (f"the readings failed: {error}",)
                stop.wait(PAUSE)

        threading.Thread(target=keep_refreshing, name="refresher", daemon=True).start()
        try:
            yield
        finally:
            stop.set()


def snapshot(session: Session) -> Overview:
    """Take the readings once, and give the overview."""
    refresher = Refresher(session.settings)
    refresher.refresh()
    return refresher.overview(session)


def _read(session: Session, board: BoardSummary, stalls: Stalls) -> FleetReadings:
    problems: list[str] = []

    def attempt(what: str, reading: Callable[[], Value]) -> Value | None:
        try:
            return reading()
        except WorkboardError as error:
            problems.append(f"{what} not read: {error.message}")
            return None

    terminals = attempt("terminals", lambda: control.status(session, ())) or ()
    # A read-only login can't share this machine's meters, but can still read what others have shared.
    shared = attempt("meters", lambda: _share_meters(session, problems))
    budgets = attempt("budgets", lambda: budget.read(session).vendors) if shared is None else shared
    memory = attempt("memory", lambda: machines.statuses(session)) or ()
    quiet = {need.row for need in board.needs if need.kind is NeedKind.STALL and need.row}
    return FleetReadings(
        at=board.now,
        terminals={report.seat: report for report in terminals},
        budgets=budgets or (),
        machines=tuple(memory),
        stalls=stalls.confirm(session, quiet, board.now),
        problems=tuple(problems),
    )


def _share_meters(session: Session, problems: list[str]) -> tuple[Budget, ...]:
    budgets, unread = machines.budgets(session)
    problems += (f"meters on {name or 'this machine'} not read: {why}" for name, why in unread.items())
    return budgets.vendors


def _combine(board: BoardSummary, readings: FleetReadings) -> Overview:
    seats = sorted((_seat_line(seat, board, readings) for seat in board.seats), key=_seat_order)
    needs = sorted(
        [*_prompts(seats), *_on_board(board, readings)],
        key=lambda need: (list(NeedKind).index(need.kind), need.since or board.now),
    )
    age = board.now - (readings.at or board.now)
    late = [f"terminals, budgets and memory were last read {format_duration(age)} ago"] if age > _OLD else []
    return Overview(
        now=board.now,
        needs=tuple(needs),
        more_needs=MOST_NEEDS in Counter(need.kind for need in board.needs).values(),
        seats=tuple(seats),
        queues=board.queues,
        budgets=readings.budgets,
        machines=readings.machines,
        read_at=readings.at,
        problems=(*readings.problems, *late),
    )


def _seat_line(seat: SyncedSeat, board: BoardSummary, readings: FleetReadings) -> SeatLine:
    leases = tuple(lease for lease in board.leases if lease.seat == seat.seat)
    if seat.vendor == HUMAN:
        return SeatLine(*seat, None, None, leases)
    if terminal := readings.terminals.get(seat.seat):
        return SeatLine(*seat, terminal.state, terminal.reason, leases)
    return SeatLine(*seat, SeatState.UNKNOWN, "its terminal has not been read", leases)


def _seat_order(line: SeatLine) -> tuple[bool, bool, str]:
    """Those at a prompt, then those at work, each by name with seat-2 before seat-10."""
    padded = re.sub(r"\d+", lambda number: number[0].zfill(9), line.seat)
    return line.state is not SeatState.PROMPT, not line.leases, padded


def _prompts(seats: list[SeatLine]) -> Iterator[Need]:
    for line in seats:
        if line.state is SeatState.PROMPT:
            row = line.leases[0].rows[0] if line.leases else None
            yield Need(NeedKind.PROMPT, line.reason or "it waits for an answer", row, line.seat)


def _on_board(board: BoardSummary, readings: FleetReadings) -> Iterator[Need]:
    """Yield the board's needs, less the stalls that the readings have not confirmed."""
    for need in board.needs:
        if need.kind is not NeedKind.STALL:
            yield need
        elif since := readings.stalls.get(need.row or 0):
            yield replace(need, since=since)
        elif need.row in readings.stalls:
            yield replace(need, title=f"{need.title} (its commits can't be read)")
