"""Reading this machine's quota meters, on behalf of the seats that sit on it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from workboard.adapters.host import processes
from workboard.board import meters as board_meters
from workboard.core.budget import Account
from workboard.core.errors import UnavailableError
from workboard.core.quota import DEFAULT_ACCOUNT, Sample
from workboard.core.roster.model import Seat
from workboard.core.roster.vendor import Meter
from workboard.core.text import inert
from workboard.vendors import claude, codex
from workboard.vendors import meter as command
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
    """The seats on this one's machine, itself included."""
    return [other for other in session.roster.seats.values() if other.host == seat.host]


def accounts(seats: Iterable[Seat]) -> list[Account]:
    return sorted({Account.of(seat) for seat in seats if not seat.is_human})


def read(session: Session, account: Account, seats: Sequence[Seat]) -> MeterResult | None:
    """None where the vendor has no meter."""
    meter = session.roster.vendor(account.vendor).meter
    now = datetime.now(UTC)
    if not meter.has_source:
        return None
    source = "usage_command"
    try:
        if meter.usage_command:
            return MeterResult(source, command.read(meter.usage_command, account.name, session.roster.path.parent, now))
        if meter.usage_format == "claude":
            source = "Claude Code"
            return MeterResult(source, claude.read(session.settings.home, _reporters(account, seats)))
        source = "usage_dir"
        folder = _log_folder(account, meter, seats)
        source = str(folder)
        return MeterResult(source, codex.read(folder, now))
    except UnavailableError as error:
        return MeterResult(source, problem=error.message)
    except OSError as error:
        return MeterResult(source, problem=f"can't read {error.filename or source}: {error.strerror}")


def _reporters(account: Account, seats: Sequence[Seat]) -> set[str]:
    """A terminal that is no seat, such as the operator's own, speaks for the default account."""
    names = {seat.name for seat in seats if Account.of(seat) == account}
    return names | {claude.NO_SEAT} if account.name == DEFAULT_ACCOUNT else names


def _log_folder(account: Account, meter: Meter, seats: Sequence[Seat]) -> Path:
    if account.name in meter.account_dirs:
        return meter.account_dirs[account.name]
    # A log doesn't say whose quota it reports, so a shared folder would credit one account with another's.
    sharing = [
        each.name for each in accounts(seats) if each.vendor == account.vendor and each.name not in meter.account_dirs
    ]
    if len(sharing) > 1:
        raise UnavailableError("meter", f"accounts {' and '.join(sharing)} share one log folder; set account_dirs")
    return meter.usage_dir or codex.default_dir()
