"""What quota meters share: checking reported figures, reading logs from their end, and the roster's `usage_command`."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from workboard.core import state
from workboard.core.budget import Account
from workboard.core.decoding import convert, decode
from workboard.core.errors import UnavailableError, WorkboardError
from workboard.core.json_objects import object_or_empty
from workboard.core.process import shell
from workboard.core.quota import CLOCK_SLACK, Sample, Window, fingerprint
from workboard.core.roster.model import Seat
from workboard.core.roster.vendor import Vendor

MAX_TAIL_BYTES = 16 * 1024**2
MAX_OUTPUT = 64 * 1024
MAX_WINDOWS = 20
TIMEOUT = 20
_MAX_EPOCH = 10**10
_FIRST_BLOCK = 16 * 1024
_LOGS_A_SEAT = 16


@dataclass(frozen=True)
class MeterRequest:
    """One account's quota, to be read on this machine."""

    vendor: Vendor
    account: Account
    seats: Sequence[Seat]  # all that sit on this machine
    env: Mapping[str, str]  # what the vendor's agents run in
    home: Path  # the state folder
    now: datetime

    @property
    def seat_names(self) -> list[str]:
        """The seats here that spend the account."""
        return [seat.name for seat in self.seats if Account.of(seat) == self.account]

    def log_folder(self, default: Path) -> Path:
        """Find the account's logs: where the roster says, or else in `default`."""
        return self.vendor.meter.account_dirs.get(self.account.name) or self.vendor.meter.usage_dir or default

    def require_own_logs(self) -> None:
        """Refuse a shared folder. A log doesn't say whose quota it reports, so one account would get another's."""
        accounts = {Account.of(seat).name for seat in self.seats if seat.vendor == self.vendor.name}
        sharing = sorted(accounts - self.vendor.meter.account_dirs.keys())
        if len(sharing) > 1 and self.account.name in sharing:
            raise UnavailableError("meter", f"accounts {' and '.join(sharing)} share one log folder; set account_dirs")


@dataclass(frozen=True)
class _ReportedWindow:
    used_percent: Annotated[float, Meta(ge=0, le=10_000)] | None = None  # over 100 where a vendor allows overage
    left_percent: Annotated[float, Meta(ge=0, le=100)] | None = None
    window_minutes: Annotated[float, Meta(ge=0, le=366 * 24 * 60)] | None = None
    resets_at: str | float | None = None


@dataclass(frozen=True)
class _CommandAnswer:
    data_at: str | float
    windows: Annotated[list[Any], Meta(min_length=1, max_length=MAX_WINDOWS)] | None = None


def parse_window(reported: object) -> Window:
    """Check an object with the keys of `_ReportedWindow`. A ValueError names the field that is implausible."""
    given = convert(reported, _ReportedWindow)
    match given.used_percent, given.left_percent:
        case float(used), None:
            percent = min(100.0, used)
        case None, float(left):
            percent = 100 - left
        case _:
            raise ValueError("a window must have either used_percent or left_percent")
    resets_at = None if given.resets_at is None else parse_time("resets_at", given.resets_at)
    return Window(round(given.window_minutes or 0) or None, percent, resets_at)


def parse_time(name: str, value: object) -> datetime:
    """Read seconds since 1970, or ISO 8601 with a zone. A ValueError names the field."""
    seconds = None if isinstance(value, bool) else value
    if isinstance(value, str):
        with suppress(ValueError):
            parsed = datetime.fromisoformat(value)
            seconds = parsed.timestamp() if parsed.tzinfo else None
    if not isinstance(seconds, int | float) or not 0 <= seconds <= _MAX_EPOCH:
        forms = "a time with a zone, like 2030-01-31T09:00:00Z, or seconds since 1970"
        raise ValueError(f"{name} must be {forms}, not {value!r:.40}")
    return datetime.fromtimestamp(seconds, UTC)


def read_command(command: str, account: str, folder: Path, now: datetime) -> list[Sample]:
    """Run a `usage_command`, which prints any vendor's quota as JSON."""
    variables = {"WORKBOARD_ACCOUNT": account}
    try:
        done = shell(command, timeout=TIMEOUT, cwd=folder, variables=variables, max_output=MAX_OUTPUT)
    except WorkboardError as error:
        raise UnavailableError("meter", f"usage_command failed: {error.message}") from None
    if not done.ok:
        raise UnavailableError("meter", f"usage_command failed: {done.complaint}")
    try:
        printed = decode(done.stdout.removeprefix("\ufeff"), dict[str, Any])
        answer = convert(printed, _CommandAnswer)
        at = parse_time("data_at", answer.data_at)
        if at > now + CLOCK_SLACK:
            raise ValueError(f"data_at is in the future: {at.isoformat()}")
        windows = tuple(map(parse_window, answer.windows or [printed]))
    except ValueError as error:
        raise UnavailableError("meter", f"usage_command's answer can't be used: {error}") from None
    return [Sample(at, windows, fingerprint(at, windows))]


def follow(home: Path, seat: str, log: Path) -> None:
    """Offer the meters the output of a seat's headless agent, from now on."""
    folder = state.headless_usage(home, seat)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{time.time_ns()}-{log.parent.name}").symlink_to(log)
    for link in sorted(folder.iterdir())[:-_LOGS_A_SEAT]:
        link.unlink(missing_ok=True)


def newest_first(path: Path, needle: bytes) -> Iterator[dict[str, Any]]:
    """Read a JSON Lines log from its end, as far as MAX_TAIL_BYTES, for the whole lines that contain `needle`."""
    with path.open("rb") as file:
        position = file.seek(0, os.SEEK_END)
        floor, block, rest = max(0, position - MAX_TAIL_BYTES), _FIRST_BLOCK, b""
        while position > floor:
            size = min(block, position - floor)
            position -= size
            file.seek(position)
            lines = (file.read(size) + rest).split(b"\n")
            rest = lines.pop(0) if position else b""
            for line in reversed(lines):
                if needle in line and (record := object_or_empty(line)):
                    yield record
            block *= 2
