"""The readings of every machine that has seats, for `workboard budget` and `workboard host status`."""

from dataclasses import dataclass

from workboard.core.budget import Budgets
from workboard.core.pressure import Level, Pressure
from workboard.workflows.dispatch.errands import Errand, Failure, run_errand
from workboard.workflows.readings import budget, host, meters
from workboard.workflows.readings.host import JobStatus
from workboard.workflows.work.session import Session


@dataclass(frozen=True)
class Visit:
    """Any one seat stands for its machine."""

    seat: str


@dataclass(frozen=True)
class Machine:
    """`host` is the roster's name for it, and None for this one."""

    host: str | None
    pressure: Pressure
    jobs: tuple[JobStatus, ...] = ()


def statuses(session: Session) -> list[Machine]:
    """This machine first. One that can't be reached is unknown."""
    here = Machine(None, host.read(session), host.running_jobs(session))
    visits = _other_machines(session) if host.roster(session) else {}
    found = run_errand(session, STATUS, list(visits.values())) if visits else []
    return [here] + [
        Machine(name, Pressure(Level.UNKNOWN, each.message)) if isinstance(each, Failure) else each
        for name, each in zip(visits, found, strict=True)
    ]


def budgets(session: Session) -> tuple[Budgets, dict[str, str]]:
    """Read every machine's meters. Also returns why some hosts' could not be read."""
    meters.publish(session, [seat for seat in session.roster.seats.values() if seat.host is None])
    visits = _other_machines(session)
    found = run_errand(session, METERS, list(visits.values())) if visits else []
    unread = {name: each.message for name, each in zip(visits, found, strict=True) if isinstance(each, Failure)}
    return budget.read(session), unread


def _other_machines(session: Session) -> dict[str, Visit]:
    return {seat.host: Visit(seat.name) for seat in session.roster.seats.values() if seat.host and not seat.is_human}


def _status(session: Session, visit: Visit) -> Machine:
    return Machine(session.roster.seat(visit.seat).host, host.read(session), host.running_jobs(session))


def _publish(session: Session, visit: Visit) -> bool:
    meters.publish(session, meters.neighbours(session, session.roster.seat(visit.seat)))
    return True


STATUS = Errand("host-status", Visit, Machine, _status, needs_board=False)
METERS = Errand("meters", Visit, bool, _publish)
