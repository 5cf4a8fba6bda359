"""Reading when a limit lifts out of a vendor's message."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from workboard.core.units import UNIT_SECONDS

HORIZON = timedelta(days=32)  # a later time is taken for a misreading

_CUE = r"(?ix) (?:resets?|again|retry|until|available|automatically|wait|reached\|)[\W_]*(?:(?:at|on|in|after|for)\W*)?"
_ISO = re.compile(_CUE + r"(\d{4}-\d\d-\d\d[T\ ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|\ ?UTC|[+-]\d\d:?\d\d)?")
_EPOCH = re.compile(_CUE + r"(\d{10})(?:\d{3})?\b")
_AMOUNT = r"(\d{1,7}(?:\.\d+)?)\ ?(ms|d(?:ays?)?|h(?:(?:ou)?rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)(?![a-z])"
_SPAN = re.compile(_CUE + rf"((?:{_AMOUNT}[\ ,]*(?:and\ )?)+)")
_RETRY_AFTER = re.compile(r"(?i)retry[-_ ]after\W+(\d{1,7})\b")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = re.compile(
    _CUE
    + rf"""(?: (?P<month>{"|".join(_MONTHS)})\w*\ (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?:\ \d{{4}},?)? (?:\ at)?\ )?
        (?P<hour>\d\d?) (?=:\d\d|\ ?[ap]m) (?::(?P<minute>\d\d))? (?::(?P<second>\d\d))? \ ?(?P<half>[ap]m)?
        (?:\ ?\(?(?P<zone>UTC|[a-z]+(?:/[\w+-]+)+))?"""
)
# A time of day has no seconds, and a message is read a little after it was written.
_JUST_PAST = timedelta(minutes=30)


def reset_time(words: str, at: datetime) -> datetime | None:
    """Read a time or a span out of a message written at `at`. A time with no zone is this machine's."""
    with suppress(ValueError, OverflowError):
        found = _read(words, at)
        return found.astimezone(UTC) if found and found - at <= HORIZON else None
    return None


def _read(words: str, at: datetime) -> datetime | None:
    if iso := _ISO.search(words):
        zone = (iso[2] or "").strip().upper().replace("UTC", "Z")
        return datetime.fromisoformat(iso[1] + zone).astimezone()
    if epoch := _EPOCH.search(words):
        return datetime.fromtimestamp(int(epoch[1]), UTC)
    if span := _SPAN.search(words):
        amounts = re.findall(_AMOUNT, span[1].lower())
        return at + timedelta(seconds=sum(float(n) * UNIT_SECONDS[u if u == "ms" else u[0]] for n, u in amounts))
    if clock := _CLOCK.search(words):
        return _next_on_clock(clock, at)
    if header := _RETRY_AFTER.search(words):
        return at + timedelta(seconds=int(header[1]))
    return None


def _next_on_clock(clock: re.Match[str], at: datetime) -> datetime:
    local = at.astimezone(_zone(clock["zone"]))
    hour = int(clock["hour"])
    if half := clock["half"]:
        hour = hour % 12 + (12 if half.lower() == "pm" else 0)
    found = local.replace(hour=hour, minute=int(clock["minute"] or 0), second=int(clock["second"] or 0), microsecond=0)
    if not clock["month"]:
        return found if found > local - _JUST_PAST else found + timedelta(days=1)
    found = found.replace(month=_MONTHS.index(clock["month"].lower()) + 1, day=int(clock["day"]))
    return found if found > local - HORIZON else found.replace(year=found.year + 1)


def _zone(name: str | None) -> tzinfo | None:
    with suppress(ZoneInfoNotFoundError, OSError):
        return ZoneInfo(name) if name else None
    return None
