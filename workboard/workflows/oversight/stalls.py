"""Which of the rows that are quiet on the board have no new commit either, judged as a watcher judges it."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timedelta

from workboard.board import watches
from workboard.board.overview import Glance, Need, NeedKind
from workboard.core.errors import WorkboardError
from workboard.workflows.watch import on_board
from workboard.workflows.watch.marks import Mark, Progress, absorb
from workboard.workflows.watch.spec import DEFAULT_STALL, RowTarget
from workboard.workflows.work.session import Session

_AT_ONCE = 4
_ASK_REMOTE_EVERY = timedelta(minutes=2)


class Stalls:
    """It remembers the commits that it has seen, since one that was never fetched is dated by when it was found."""

    def __init__(self) -> None:
        self._marks: dict[int, Mark] = {}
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
        mark = self._marks.get(row.id, Mark(now, after=0))
        mark = self._marks[row.id] = absorb(RowTarget(row.id), mark, on_board.row_sighting(row, commits))
        moved_at = mark.progress_at or now
        return replace(need, since=moved_at) if now - moved_at >= DEFAULT_STALL else None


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
