"""What unfinished rows wait for: all of them for the autopilot, and one for `why`."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from workboard.board import rows as board_rows
from workboard.board import waits as board_waits
from workboard.core.rows import State
from workboard.core.waits import Actor, Reason, Wait
from workboard.workflows.work.next_step import step_for
from workboard.workflows.work.session import Session

_RECENT = timedelta(seconds=1)
# The waits of a ready row that a reading can change.
_BY_READINGS = (Reason.FREE, Reason.QUOTA, Reason.PACE, Reason.HOST, Reason.NO_SEAT, Reason.NO_BUDGET, Reason.STALL)


@dataclass(frozen=True)
class Why:
    """A row's wait, as of `now`. A finished row has its state as its `reason`, and no `actor`."""

    row: int
    reason: str
    actor: Actor | None
    since: datetime | None
    message: str
    next: str | None = None
    seat: str | None = None
    awaited: int | None = None
    until: datetime | None = None
    now: datetime | None = None
    problems: tuple[str, ...] = ()
    request: str | None = None


def read(
    session: Session,
    *,
    rows: Collection[int] = (),
    actors: Collection[Actor] = (),
    reasons: Collection[Reason] = (),
    most: int | None = None,
) -> list[Wait]:
    """List the waits by the stored readings, the most urgent first, and at `most` so many for each reason."""
    found = board_waits.waits(session.board, rows, actors=actors, reasons=reasons, most=most)
    return [replace(wait, next=step_for(wait)) for wait in found]


def why(session: Session, row: int) -> Why:
    """Say what a row waits for, taking fresh readings first if they could change the answer."""
    found = board_waits.waits(session.board, [row])
    problems: tuple[str, ...] = ()
    if found and (found[0].fence or found[0].state is State.IN_REVIEW or found[0].reason in _BY_READINGS):
        from workboard.workflows.waits import readings  # it loads all that reads terminals and meters

        if readings.sees_the_fleet(session) and (fresh := readings.refresh_if_old(session, _RECENT)):
            found, problems = board_waits.waits(session.board, [row], unstored=fresh.unstored), fresh.problems
    if not found:
        done = board_rows.show(session.board, row)
        words = f"it is {done.state}" + (f": {done.reason}" if done.reason else "")
        return Why(row, done.state, None, done.finished_at, words)
    wait, now = found[0], board_waits.last_round(session.board).now
    return Why(
        row, wait.reason, wait.actor, wait.since, wait.message, step_for(wait), wait.seat, wait.awaited, wait.until,
        now, problems, wait.request,
    )  # fmt: skip
