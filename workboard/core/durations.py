"""Durations as people write them: 90s, 15m, 2h, 1h30m."""

import re
from datetime import timedelta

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
