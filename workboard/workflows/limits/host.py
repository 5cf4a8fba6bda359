"""This machine's memory and jobs. None of it needs a board, or even a roster."""

from dataclasses import dataclass
from datetime import UTC, datetime

from workboard.adapters.host import freezer, jobs
from workboard.adapters.host.memory import read_memory
from workboard.adapters.host.tree import proportional_bytes
from workboard.core.errors import InvalidError, UnavailableError
from workboard.core.pressure import Level, Pressure
from workboard.core.roster.model import MemoryPolicy, Roster
from workboard.workflows.work.session import Session


@dataclass(frozen=True)
class JobStatus:
    id: str
    command: str
    pid: int
    seat: str | None
    memory_bytes: int
    frozen_at: datetime | None


def roster(session: Session) -> Roster | None:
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


def measure(marks: MemoryPolicy) -> Pressure:
    try:
        return Pressure.judge(read_memory(marks.meminfo_file, marks.pressure_file), marks, datetime.now(UTC))
    except UnavailableError as error:
        return Pressure(Level.UNKNOWN, error.message)


def require_calm(session: Session) -> None:
    """The `host` gate, for this machine."""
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
