"""Durations, sizes and times as people write them: 1h30m, 512M, 2030-01-31 09:00Z."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from workboard.core.errors import InvalidError

UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_PART = r"([0-9]{1,7}(?:\.[0-9]{1,6})?)(ms|[dhms])"
_UNITS = "kmgt"  # powers of 1024, as in systemd


def parse_duration(text: str) -> timedelta:
    compact = text.replace(" ", "").lower()
    if not re.fullmatch(f"(?:{_PART}){{1,5}}", compact):
        raise InvalidError("bad_duration", f"{text[:40]!r} is not a duration", "Write it like 90s, 15m or 2h.")
    return timedelta(seconds=sum(float(count) * UNIT_SECONDS[unit] for count, unit in re.findall(_PART, compact)))


def parse_when(text: str) -> datetime | timedelta:
    """Parse a duration, or an ISO date or time. One with no zone is in this machine's."""
    with suppress(InvalidError):
        return parse_duration(text)
    try:
        return datetime.fromisoformat(text.strip()).astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        hint = "Write it like 90m, 2d, 2030-01-31 or 2030-01-31T09:00Z."
        raise InvalidError("bad_time", f"{text[:40]!r} is neither a duration nor a date or time", hint) from None


def format_duration(span: timedelta) -> str:
    """Format a duration in its two largest units: 1h12m."""
    seconds = max(0, round(span.total_seconds()))
    for large, small in ("dh", "hm", "ms"):
        count, rest = divmod(seconds, int(UNIT_SECONDS[large]))
        if count:
            part = rest // int(UNIT_SECONDS[small])
            return f"{count}{large}{part}{small}" if part else f"{count}{large}"
    return f"{seconds}s"


def parse_size(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]{1,6})?) ?(?:([kmgt])(?:i?b|i)?|b?)", text.strip().lower())
    if not found:
        raise InvalidError("bad_size", f"{text[:40]!r} is not a size", "Write it like 512M or 4G.")
    power = _UNITS.index(found[2]) + 1 if found[2] else 0
    return int(float(found[1]) * 1024**power)


def format_size(count: int) -> str:
    for power in range(len(_UNITS), 0, -1):
        if count >= 1024**power:
            return f"{round(count / 1024**power, 1):g}{_UNITS[power - 1].upper()}"
    return f"{count}B"


def to_second(at: datetime) -> str:
    """Format a time as ISO 8601 in UTC: 2030-01-31T09:00:00Z."""
    return f"{at.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def to_minute(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%MZ}"
