"""The readings of every machine that has seats, for `workboard budget` and `workboard host status`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from workboard.core.budget import Account, Budgets
from workboard.core.pressure import Level, Pressure
from workboard.core.roster.model import Seat
from workboard.workflows.limits import budget, host, meters
from workboard.workflows.limits.host import JobStatus
from workboard.workflows.machines.calls import Failure, Operation, run_on_seats
from workboard.workflows.work.session import Session


@dataclass(frozen=True)
class MachineOrder:
    """An order for a whole machine, which is addressed by any one of its seats."""

    seat: str


@dataclass(frozen=True)
class Machine:
    """A machine's load and jobs. `host` is the roster's name for it, and None for this one."""

    host: str | None
    pressure: Pressure
    jobs: tuple[JobStatus, ...] = ()


def statuses(session: Session, among: Iterable[Seat] | None = None) -> list[Machine]:
    """Read this machine, then those of the seats `among`, or of all. One that can't be reached is unknown."""
    here = Machine(None, host.read(session), host.running_jobs(session))
    roster = host.roster(session)
    seats = among if among is not None else roster.seats.values() if roster else ()
    orders = _orders(seat for seat in seats if seat.host)
    found = run_on_seats(session, STATUS, list(orders.values()))
    return [here] + [
        Machine(name, Pressure(Level.UNKNOWN, each.message)) if isinstance(each, Failure) else each
        for name, each in zip(orders, found, strict=True)
    ]


def budgets(session: Session, among: Iterable[Seat] | None = None) -> tuple[Budgets, dict[str | None, str]]:
    """Read the meters on the machines of the seats `among`, or of all. Also says why some could not be read."""
    unread = _read_meters(session, session.roster.seats.values() if among is None else among)
    return budget.read(session), unread


def read_meters(session: Session, seats: Sequence[Seat], *, among: Iterable[Seat]) -> None:
    """Read the meters of these seats' accounts, on every machine where a seat `among` the others spends them.

    A machine that is out of reach keeps its last reading.
    """
    accounts = meters.accounts(seats)
    _read_meters(session, [seat for seat in among if Account.of(seat) in accounts])


def _read_meters(session: Session, seats: Iterable[Seat]) -> dict[str | None, str]:
    orders = _orders(seat for seat in seats if session.roster.vendor(seat.vendor).meter.has_source)
    found = run_on_seats(session, METERS, list(orders.values()))
    return {name: each.message for name, each in zip(orders, found, strict=True) if isinstance(each, Failure)}


def _orders(seats: Iterable[Seat]) -> dict[str | None, MachineOrder]:
    return {seat.host: MachineOrder(seat.name) for seat in seats if not seat.is_human}


def _status(session: Session, order: MachineOrder) -> Machine:
    return Machine(session.roster.seat(order.seat).host, host.read(session), host.running_jobs(session))


def _publish(session: Session, order: MachineOrder) -> bool:
    meters.publish(session, meters.neighbours(session, session.roster.seat(order.seat)))
    return True


STATUS = Operation("host-status", MachineOrder, Machine, _status, needs_board=False)
METERS = Operation("meters", MachineOrder, bool, _publish)
