"""`host run`: a heavy job, started only while memory is free and held to a memory cap."""

import os
from collections.abc import Callable, Sequence

from workboard.adapters.host import jobs
from workboard.adapters.host.caps import Method
from workboard.adapters.host.supervisor import CappedRun, run_capped
from workboard.core.errors import InvalidError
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
    host.require_memory(session)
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
        host.deliver_events(session)
    return ending
