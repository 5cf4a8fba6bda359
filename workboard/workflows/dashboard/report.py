"""The dashboards' figures for a period, and the same as CSV."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from workboard.board import dashboards
from workboard.board.dashboards import ReportSection
from workboard.core.text import inert, one_line
from workboard.core.units import to_second
from workboard.workflows.work.session import Session

Line = Mapping[str, object]

# Where a spreadsheet would see a formula begin. Where its list separator is a semicolon, a cell begins after one too.
_FORMULA = re.compile(r'(^|;)(?=[ "]*[-=+@－＝＋＠])')


class PeriodReport(NamedTuple):
    since: datetime
    sections: Mapping[ReportSection, Sequence[Line]]


def report(session: Session, sections: Sequence[ReportSection], days: int) -> PeriodReport:
    """Read the figures of the last `days`. With no `sections`, read all of them."""
    since = dashboards.start_of_period(session.board, days)
    return PeriodReport(
        since, {section: dashboards.lines(session.board, section, since) for section in sections or ReportSection}
    )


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
            return " ".join(map(str, value))
    return value
