"""Durations as people write them: 90s, 15m, 2h, 1h30m."""

import re
from datetime import UTC, datetime, timedelta

from workboard.core.errors import InvalidError

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_PART = r"([0-9]{1,7}(?:\.[0-9]{1,6})?)(ms|[dhms])"


def parse_duration(text: str) -> timedelta:
    compact = text.replace(" ", "").lower()
    if not re.fullmatch(f"(?:{_PART}){{1,5}}", compact):
        raise InvalidError("bad_duration", f"{text[:40]!r} is not a duration", "Write it like 90s, 15m or 2h.")
    return timedelta(seconds=sum(float(count) * _SECONDS[unit] for count, unit in re.findall(_PART, compact)))


def format_duration(span: timedelta) -> str:
    """The two largest units, which is all that a reader wants: 1h12m."""
    seconds = max(0, round(span.total_seconds()))
    for large, small in ("dh", "hm", "ms"):
        count, rest = divmod(seconds, int(_SECONDS[large]))
        if count:
            part = rest // int(_SECONDS[small])
            return f"{count}{large}{part}{small}" if part else f"{count}{large}"
    return f"{seconds}s"


# Amounts of memory as people write them: 512M, 4G, 1.5GiB. Units are powers of 1024, as in systemd.


_UNITS = "kmgt"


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


# Times as text for people and logs, always in UTC. JSON answers get theirs from `plain`.


def to_second(at: datetime) -> str:
    """ISO 8601: 2030-01-31T09:00:00Z."""
    return f"{at.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def to_minute(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%MZ}"
