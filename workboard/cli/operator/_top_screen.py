"""`top` on a terminal: the tables fitted to the window, and drawn again each second."""

import os
import select
import signal
import termios
import time
import tty
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC

import rich.table
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from workboard.cli.operator import _top_tables as tables
from workboard.cli.output import Styled, Table
from workboard.core.errors import UnavailableError
from workboard.core.text import inert, one_line
from workboard.workflows.dashboard.overview import Overview
from workboard.workflows.dashboard.refresher import Refresher
from workboard.workflows.work.session import Session

_TICK = 1.0
_SEATS_WIDTH, _BARE_SEATS_WIDTH = 56, 38  # a column of seats, with and without their work
_GAP = 3
_CHROME = 3  # the lines of a part besides its rows: a heading, the headers and a blank


def show(session: Session) -> None:
    lookout = Refresher(session.settings)
    overview = lookout.overview(session)  # a board that is down from the start is an error like any other
    session.board.patience = 0  # and one that goes down later must not freeze the screen
    console = Console(highlight=False)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the terminal is put back
    with (
        suppress(KeyboardInterrupt),
        lookout.keeping_watch(),
        _keyboard() as wants_to_leave,
        Live(console=console, screen=True, auto_refresh=False) as live,
    ):
        outage: list[str] = []
        while True:
            live.update(frame(overview, console.width, console.height, outage), refresh=True)
            if wants_to_leave(_TICK):
                return
            try:
                overview, outage = lookout.overview(session), []
            except UnavailableError as error:
                outage = [f"this is out of date: {error.message}"]


def frame(overview: Overview, width: int, height: int, warnings: Sequence[str] = ()) -> RenderableType:
    """What needs the operator gets up to a third of the window, the totals a fifth, and the seats the rest."""
    clock = overview.now.astimezone(UTC).strftime("%H:%M:%SZ")
    head = [_text(Styled(f"workboard top · {clock} · q leaves", "dim"))]
    head += [_text(Styled(warning, "bold yellow")) for warning in (*warnings, *overview.problems)][:3]

    needs, seats = tables.needs(overview), tables.seats(overview)
    totals = [tables.queues(overview), tables.budgets(overview), tables.memory(overview)]
    bands = [totals] if width >= 120 else [totals[:1], totals[1:]]
    need_lines = min(len(needs.table.rows), max(2, height // 3 - _CHROME))
    total_lines = max(2, height // 5 // len(bands))
    taken = len(head) + need_lines + _CHROME - 1
    taken += sum(min(total_lines, max(len(part.table.rows) for part in band)) + _CHROME for band in bands)
    return Group(
        *head,
        _part(needs, need_lines),
        "",
        _seats(seats, max(2, height - taken - _CHROME), width),
        *(each for band in bands for each in ("", _side_by_side([_part(part, total_lines) for part in band]))),
    )


def _seats(part: tables.Part, lines: int, width: int) -> RenderableType:
    """Where they would not all fit, more seats are worth more than their titles."""
    columns = max(1, width // _SEATS_WIDTH)
    if len(part.table.rows) <= lines * columns:
        return _part(part, lines, columns)
    bare = Table(part.table.headers[:-1], [row[:-1] for row in part.table.rows])
    return _part(part._replace(table=bare), lines, max(1, width // _BARE_SEATS_WIDTH))


def _part(part: tables.Part, lines: int, most_columns: int = 1) -> RenderableType:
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
