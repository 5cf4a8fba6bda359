"""What a quota meter reads, and from that what is left in each window and how fast it is going."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from workboard.core.units import format_duration

DEFAULT_ACCOUNT = "default"
# Data dated further ahead than this comes from a wrong clock, and would pass for fresh long after it was.
CLOCK_SLACK = timedelta(minutes=5)

_HOUR = timedelta(hours=1)
# Vendors report whole percents, so a shorter span gives a wild rate.
_LEAST_SPAN = timedelta(minutes=5)
# Two answers about one window can disagree a little on when it resets.
_RESET_DRIFT = timedelta(minutes=10)
_HORIZON = timedelta(days=366)


@dataclass(frozen=True)
class Window:
    """One of a vendor's limits. It is known by its length, since vendors reorder them."""

    minutes: int | None
    used_percent: float
    resets_at: datetime | None = None

    @property
    def name(self) -> str:
        return format_duration(timedelta(minutes=self.minutes)) if self.minutes else "quota"


@dataclass(frozen=True)
class Sample:
    """The windows as the vendor gave them at `data_at`. Samples with one `fingerprint` repeat one answer."""

    data_at: datetime
    windows: tuple[Window, ...]
    fingerprint: str


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Outlook:
    """A window's forecast. `left_percent` is None once it has reset, `runs_out_at` if the reset comes first.

    A window that is paced has `even_left_percent`, which an even spend would leave by now, and `paced_until` if its
    use is so far ahead of that as to hold rows back.
    """

    name: str
    window_minutes: int | None
    left_percent: float | None
    resets_at: datetime | None
    burn_percent_per_hour: float | None = None
    runs_out_at: datetime | None = None
    even_left_percent: float | None = None
    paced_until: datetime | None = None


def outlooks(sample: Sample, history: Sequence[Sample], now: datetime) -> tuple[Outlook, ...]:
    """Forecast each window, shortest first. `history` is oldest first."""
    windows = sorted(sample.windows, key=lambda window: window.minutes or 0)
    return tuple(_outlook(window, sample.data_at, history, now) for window in windows)


def _outlook(window: Window, at: datetime, history: Sequence[Sample], now: datetime) -> Outlook:
    # With no time given for it, a reset is certain once the window's whole length has gone by.
    resets_at = window.resets_at or (at + timedelta(minutes=window.minutes) if window.minutes else None)
    if resets_at and resets_at <= now:
        return Outlook(window.name, window.minutes, None, resets_at)
    left = round(100 - window.used_percent, 2)
    rate = _burn_rate(window, at, history)
    lasts = (resets_at - at if resets_at else _HORIZON) / _HOUR
    runs_out_at = at + _HOUR * (left / rate) if rate and left / rate < lasts else None
    return Outlook(window.name, window.minutes, left, resets_at, rate, runs_out_at)


def _burn_rate(window: Window, at: datetime, history: Sequence[Sample]) -> float | None:
    """Work out the percent used an hour: over about the last hour or, failing that, since the window opened."""
    points = [
        (sample.data_at, earlier.used_percent)
        for sample in history
        for earlier in sample.windows
        if _is_same_window(earlier, window)
    ]
    if window.resets_at and window.minutes:
        points.insert(0, (window.resets_at - timedelta(minutes=window.minutes), 0))
    points = [(then, used) for then, used in points if at - then >= _LEAST_SPAN]
    if not points:
        return None
    then, used = next((point for point in points if at - point[0] <= _HOUR), points[-1])
    return round((window.used_percent - used) / ((at - then) / _HOUR), 2)


def _is_same_window(earlier: Window, later: Window) -> bool:
    if earlier.minutes != later.minutes or earlier.used_percent > later.used_percent:
        return False
    return not (earlier.resets_at and later.resets_at) or abs(later.resets_at - earlier.resets_at) <= _RESET_DRIFT
