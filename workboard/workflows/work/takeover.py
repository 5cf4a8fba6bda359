"""Taking a row from a holder who has stopped: notice first, then the window, and only then the row."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from workboard.board import leases as board_leases
from workboard.board import watches
from workboard.board.leases import StoodDown, Waiting, Won
from workboard.core.errors import InvalidError, RefusedError, UnavailableError
from workboard.core.leases import DEFAULT_TERM
from workboard.core.units import format_duration
from workboard.workflows.work import lease_notes, leases, progress
from workboard.workflows.work.leases import Taken
from workboard.workflows.work.session import Session

SHORTEST_WINDOW = timedelta(minutes=60)
LONGEST_WINDOW = timedelta(days=30)
PACE = 60.0


def takeover(
    session: Session,
    row: int,
    *,
    window: timedelta = SHORTEST_WINDOW,
    unit: str | None = None,
    wait: bool = False,
    warn: Callable[[str], None] = lambda _: None,
) -> Taken:
    """Take the next step, or with `wait` all of them. The notice is on the board, so any later call carries on."""
    if not SHORTEST_WINDOW <= window <= LONGEST_WINDOW:
        raise InvalidError("bad_window", "a takeover's window runs from 60m to 30d")
    outages = progress.Outages(warn)
    step = _step(session, row, window, unit)
    while wait and isinstance(step, Waiting):
        session.polling = True
        time.sleep(max(0, min(PACE, step.left.total_seconds())) or 1)
        try:
            step = _step(session, row, window, unit)
            outages.end("the row's progress")
        except UnavailableError as error:
            outages.note("the row's progress", error)

    if isinstance(step, Waiting):
        message = f"{step.holder} has notice, and {format_duration(step.left)} more to show progress on row {row}"
        hint = f"Run this again then, or in the background now: work-task takeover {row} --wait"
        raise RefusedError("window_open", message, hint, holder=step.holder, due_at=step.due_at)
    if isinstance(step, StoodDown):
        raise RefusedError("stood_down", f"stood down from row {row}: {step.why}")
    if step.holder and step.fence:
        lease_notes.make_due(session.settings.home, step.holder, step.fence)  # so that its next hook tells it
    return leases.take(session, [row], unit=unit)  # the lease is ours already; this makes its worktree


def _step(session: Session, row: int, window: timedelta, unit: str | None) -> Waiting | StoodDown | Won:
    """Read the row's progress and put it to the board. What can't be read raises, so nothing is taken on a guess."""
    who = leases.claimant(session, [row], unit=unit)
    seen = watches.row(session.board, row)
    commits = progress.read_commits(session, seen.work, datetime.now(UTC)).artifacts if seen.work else ()
    last_run_at = progress.last_run_at(session, seen)
    return board_leases.takeover_step(
        session.board, who, window=window, term=DEFAULT_TERM, commits=commits, last_run_at=last_run_at
    )
