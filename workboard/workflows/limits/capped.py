"""`host run`: a heavy job, started only on a calm machine and held to a memory cap."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from datetime import timedelta

from workboard.adapters.host import jobs
from workboard.adapters.host.caps import Method
from workboard.adapters.host.launcher import CappedRun, run_capped
from workboard.core.errors import InvalidError, WorkboardError
from workboard.core.settings import Settings
from workboard.core.text import inert
from workboard.core.units import format_size
from workboard.workflows.limits import host
from workboard.workflows.work.session import Session

MIN_CAP = 1024**2
MAX_CAP = 1024**5


def run(
    session: Session,
    argv: Sequence[str],
    limit: int,
    *,
    method: Method | None,
    stdout: int | None,
    on_start: Callable[[Method], None],
) -> CappedRun:
    if not MIN_CAP <= limit <= MAX_CAP:
        message = f"a cap runs from {format_size(MIN_CAP)} to {format_size(MAX_CAP)}, not {format_size(limit)}"
        raise InvalidError("bad_size", message, "Give the unit, as in 512M.")
    host.require_calm(session)
    home, seat = session.settings.home, session.actor if host.roster(session) else None
    unit = inert(os.environ.get("WORKBOARD_UNIT", "")) or None
    ending = run_capped(argv, limit, home, method=method, seat=seat, unit=unit, stdout=stdout, on_start=on_start)
    if ending.capped:
        jobs.post(
            home,
            "job_capped",
            seat,
            job=ending.job,
            command=jobs.described(argv),
            reason=f"it passed its memory cap of {format_size(limit)}",
            method=ending.method,
            limit_bytes=limit,
            peak_bytes=ending.peak_bytes,
        )
        deliver(session)
    return ending


# Getting what was done to jobs into the board's log, now or later.


_RETRY_SECONDS = 30


def deliver(session: Session) -> bool:
    """False if some events have to wait, because there is no board or it can't be reached."""

    def send(event: jobs.JobEvent) -> None:
        from workboard.board.leases import log_event  # the driver is large, and most runs have no event

        log_event(session.board, event.kind, event.seat, event.data)

    try:
        jobs.deliver(session.settings.home, send)
    except (WorkboardError, OSError):
        return False
    return True


def keep_delivering(settings: Settings, interval: timedelta) -> None:
    """In a thread with its own connection, so that a slow board never delays a freeze."""

    def loop() -> None:
        with Session(settings) as session:
            while True:
                time.sleep(interval.total_seconds() if deliver(session) else _RETRY_SECONDS)

    threading.Thread(target=loop, daemon=True).start()
