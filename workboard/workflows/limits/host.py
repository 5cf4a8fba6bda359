"""This machine's memory and jobs, which need no board or roster, and the delivery of job events to the board."""

import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from workboard.adapters.host import freezer, jobs
from workboard.adapters.host.memory import read_memory
from workboard.adapters.host.tree import proportional_bytes
from workboard.core.errors import InvalidError, UnavailableError, WorkboardError
from workboard.core.pressure import Level, Pressure
from workboard.core.roster.model import MemoryPolicy, Roster
from workboard.core.settings import Settings
from workboard.workflows.work.session import Session

_RETRY_SECONDS = 30


@dataclass(frozen=True)
class JobStatus:
    id: str
    command: str
    pid: int
    seat: str | None
    memory_bytes: int
    frozen_at: datetime | None


def roster(session: Session) -> Roster | None:
    """Load the roster, if there is one."""
    try:
        return session.roster
    except InvalidError as error:
        if error.code != "no_roster":
            raise
        return None


def policy(session: Session) -> MemoryPolicy:
    found = roster(session)
    return found.memory if found else MemoryPolicy()


def read(session: Session) -> Pressure:
    return measure(policy(session))


def measure(limits: MemoryPolicy) -> Pressure:
    try:
        return Pressure.judge(read_memory(limits.meminfo_file, limits.pressure_file), limits, datetime.now(UTC))
    except UnavailableError as error:
        return Pressure(Level.UNKNOWN, error.message)


def require_memory(session: Session) -> None:
    """Apply the `host` gate to this machine."""
    if refusal := read(session).refusal():
        raise refusal


def running_jobs(session: Session) -> tuple[JobStatus, ...]:
    home = session.settings.home
    stopped = {record.job.id: datetime.fromtimestamp(record.since, UTC) for record in freezer.listed(home)}
    return tuple(
        JobStatus(job.id, job.command, job.pid, job.seat, proportional_bytes(processes), stopped.get(job.id))
        for job in jobs.launched(home)
        if (processes := job.tree(home).processes())
    )


def deliver_events(session: Session) -> bool:
    """Put queued job events into the board's log. False if some must wait, for want of a board that answers."""

    def send(event: jobs.JobEvent) -> None:
        from workboard.board.leases import log_job_event  # the driver is large, and most runs have no event

        log_job_event(session.board, event.kind, event.seat, event.data)

    try:
        jobs.deliver(session.settings.home, send)
    except (WorkboardError, OSError):
        return False
    return True


def keep_delivering(settings: Settings, interval: timedelta) -> None:
    """Deliver events from a thread with its own connection, so that a slow board never delays a freeze."""

    def loop() -> None:
        with Session(settings) as session:
            session.polling = True
            while True:
                time.sleep(interval.total_seconds() if deliver_events(session) else _RETRY_SECONDS)

    threading.Thread(target=loop, daemon=True).start()
