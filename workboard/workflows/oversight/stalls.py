"""Which of the rows that are quiet on the board have no new commit either, judged as a watcher judges it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime

from workboard.board import watches
from workboard.board.overview import Glance, Need, NeedKind
from workboard.core.errors import WorkboardError
from workboard.workflows.watch import on_board
from workboard.workflows.watch.marks import Mark, Progress, absorb
from workboard.workflows.watch.spec import DEFAULT_STALL, RowTarget
from workboard.workflows.work.session import Session

_AT_ONCE = 4
_ASK_REMOTE_EVERY = DEFAULT_STALL / 30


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
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            verdicts = pool.map(lambda row: self._judge(session, row, quiet[row.id], glance.now), due)
            self._asked |= {row.id: (glance.now, need) for row, need in zip(due, verdicts, strict=True)}
        return {row: need for row, (_, need) in self._asked.items() if need}

    def _judge(self, session: Session, row: watches.WatchedRow, need: Need, now: datetime) -> Need | None:
        try:
            commits = on_board.read_commits(session, row.work, now) if row.work else Progress(now)
        except WorkboardError:
            return replace(need, title=f"{need.title} (its commits can't be read)")
        mark = self._marks.get(row.id, Mark(now, after=0))
        mark = self._marks[row.id] = absorb(RowTarget(row.id), mark, on_board.row_sighting(row, commits))
        moved_at = mark.progress_at or now
        return replace(need, since=moved_at) if now - moved_at >= DEFAULT_STALL else None
