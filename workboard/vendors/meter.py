"""The values inside meters' JSON. Each function raises ValueError, naming the field, on anything implausible."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from workboard.core.errors import UnavailableError, WorkboardError
from workboard.core.json_objects import object_or_empty, parse_object
from workboard.core.process import shell
from workboard.core.quota import CLOCK_SLACK, Sample, Window, fingerprint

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


def parse_window(minutes: object, used_percent: object, resets_at: object) -> Window:
    return Window(
        None if minutes is None else round(number("window_minutes", minutes, _MAX_MINUTES)) or None,
        min(100.0, number("used_percent", used_percent, _MAX_PERCENT)),
        None if resets_at is None else moment("resets_at", resets_at),
    )


# Reading a JSON Lines log from its end, at a cost that doesn't grow with the log.


MAX_TAIL_BYTES = 16 * 1024**2
_FIRST_BLOCK = 16 * 1024


def newest_first(path: Path, needle: bytes) -> Iterator[dict[str, Any]]:
    """The objects on lines that contain `needle`, as far back as MAX_TAIL_BYTES. A torn line is passed over."""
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


# Any vendor's quota, from a roster command that prints it as JSON.


TIMEOUT = 20
MAX_OUTPUT = 64 * 1024
MAX_WINDOWS = 20


def read(command: str, account: str, folder: Path, now: datetime) -> list[Sample]:
    variables = {"WORKBOARD_ACCOUNT": account}
    try:
        done = shell(command, timeout=TIMEOUT, cwd=folder, variables=variables, max_output=MAX_OUTPUT)
    except WorkboardError as error:
        raise UnavailableError("meter", f"usage_command failed: {error.message}") from None
    if not done.ok:
        raise UnavailableError("meter", f"usage_command failed: {done.complaint}")
    try:
        return [_sample(parse_object(done.stdout), now)]
    except ValueError as error:
        raise UnavailableError("meter", f"usage_command's answer can't be used: {error}") from None


def _sample(answer: dict[str, Any], now: datetime) -> Sample:
    if "data_at" not in answer:
        raise ValueError("it needs data_at, the time at which the vendor gave the figures")
    at = moment("data_at", answer["data_at"])
    if at > now + CLOCK_SLACK:
        raise ValueError(f"data_at is in the future: {at.isoformat()}")
    given = answer.get("windows", [answer])
    if not isinstance(given, list) or not 0 < len(given) <= MAX_WINDOWS:
        raise ValueError(f"windows must be a list of 1 to {MAX_WINDOWS} objects")
    windows = tuple(_window(window) for window in given)
    return Sample(at, windows, fingerprint(at, windows))


def _window(given: object) -> Window:
    if not isinstance(given, dict) or ("used_percent" in given) == ("left_percent" in given):
        raise ValueError("a window must have either used_percent or left_percent")
    if "used_percent" in given:
        used = given["used_percent"]
    else:
        used = 100 - number("left_percent", given["left_percent"], 100)
    return parse_window(given.get("window_minutes"), used, given.get("resets_at"))
