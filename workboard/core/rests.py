"""A usage limit or API error that cut an agent's turn short, recognised by its words, and the rest that follows it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from workboard.core.reset_times import reset_time
from workboard.core.roster.vendor import Meter
from workboard.core.text import one_line

MAX_WORDS = 300  # characters

_USAGE = r"""
    (?:usage|rate|quota|session|weekly|daily|monthly|\d*-?hour|spend\w*|credit)[ _-]?limits?
      \W+(?:\w+\W+){0,2}(?:reached|exceeded|hit)\b
  | (?:hit|reached|exceeded|exhausted)\W+(?:your|the)\W+(?:\w+\W+){0,3}quota\b
  | (?:hit|reached|exceeded)\W+(?:your\W+(?:\w+\W+){0,3}|the\W+(?:usage|rate)\W)limit\b
  | quota\W+(?:\w+\W+){0,2}(?:exceeded|exhausted|reached) | out\W+of\W+(?:\w+\W+)?(?:credits|quota|usage)
  | rate[ -]limited | rate_?limit_?error | insufficient[ _](?:quota|credits|balance) | resource_exhausted
  | too\ many\ requests | credit\ balance\ is\ too\ low | (?:error|status|http|code|rejected)\W{1,4}429\b
"""
_ERROR = r"""
    api[ _]?(?:connection|status|timeout)?[ _]?error\b | stream\ disconnected | exceeded\ retry\ limit
  | overloaded_error | (?:model|server|api)\ is\ (?:\w+\ )?overloaded
  | (?:error|status|http|code)\W{1,4}(?:50[0234]|529)\b
  | 5\d\d\W+(?:service\ unavailable|bad\ gateway|overloaded|internal\ server)
"""
# A program's own message gets to the point. Later in a line, the words are more likely somebody's prose.
_LEAD = r"(?ix) \W* (?:\d[\d:.TZ+-]+\W+){0,2} (?:[^\W\d][\w'’.]*\W+){0,%d}? (?:\d{3}\W+)? (?:%s)"
_NOT_ONE = re.compile(
    r"(?i)\bretrying\b|\bassert|\bexpected\b|\btests?[_/ ]|approaching"
    r"|^\W*(?:I\W+)?(?:add|fix|handl|implement)(?:e|es|s|ed|ing)?\b"
)
_GOES_ON = re.compile(r"(?i)reset|again|retry|wait|upgrade|limit|quota|http|request|continu|exit|^\s|^\W*$")
_WRAPPED = 70  # a row this long may go on in the next


class LimitKind(StrEnum):
    USAGE = "usage"
    ERROR = "error"


@dataclass(frozen=True)
class Limit:
    """What an agent ran into. While its screen goes on showing the same one, `occurrence` stays the same."""

    kind: LimitKind
    words: str
    resets_at: datetime | None = None
    occurrence: str = ""


def ending_in_limit(lines: Sequence[str], meter: Meter, at: datetime, *, lead: int = 4) -> tuple[int, Limit] | None:
    """Find a limit's message that ends these lines, written at the time `at`. Returns the line that it begins on.

    The common wordings count only after at most `lead` other words. A profile's own count anywhere.
    """
    found = None
    for place in reversed(range(len(lines))):
        if kind := _kind(lines[place], meter, lead):
            words = one_line(" ".join(lines[place:]))
            found = place, Limit(kind, words[:MAX_WORDS], reset_time(words, at))
            if kind is LimitKind.USAGE or found[1].resets_at:
                break
        elif not (_GOES_ON.search(lines[place]) or (place and len(lines[place - 1]) >= _WRAPPED)):
            break
    return found


def _kind(line: str, meter: Meter, lead: int) -> LimitKind | None:
    line = line[:1_000]
    for kind, own in ((LimitKind.USAGE, meter.limit_patterns), (LimitKind.ERROR, meter.error_patterns)):
        if any(pattern.search(line) for pattern in own):
            return kind
    if _NOT_ONE.search(line) or not re.match(_LEAD % (lead, f"{_USAGE}|{_ERROR}"), line):
        return None
    return LimitKind.USAGE if re.search(f"(?ix){_USAGE}", line) else LimitKind.ERROR
