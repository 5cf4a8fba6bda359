"""The values inside meters' JSON. Each function raises ValueError, naming the field, on anything implausible."""

from datetime import UTC, datetime

from workboard.core.quota import Window

_MAX_MINUTES = 366 * 24 * 60
MAX_EPOCH = 10**10
# A vendor that allows overage reports more than 100.
_MAX_PERCENT = 10_000


def number(name: str, value: object, most: float) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= most:
        raise ValueError(f"{name} must be a number from 0 to {most:,}, not {value!r:.40}")
    return float(value)


def moment(name: str, value: object) -> datetime:
    if not isinstance(value, str):
        return datetime.fromtimestamp(number(f"{name}, in seconds since 1970,", value, MAX_EPOCH), UTC)
    try:
        parsed = datetime.fromisoformat(value)
    except ValueError:
        parsed = None
    if parsed is None or parsed.tzinfo is None or not 0 <= parsed.timestamp() <= MAX_EPOCH:
        raise ValueError(f"{name} must be a time with a zone, like 2030-01-31T09:00:00Z, not {value!r:.40}")
    return parsed.astimezone(UTC)


def window(minutes: object, used_percent: object, resets_at: object) -> Window:
    return Window(
        None if minutes is None else round(number("window_minutes", minutes, _MAX_MINUTES)) or None,
        min(100.0, number("used_percent", used_percent, _MAX_PERCENT)),
        None if resets_at is None else moment("resets_at", resets_at),
    )
