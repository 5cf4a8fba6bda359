"""What the board can't say: terminals, meters, memory and commits. These are slow to read, and any may fail."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import TypeVar

from workboard.board import watches
from workboard.board.dashboards import Glance, Need, NeedKind
from workboard.core.budget import Budget
from workboard.core.errors import WorkboardError
from workboard.workflows.limits import budget, machines
from workboard.workflows.limits.machines import Machine
from workboard.workflows.seats import control
from workboard.workflows.seats.control import SeatReport
from workboard.workflows.watch import on_board
from workboard.workflows.watch.cursors import Cursor, Progress, absorb
from workboard.workflows.watch.spec import DEFAULT_STALL, RowTarget
from workboard.workflows.work.session import Session

Value = TypeVar("Value")


class Stalls:
    """It remembers the commits that it has seen, since one that was never fetched is dated by when it was found."""

    def __init__(self) -> None:
        self._marks: dict[int, Cursor] = {}
        self._asked: dict[int, tuple[datetime, Need | None]] = {}

    def confirm(self, session: Session, glance: Glance) -> dict[int, Need]:
        quiet = {need.row: need for need in glance.needs if need.kind is NeedKind.STALL and need.row is not None}
        fresh = glance.now - _ASK_REMOTE_EVERY
        self._marks = {row: mark for row, mark in self._marks.items() if row in quiet}
        self._asked = {row: asked for row, asked in self._asked.items() if row in quiet and asked[0] > fresh}
        due = [watches.row(session.board, row) for row in quiet if row not in self._asked]
        for row, commits in zip(due, _commits(session, due, glance.now), strict=True):
            self._asked[row.id] = glance.now, self._judge(row, quiet[row.id], commits, glance.now)
        return {row: need for row, (_, need) in self._asked.items() if need}

    def _judge(self, row: watches.WatchedRow, need: Need, commits: Progress | None, now: datetime) -> Need | None:
        if commits is None:
            return replace(need, title=f"{need.title} (its commits can't be read)")
        mark = self._marks.get(row.id, Cursor(now, after=0))
        mark = self._marks[row.id] = absorb(RowTarget(row.id), mark, on_board.row_sighting(row, commits))
        moved_at = mark.progress_at or now
        return replace(need, since=moved_at) if now - moved_at >= DEFAULT_STALL else None


@dataclass(frozen=True)
class FleetReadings:
    """`at` is None before the first reading. `problems` say what could not be read, and why."""

    at: datetime | None = None
    terminals: Mapping[str, SeatReport] = field(default_factory=dict)
    budgets: tuple[Budget, ...] = ()
    machines: tuple[Machine, ...] = ()
    stalls: Mapping[int, Need] = field(default_factory=dict)
    problems: tuple[str, ...] = ()


def read(session: Session, glance: Glance, stalls: Stalls) -> FleetReadings:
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
    return FleetReadings(
        at=glance.now,
        terminals={report.seat: report for report in terminals},
        budgets=budgets or (),
        machines=tuple(memory),
        stalls=stalls.confirm(session, glance),
        problems=tuple(problems),
    )


def _share_meters(session: Session, problems: list[str]) -> tuple[Budget, ...]:
    budgets, unread = machines.budgets(session)
    problems += (f"meters on {host or 'this machine'} not read: {why}" for host, why in unread.items())
    return budgets.vendors


# Which of the rows that are quiet on the board have no new commit either, judged as a watcher judges it.


_AT_ONCE = 4
_ASK_REMOTE_EVERY = timedelta(minutes=2)


def _commits(session: Session, rows: Sequence[watches.WatchedRow], now: datetime) -> list[Progress | None]:
    """None where they can't be read. A remote that is down is waited for once, and not for each of its rows."""
    unreadable: set[str] = set()

    def read(work: watches.Work | None) -> Progress | None:
        if work is None:
            return Progress(now)
        try:
            return None if work.repo in unreadable else on_board.read_commits(session, work, now)
        except WorkboardError:
            unreadable.add(work.repo)
            return None

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(read, (row.work for row in rows)))
