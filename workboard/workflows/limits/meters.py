"""Reading this machine's quota meters, on behalf of the seats that sit on it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from workboard.adapters.host import processes
from workboard.board import meters as board_meters
from workboard.core.budget import Account
from workboard.core.errors import WorkboardError
from workboard.core.quota import Sample
from workboard.core.roster.model import Seat
from workboard.core.text import inert
from workboard.vendors.environment import vendor_environment
from workboard.vendors.meter import MeterRequest, read_command
from workboard.vendors.program import Program, programs
from workboard.workflows.work.session import Session


@dataclass(frozen=True)
class MeterResult:
    source: str
    samples: Sequence[Sample] = ()
    problem: str | None = None


def publish(session: Session, seats: Sequence[Seat]) -> None:
    """Share what this machine's meters say. `seats` are all the seats that sit on it."""
    reader = f"{processes.machine_name()}:{session.settings.home}"
    for account in accounts(seats):
        if found := read(session, account, seats):
            problem = found.problem and inert(found.problem)
            board_meters.record(session.board, account, inert(reader), inert(found.source), found.samples, problem)


def neighbours(session: Session, seat: Seat) -> list[Seat]:
    """List the seats on this one's machine, itself included."""
    return [other for other in session.roster.seats.values() if other.host == seat.host]


def accounts(seats: Iterable[Seat]) -> list[Account]:
    return sorted({Account.of(seat) for seat in seats if not seat.is_human})


def read(session: Session, account: Account, seats: Sequence[Seat]) -> MeterResult | None:
    """Read an account's meter on this machine. None means that its vendor has no meter."""
    vendor, now = session.roster.vendor(account.vendor), datetime.now(UTC)
    if not vendor.meter.has_source:
        return None
    source = "usage_command"
    try:
        if command := vendor.meter.usage_command:
            return MeterResult(source, read_command(command, account.name, session.roster.path.parent, now))
        program = programs().get(vendor.meter.usage_format or "") or _default_meter()
        env = vendor_environment(session.settings, vendor)
        request = MeterRequest(vendor, account, seats, env, session.settings.home, now)
        source = program.meter_source(request)
        return MeterResult(source, program.read_meter(request))
    except WorkboardError as error:
        return MeterResult(source, problem=error.message)
    except OSError as error:
        return MeterResult(source, problem=f"can't read {error.filename or source}: {error.strerror}")


def _default_meter() -> Program:
    return next(program for program in programs().values() if program.is_default_meter)
