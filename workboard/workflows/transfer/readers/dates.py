"""Dates as spreadsheets write them. Whether day or month comes first is proved from the file, or left unknown."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from workboard.workflows.transfer.readers.fields import Fields

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = re.compile(
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?\s*(?P<half>[ap]m)?"
    r"\s*(?:utc|gmt|z)?(?P<zone>[+-]\d\d:?\d\d)?$"
)
_YEAR_FIRST = re.compile(r"(\d{4})[/.-](\d\d?)[/.-](\d\d?)")
_YEAR_LAST = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d)")
_DAY_NAME = re.compile(r"(?P<day>\d\d?)[ /.-]+(?P<month>[a-z]{3,9})[ /.,-]+(?P<year>\d{4}|\d\d)")
_NAME_DAY = re.compile(r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{4})")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
# A date cell that lost its format shows as days since Excel's epoch. These are the years 1982 to 2064.
_SERIAL = re.compile(r"[345][0-9]{4}(?:[.,][0-9]{1,20})?")
_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_LONGEST = 60


class _AmbiguousError(Exception):
    """Either number could be the month."""


def day_comes_first(written: Iterable[str]) -> bool | None:
    """None unless some date can be read in only one order, and none in only the other."""
    proofs = set()
    for text in written:
        if found := _YEAR_LAST.fullmatch(_split(text)[0]):
            first, second = int(found[1]), int(found[3])
            if (first > 12) != (second > 12):
                proofs.add(first > 12)
    return proofs.pop() if len(proofs) == 1 else None


def is_date(text: str) -> bool:
    return bool(_YEAR_FIRST.match(text) or _numbers(_split(text)[0], day_first=True))


def take(fields: Fields, name: str, day_first: bool | None) -> datetime | None:
    """A date that can't be read for certain is reported, and stays in `extra`."""
    if not (text := fields.peek(name)):
        return None
    try:
        moment = Fields(fields.where, {name: _as_iso(text, day_first)}).time(name)
        why = "is not a date that can be read"
    except _AmbiguousError:
        moment, why = None, "is ambiguous, as day and month could be either way round"
    if moment:
        fields.drop(name)
    else:
        fields.adjustments.append(f'the "{name}" date {why}; it is kept in extra. Write dates as 2025-01-31')
    return moment


def _as_iso(text: str, day_first: bool | None) -> str:
    if _SERIAL.fullmatch(text):
        return (_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))).isoformat()
    date, clock = _split(text)
    if not (numbers := _numbers(date, day_first)):
        return text
    year, month, day = numbers
    if year < 100:
        year += 2000 if year < 70 else 1900
    return f"{year:04}-{month:02}-{day:02}{_time(clock) if clock else ''}"


def _split(text: str) -> tuple[str, re.Match[str] | None]:
    text = _WEEKDAY.sub("", " ".join(text[:_LONGEST].casefold().split()))
    clock = _CLOCK.search(text)
    return (text[: clock.start()].removesuffix(" at ").rstrip(" ,") if clock else text), clock


def _numbers(date: str, day_first: bool | None) -> tuple[int, int, int] | None:
    if found := _YEAR_FIRST.fullmatch(date):
        return int(found[1]), int(found[2]), int(found[3])
    if (found := _DAY_NAME.fullmatch(date) or _NAME_DAY.fullmatch(date)) and found["month"][:3] in _MONTHS:
        return int(found["year"]), _MONTHS.index(found["month"][:3]) + 1, int(found["day"])
    if not (found := _YEAR_LAST.fullmatch(date)):
        return None
    first, second, year = int(found[1]), int(found[3]), int(found[4])
    if first > 12 or second > 12 or first == second:
        return year, min(first, second), max(first, second)
    if day_first is None and found[2] != ".":  # with dots, the day always leads
        raise _AmbiguousError
    return (year, first, second) if day_first is False else (year, second, first)


def _time(clock: re.Match[str]) -> str:
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "pm")
    return f"T{hour:02}:{clock['minute']}:{clock['second'] or '00'}{clock['zone'] or ''}"
