"""What `top` shows: tables for a pipe, and the live screen that fits them to the window.

Bad news comes first in each table, since it may be cut.
"""

import os
import select
import signal
import termios
import time
import tty
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import NamedTuple

import rich.table
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from workboard.board.dashboards import LiveLease
from workboard.cli.output import Shown, Styled, Table
from workboard.core.budget import Account, BudgetState
from workboard.core.errors import UnavailableError
from workboard.core.pressure import Level
from workboard.core.text import inert, one_line
from workboard.core.units import format_duration
from workboard.core.waits import Need, Reason
from workboard.workflows.dashboard.overview import Overview, Refresher
from workboard.workflows.seats.permissions import note_shown
from workboard.workflows.work.session import Session

_STYLES = {
    **dict.fromkeys(("busy", "ok", "normal"), "green"),
    **dict.fromkeys(("typed", "unknown", "stale", "resting", "loaded"), "yellow"),
    **dict.fromkeys(("prompt", "exited", "low", "critical"), "bold red"),
    "idle": "cyan",
    "absent": "dim",
}
_NEED_STYLES: dict[str, str] = {Reason.PROMPT: "bold red", Reason.STALL: "yellow"}

_TICK = 1.0
_SEATS_WIDTH, _BARE_SEATS_WIDTH = 56, 38  # a column of seats, with and without their work
_GAP = 3
_CHROME = 3  # the lines of a part besides its rows: a heading, the headers and a blank


class Part(NamedTuple):
    heading: Styled
    table: Table


def printed(overview: Overview) -> Iterator[Shown]:
    for place, part in enumerate(each(overview) for each in (needs, seats, queues, budgets, memory)):
        yield from ("", part.heading) if place else (part.heading,)
        if part.table.rows:
            yield part.table
    yield from (Styled(f"warning: {problem}", "yellow") for problem in overview.problems)


def needs(overview: Overview) -> Part:
    lines = [
        (
            Styled(need.kind.replace("_", " "), _NEED_STYLES.get(need.kind, "magenta")),
            need.row,
            need.seat,
            _age(need.since, overview.now),
            need.holds_up or None,
            _what(need),
        )
        for need in overview.needs
    ]
    if lines:
        heading = Styled(f"Needs you: {len(lines)}{' or more' if overview.more_needs else ''}", "bold red")
    else:
        heading = Styled(overview.all_clear, "bold green" if overview.read_at and not overview.unread else "bold dim")
    return Part(heading, Table(("NEED", "ROW", "SEAT", "FOR", "HOLDS", "WHAT"), lines, wide="WHAT"))


def _what(need: Need) -> str:
    return " · ".join(filter(None, (need.title, need.detail, need.next)))


def seats(overview: Overview) -> Part:
    lines: list[tuple[object, ...]] = []
    for seat in overview.seats:
        state = _state(seat.state) if seat.state else None
        for lease in seat.leases:
            name = f"{seat.seat}/{lease.unit}" if lease.unit else seat.seat
            lines.append((name, state, ",".join(map(str, lease.rows)), _countdown(lease, overview.now), lease.title))
        if seat.state and not seat.leases:
            lines.append((seat.seat, state, None, None, Styled(seat.reason or "", "dim")))
    counts = Counter(seat.state for seat in overview.seats if seat.state)
    summary = ", ".join(f"{count} {state}" for state, count in counts.most_common()) or "none in the roster"
    return Part(Styled(f"Seats: {summary}", "bold"), Table(("SEAT", "STATE", "ROW", "LEASE", "WORK"), lines, "WORK"))


def queues(overview: Overview) -> Part:
    busiest = sorted(overview.queues, key=lambda q: (q.held + q.in_review, q.ready), reverse=True)
    lines = [(q.repo, q.inbox, q.ready, q.held, q.in_review, q.blocked, q.done) for q in busiest]
    ready, in_review = sum(q.ready for q in busiest), sum(q.in_review for q in busiest)
    inbox = sum(q.inbox for q in busiest)
    untriaged = f", {inbox:,} in inbox" if inbox else ""
    heading = Styled(f"Queues: {ready:,} ready, {in_review:,} in review{untriaged}", "bold")
    return Part(heading, Table(("REPO", "INBOX", "READY", "HELD", "REVIEW", "BLOCKED", "DONE"), lines))


def budgets(overview: Overview) -> Part:
    lines = [
        (
            Account(each.vendor, each.account),
            _state(each.state),
            _percent(each.left_percent),
            _age(each.data_at, overview.now),
        )
        for each in sorted(overview.budgets, key=lambda each: each.state is BudgetState.OK)
    ]
    return Part(
        Styled("Budgets" if lines else "Budgets: none read", "bold"), Table(("VENDOR", "STATE", "LEFT", "AGE"), lines)
    )


def memory(overview: Overview) -> Part:
    lines = [
        (
            machine.host or "here",
            _state(machine.pressure.level),
            _percent(machine.pressure.available_percent),
            sum(job.frozen_at is not None for job in machine.jobs),
        )
        for machine in sorted(overview.machines, key=lambda machine: machine.pressure.level is Level.NORMAL)
    ]
    return Part(
        Styled("Memory" if lines else "Memory: not read", "bold"), Table(("HOST", "STATE", "FREE", "FROZEN"), lines)
    )


def _state(word: str) -> Styled:
    return Styled(word, _STYLES.get(word, ""))


def _percent(value: float | None) -> str | None:
    return None if value is None else f"{value:.0f}%"


def _age(since: datetime | None, now: datetime) -> str | None:
    return format_duration(now - since) if since else None


def _countdown(lease: LiveLease, now: datetime) -> Styled:
    minutes, seconds = divmod(max(0, int((lease.expires_at - now).total_seconds())), 60)
    return Styled(f"{minutes // 60}:{minutes % 60:02}:{seconds:02}", "red" if lease.overdue(now) else "")


def show(session: Session) -> None:
    refresher = Refresher(session.settings)
    overview = refresher.overview(session)  # a board that is down from the start is an error like any other
    session.board.retry_for = 0  # and one that goes down later must not freeze the screen
    session.polling = True
    console = Console(highlight=False)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the terminal is put back
    with (
        suppress(KeyboardInterrupt),
        refresher.running(),
        _keyboard() as wants_to_leave,
        Live(console=console, screen=True, auto_refresh=False) as live,
    ):
        outage: list[str] = []
        while True:
            live.update(frame(overview, console.width, console.height, outage), refresh=True)
            note_shown(session, overview.needs[: _room_for_needs(console.height)], unattended=True)
            if wants_to_leave(_TICK):
                return
            try:
                overview, outage = refresher.overview(session), []
            except UnavailableError as error:
                outage = [f"this is out of date: {error.message}"]


def frame(overview: Overview, width: int, height: int, warnings: Sequence[str] = ()) -> RenderableType:
    """What needs the operator gets up to a third of the window, the totals a fifth, and the seats the rest."""
    clock = overview.now.astimezone(UTC).strftime("%H:%M:%SZ")
    head = [_text(Styled(f"workboard top · {clock} · q leaves", "dim"))]
    head += [_text(Styled(warning, "bold yellow")) for warning in (*warnings, *overview.problems)][:3]

    need_part, seat_part = needs(overview), seats(overview)
    totals = [queues(overview), budgets(overview), memory(overview)]
    bands = [totals] if width >= 120 else [totals[:1], totals[1:]]
    need_lines = min(len(need_part.table.rows), _room_for_needs(height))
    total_lines = max(2, height // 5 // len(bands))
    taken = len(head) + need_lines + _CHROME - 1
    taken += sum(min(total_lines, max(len(part.table.rows) for part in band)) + _CHROME for band in bands)
    return Group(
        *head,
        _part(need_part, need_lines),
        "",
        _seats(seat_part, max(2, height - taken - _CHROME), width),
        *(each for band in bands for each in ("", _side_by_side([_part(part, total_lines) for part in band]))),
    )


def _room_for_needs(height: int) -> int:
    return max(2, height // 3 - _CHROME)


def _seats(part: Part, lines: int, width: int) -> RenderableType:
    """Where they would not all fit, more seats are worth more than their titles."""
    columns = max(1, width // _SEATS_WIDTH)
    if len(part.table.rows) <= lines * columns:
        return _part(part, lines, columns)
    bare = Table(part.table.headers[:-1], [row[:-1] for row in part.table.rows])
    return _part(part._replace(table=bare), lines, max(1, width // _BARE_SEATS_WIDTH))


def _part(part: Part, lines: int, most_columns: int = 1) -> RenderableType:
    rows = part.table.rows
    if not rows:
        return _text(part.heading)
    columns = min(most_columns, -(-len(rows) // lines))
    lines = min(lines, -(-len(rows) // columns))
    heading = _text(part.heading)
    if (hidden := len(rows) - columns * lines) > 0:
        heading.append(f"  ({hidden} not shown)", "not bold dim")
    slices = [part.table._replace(rows=rows[n * lines : (n + 1) * lines]) for n in range(columns)]
    return Group(heading, _side_by_side([_table(each) for each in slices], even=bool(part.table.wide)))


def _side_by_side(parts: Sequence[RenderableType], *, even: bool = False) -> RenderableType:
    if len(parts) == 1:
        return parts[0]
    grid = rich.table.Table.grid(padding=(0, _GAP), expand=even)
    for _ in parts:
        grid.add_column(ratio=1 if even else None)
    grid.add_row(*parts)
    return grid


def _table(table: Table) -> RenderableType:
    drawn = rich.table.Table(box=None, pad_edge=False, header_style="dim", expand=table.wide is not None)
    for header in table.headers:
        wide = header == table.wide
        drawn.add_column(header, ratio=1 if wide else None, max_width=None if wide else 24, no_wrap=True)
    for row in table.rows:
        drawn.add_row(*map(_text, row))
    return drawn


def _text(value: object) -> Text:
    text, style = value if isinstance(value, Styled) else ("-", "dim") if value is None else (str(value), "")
    return Text(inert(one_line(text)), style=style, no_wrap=True, overflow="ellipsis")


@contextmanager
def _keyboard() -> Iterator[Callable[[float], bool]]:
    """A function that waits some seconds for a key, and says whether it was q or the terminal has gone."""

    def without_keys(seconds: float) -> bool:
        time.sleep(seconds)
        return False

    def with_keys(seconds: float) -> bool:
        if not select.select([0], [], [], seconds)[0]:
            return False
        typed = os.read(0, 64)
        return not typed or b"q" in typed.lower()

    if not os.isatty(0):
        yield without_keys
        return
    before = termios.tcgetattr(0)
    try:
        tty.setcbreak(0)
        yield with_keys
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, before)
