"""Commands that wait for an event, or for a stalled row to come free."""

import re
from typing import Annotated

import typer

from workboard.cli import options, render
from workboard.cli.frame import session
from workboard.cli.output import Table, reply, warn
from workboard.core.errors import InvalidError
from workboard.core.units import parse_duration, to_minute
from workboard.workflows.watch import watch as watching
from workboard.workflows.watch.spec import Spec, parse_events, parse_target
from workboard.workflows.work.takeover import takeover as take_over

_TARGETS = "Row ids, OWNER/REPO#N, OWNER/REPO or inbox."
_IN_FLIGHT = "Watch the rows held or in review, and their pull requests."
_EVENTS = "With commas: done, merged, closed, blocked, stall, comment, verdict, review. Default: the first five."
_INTERVAL = "How often to poll. Default: 3s for the board, 60s for a forge."
_NOTIFY = "Run this on each event, with its JSON as input."


def watch(
    targets: Annotated[list[str] | None, typer.Argument(metavar="[TARGET]...", help=_TARGETS)] = None,
    in_flight: Annotated[bool, typer.Option("--in-flight", help=_IN_FLIGHT)] = False,
    events: Annotated[str | None, typer.Option(metavar="LIST", help=_EVENTS)] = None,
    workflow: Annotated[str | None, typer.Option(metavar="NAME", help="The workflow whose verdicts count.")] = None,
    stall: Annotated[str, typer.Option(metavar="DURATION", help="How long without progress is a stall.")] = "60m",
    interval: Annotated[str | None, typer.Option(metavar="DURATION", help=_INTERVAL)] = None,
    timeout: Annotated[str | None, typer.Option(metavar="DURATION", help="Exit 124 after this long.")] = None,
    auto_rearm: Annotated[bool, typer.Option("--auto-rearm", help="Send later events to the inbox.")] = False,
    notify_cmd: Annotated[str | None, typer.Option(metavar="CMD", help=_NOTIFY)] = None,
    listing: Annotated[bool, typer.Option("--list", help="Show the running watchers.")] = False,
    stop: Annotated[str | None, typer.Option(metavar="ID|all", help="Stop a watch, or all of the seat's.")] = None,
) -> None:
    """Wait for one event, print it on one line, and exit."""
    if bool(targets or in_flight) + listing + (stop is not None) > 1:
        raise InvalidError("usage", "give targets, --list or --stop, one of them")
    if listing:
        return _list()
    if stop is not None:
        return _stop(stop)
    spec = Spec(
        targets=tuple(map(parse_target, targets or ())),
        in_flight=in_flight,
        events=parse_events(events, workflow=workflow),
        workflow=workflow or None,
        stall=parse_duration(stall),
        interval=None if interval is None else parse_duration(interval),
        timeout=None if timeout is None else parse_duration(timeout),
        auto_rearm=auto_rearm,
        notify_cmd=notify_cmd,
    )
    return watching.watch(session(), spec, lambda event: reply(event.data, event.line), warn)


def _list() -> None:
    found = watching.running(session())
    rows = [
        (one.id, one.seat, "detached" if one.detached else "foreground", to_minute(one.armed_at), one.arguments)
        for one in found
    ]
    table = Table(("ID", "SEAT", "RUNS", "ARMED", "WATCHING"), rows, wide="WATCHING")
    reply({"watchers": found}, table if found else "no watchers")


def _stop(which: str) -> None:
    if not re.fullmatch("all|[0-9]{1,18}", which):
        raise InvalidError("usage", "--stop takes a watch's id, or all", "See: work-task watch --list")
    stopped = watching.stop(session(), None if which == "all" else int(which))
    reply({"stopped": stopped}, f"stopped {', '.join(map(str, stopped))}" if stopped else "no watches")


def takeover(
    row: options.RowId,
    window: Annotated[str, typer.Option(metavar="DURATION", help="How long the holder gets. 60m at least.")] = "60m",
    wait: Annotated[bool, typer.Option("--wait", help="Stay until the row is taken or shows progress.")] = False,
    unit: options.Unit = None,
) -> None:
    """Take a stalled row, once its holder has had notice and made no progress."""
    lease, notices = take_over(session(), row, window=parse_duration(window), unit=unit, wait=wait, warn=warn)
    reply({"lease": lease, "notices": notices}, *render.lease_lines(lease, notices))
