"""An account of a period: what merged, came back and was used, and the dashboards' figures; and the same as CSV."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from workboard.board import report as board_report
from workboard.board.report import ReportSection
from workboard.core.errors import InvalidError
from workboard.core.text import inert, one_line
from workboard.core.units import to_second
from workboard.workflows.usage.remote import collect_from
from workboard.workflows.work.session import Session

Line = Mapping[str, object]

DEFAULT_DAYS = 14
MOST_DAYS = 36_500
MORNING = (
    ReportSection.MERGED,
    ReportSection.RETURNED,
    ReportSection.USAGE,
    ReportSection.SCORECARD,
    ReportSection.CYCLE_TIME,
    ReportSection.OPERATOR,
)

_WITH_USAGE = {ReportSection.MERGED, ReportSection.USAGE, ReportSection.SCORECARD}

# Where a spreadsheet would see a formula begin. Where its list separator is a semicolon, a cell begins after one too.
_FORMULA = re.compile(r'(^|;)(?=[ "]*[-=+@－＝＋＠])')


class PeriodReport(NamedTuple):
    since: datetime
    sections: Mapping[ReportSection, Sequence[Line]]


def report(session: Session, sections: Sequence[ReportSection], period: int | timedelta | datetime) -> PeriodReport:
    """Read the figures of a number of UTC days up to today, of a duration up to now, or since a time.

    With no `sections`, read all of them.
    """
    since, sections = _start(board_report.now(session.board), period), sections or list(ReportSection)
    if _WITH_USAGE.intersection(sections):
        with suppress(InvalidError):  # a reader may have no roster
            collect_from(session, [name for name, seat in session.roster.seats.items() if not seat.is_human])
    return PeriodReport(since, {section: board_report.lines(session.board, section, since) for section in sections})


def _start(now: datetime, period: int | timedelta | datetime) -> datetime:
    if isinstance(period, int):
        return now.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=period - 1)
    span = period if isinstance(period, timedelta) else now - period
    if not timedelta(0) <= span <= timedelta(days=MOST_DAYS):
        why = "in the future" if span < timedelta(0) else f"more than {MOST_DAYS:,} days ago"
        raise InvalidError("bad_time", f"the period would start {why}", "Write it like 12h or 2d.")
    return now - span


def as_csv(found: PeriodReport) -> str:
    """Write one table, whose first column names the section. A line leaves other sections' columns empty."""
    lines = [{"section": section.value, **line} for section, lines in found.sections.items() for line in lines]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(["section", *(name for line in lines for name in line)])))
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in line.items()} for line in lines)
    return text.getvalue()


def _cell(value: object) -> object:
    match value:
        case str():
            return _FORMULA.sub(r"\1'", inert(one_line(value)))
        case datetime():
            return to_second(value)
        case timedelta():
            return round(value.total_seconds())
        case list():
            return _cell(" ".join(map(str, value)))
        case dict():
            return _cell(" ".join(f"{key}={count}" for key, count in value.items()))
    return value
