"""Commands that give an account of past work: `workboard report` and `work-task log`."""

import sys
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from workboard.board.report import ReportSection
from workboard.cli import options
from workboard.cli.frame import session
from workboard.cli.output import Shown, Styled, Table, reply, wants_json
from workboard.core.answers import plain
from workboard.core.errors import InvalidError
from workboard.core.units import format_duration, parse_when, to_minute
from workboard.core.usage import AttemptLog, EntryKind
from workboard.workflows.dashboard.report import DEFAULT_DAYS, MORNING, MOST_DAYS, PeriodReport, as_csv
from workboard.workflows.dashboard.report import report as period_report
from workboard.workflows.usage.log import DEFAULT_ENTRIES, FIRST_FEW, MAX_ENTRIES, read_log

_HEADINGS = {
    ReportSection.MERGED: "Merged since {since}",
    ReportSection.RETURNED: "Sent back since {since}",
    ReportSection.USAGE: "Used by the attempts since {since}",
    ReportSection.SCORECARD: "Changes by vendor and model since {since}",
    ReportSection.OPERATOR: "Waiting on the operator",
    ReportSection.ROWS: "Rows by repository and state",
    ReportSection.THROUGHPUT: "Rows of work done each day since {since}",
    ReportSection.CYCLE_TIME: "Cycle time (first take to done) and lead time (added to done) since {since}",
    ReportSection.REVIEW_WAIT: "Wait for review since {since}",
    ReportSection.STALLS: "In flight, with no progress on the board for an hour",
    ReportSection.LEASES: "Live leases",
    ReportSection.EXTENSIONS: "Leases and extensions since {since}",
    ReportSection.FORCED_RELEASES: "Forced releases since {since}",
    ReportSection.GATES: "Refusals by gate since {day}",
    ReportSection.SENDS: "Sends by vendor since {day}",
    ReportSection.BUDGETS: "Quota, as last read",
}
_STYLES = {EntryKind.PROMPT: "cyan", EntryKind.SAID: "none", EntryKind.RAN: "bold", EntryKind.OUTPUT: "dim"}
_SINCE = "The period: a duration such as 12h, or an ISO date or time. Prints the morning's account."


def report(
    sections: Annotated[
        list[ReportSection] | None,
        typer.Argument(metavar="[SECTION]...", help=f"Any of {', '.join(ReportSection)}. Default: all."),
    ] = None,
    since: Annotated[str | None, typer.Option("--since", metavar="WHEN", help=_SINCE)] = None,
    days: Annotated[
        int | None,
        typer.Option(
            "--days",
            metavar="N",
            min=1,
            max=MOST_DAYS,
            help=f"The period, in UTC days up to today. Default: {DEFAULT_DAYS}.",
        ),
    ] = None,
    csv: Annotated[
        Path | None, typer.Option("--csv", metavar="FILE", help="Write CSV to this file, or - for standard output.")
    ] = None,
) -> None:
    """Print what merged, what came back, what it used and more, or write it as CSV."""
    to_stdout = csv == Path("-")
    if to_stdout and wants_json():
        raise InvalidError("usage", "--csv - and --json both want standard output", "Give --csv a file.")
    if since is not None and days:
        raise InvalidError("usage", "--since and --days both give the period", "Give one of them.")
    is_morning = since is not None and not (csv or wants_json())
    period = (days or DEFAULT_DAYS) if since is None else parse_when(since)
    found = period_report(session(), sections or (MORNING if is_morning else ()), period)
    if csv is None:
        reply({"since": found.since, **{name.value: lines for name, lines in found.sections.items()}}, *_shown(found))
    elif to_stdout:
        sys.stdout.write(as_csv(found))
    else:
        csv.write_text(as_csv(found), encoding="utf-8-sig", newline="")  # without the mark, Excel misreads UTF-8
        reply({"since": found.since, "file": csv}, f"wrote {csv}")


def log(
    row: options.RowId,
    limit: Annotated[
        int, typer.Option("--limit", metavar="N", min=1, max=MAX_ENTRIES, help="The most entries of each attempt.")
    ] = DEFAULT_ENTRIES,
) -> None:
    """Show what the agents said and ran on a row, attempt by attempt, with secrets masked."""
    found = read_log(session(), row, limit)
    shown = [part for number, attempt in enumerate(found.attempts, 1) for part in _attempt(number, attempt)]
    reply(plain(found), *shown or [f"nobody has taken row {row}"])


def _shown(found: PeriodReport) -> Iterator[Shown]:
    since = to_minute(found.since).removesuffix(" 00:00Z")
    for place, (section, lines) in enumerate(found.sections.items()):
        yield Styled(("\n" if place else "") + _HEADINGS[section].format(since=since, day=found.since.date()), "bold")
        if not lines:
            yield Styled("none", "dim")
            continue
        headers = [name.replace("_", " ").upper() for name in lines[0]]
        wide = headers[-1] if headers[-1] in ("TITLE", "REASON") else None
        yield Table(headers, [[_cell(name, value) for name, value in line.items()] for line in lines], wide)


def _cell(name: str, value: object) -> object:
    match value:
        case datetime():
            return to_minute(value)
        case timedelta():
            return format_duration(value)
        case list():
            return ", ".join(map(str, value))
        case dict():
            return ", ".join(f"{key} {count}" for key, count in value.items()) or None
        case float():
            return f"${value:,.2f}" if name.startswith("cost") else f"{value:g}"
        case int() if "tokens" in name:
            return f"{value:,}"
    return value


def _attempt(number: int, attempt: AttemptLog) -> Iterator[Shown]:
    ending = (attempt.outcome or "still held") + (f" to {attempt.left_in}" if attempt.left_in else "")
    heading = f"Attempt {number}: {attempt.seat}, {to_minute(attempt.started_at)}, {ending}"
    yield Styled(("\n" if number > 1 else "") + heading, "bold")
    if used := str(attempt.usage):
        yield f"{', '.join(attempt.models) or 'used'}: {used}"
    if attempt.problem:
        yield Styled(attempt.problem, "dim")
    for place, entry in enumerate(attempt.entries, 1):
        margin = f"{f'{entry.at:%H:%M:%S}' if entry.at else '':8} {entry.kind:6} {'| ' if entry.subagent else ''}"
        # Indented, so that no text can pass for an entry of its own.
        yield Styled(margin + entry.text.replace("\n", "\n" + " " * len(margin)), _STYLES[entry.kind])
        if attempt.omitted and place == min(FIRST_FEW, len(attempt.entries)):
            yield Styled(f"… {attempt.omitted:,} entries left out; --limit N shows more", "dim")
