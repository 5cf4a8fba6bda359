"""Commands that show the whole board: `top` and `report`."""

import os
import sys
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from workboard.board.dashboards import ReportSection
from workboard.cli import output
from workboard.cli.frame import session
from workboard.cli.output import Shown, Styled, Table, reply, wants_json
from workboard.core.answers import plain
from workboard.core.errors import InvalidError
from workboard.core.units import format_duration, to_minute
from workboard.workflows.dashboard.overview import snapshot
from workboard.workflows.dashboard.report import PeriodReport, as_csv
from workboard.workflows.dashboard.report import report as period_report
from workboard.workflows.seats.permissions import note_shown

_MOST_DAYS = 36_500
_HEADINGS = {
    ReportSection.OPERATOR: "Waiting on the operator",
    ReportSection.ROWS: "Rows by repository and state",
    ReportSection.THROUGHPUT: "Rows done each day since {day}",
    ReportSection.CYCLE_TIME: "Cycle time (first take to done) and lead time (added to done) since {day}",
    ReportSection.REVIEW_WAIT: "Wait for review since {day}",
    ReportSection.STALLS: "In flight, with no progress on the board for an hour",
    ReportSection.LEASES: "Live leases",
    ReportSection.EXTENSIONS: "Leases and extensions since {day}",
    ReportSection.FORCED_RELEASES: "Forced releases since {day}",
    ReportSection.GATES: "Refusals by gate since {day}",
    ReportSection.SENDS: "Sends by vendor since {day}",
    ReportSection.BUDGETS: "Quota, as last read",
}


def top(once: Annotated[bool, typer.Option("--once", help="Print one snapshot, as in a pipe.")] = False) -> None:
    """Watch what needs you, then the seats, leases, queues, budgets and memory. Press q to leave."""
    from workboard.cli import top as screen  # it loads Rich

    if once or wants_json() or not sys.stdout.isatty() or os.environ.get("TERM") == "dumb":
        overview = snapshot(session())
        note_shown(session(), overview.needs)
        reply(plain(overview), *screen.printed(overview))
    else:
        screen.show(session())
        output.exit_now()


def report(
    sections: Annotated[
        list[ReportSection] | None,
        typer.Argument(metavar="[SECTION]...", help=f"Any of {', '.join(ReportSection)}. Default: all."),
    ] = None,
    days: Annotated[
        int, typer.Option("--days", metavar="N", min=1, max=_MOST_DAYS, help="The period, in UTC days up to today.")
    ] = 14,
    csv: Annotated[
        Path | None, typer.Option("--csv", metavar="FILE", help="Write CSV to this file, or - for standard output.")
    ] = None,
) -> None:
    """Print the dashboards' figures, or write them as CSV."""
    to_stdout = csv == Path("-")
    if to_stdout and wants_json():
        raise InvalidError("usage", "--csv - and --json both want standard output", "Give --csv a file.")
    found = period_report(session(), sections or (), days)
    if csv is None:
        reply({"since": found.since, **{name.value: lines for name, lines in found.sections.items()}}, *_shown(found))
    elif to_stdout:
        sys.stdout.write(as_csv(found))
    else:
        csv.write_text(as_csv(found), encoding="utf-8-sig", newline="")  # without the mark, Excel misreads UTF-8
        reply({"since": found.since, "file": csv}, f"wrote {csv}")


def _shown(found: PeriodReport) -> Iterator[Shown]:
    for place, (section, lines) in enumerate(found.sections.items()):
        yield Styled(("\n" if place else "") + _HEADINGS[section].format(day=found.since.date()), "bold")
        if not lines:
            yield Styled("none", "dim")
            continue
        headers = [name.replace("_", " ").upper() for name in lines[0]]
        wide = headers[-1] if headers[-1] in ("TITLE", "REASON") else None
        yield Table(headers, [[_cell(value) for value in line.values()] for line in lines], wide)


def _cell(value: object) -> object:
    match value:
        case datetime():
            return to_minute(value)
        case timedelta():
            return format_duration(value)
        case list():
            return ", ".join(map(str, value))
        case float():
            return f"{value:g}"
    return value
