"""Reading a seat for the waits, on its own machine: its terminal, and whether the processes of its leases live."""

import hashlib
import re
import time
from dataclasses import dataclass, replace

from workboard.adapters.host.processes import is_dead
from workboard.adapters.terminal.layout import read_rows
from workboard.core.dispatches import SeatState
from workboard.core.errors import UnavailableError
from workboard.core.rests import Limit
from workboard.core.text import masked_command, one_line
from workboard.vendors.hooks import HookKind
from workboard.vendors.program import find_program
from workboard.workflows.machines.calls import Operation
from workboard.workflows.seats import detect
from workboard.workflows.seats.permission_requests import PermissionRequest
from workboard.workflows.seats.terminal import Terminal
from workboard.workflows.work.session import Session

MAX_PROMPT = 400  # characters

_HOOK_STARTS = 2  # seconds
_CHOICE_ROWS = 10
_FRAMED_ROWS = 20
_UNFRAMED_ROWS = 5
_FRAME = " │┃║╭╮╰╯─━╌┄"
_TOP_OF_DIALOG = re.compile(r" *[╭─━][─━]{8,}")
_FIRST_CHOICE = re.compile(r"(?:[❯›>●▸→] +)?1\. \S")


@dataclass(frozen=True)
class WatchOrder:
    """`processes` are those of the seat's live leases."""

    seat: str
    processes: tuple[str, ...] = ()
    was_sent: bool = False  # a row, which it has not taken


@dataclass(frozen=True)
class SeatReading:
    """A seat's terminal, which has been in this `state` for `age` seconds. `spell` changes with each turn of its agent.

    A `background` seat is busy only with what a finished turn left running. `ended` are among the order's processes.
    """

    state: SeatState
    reason: str
    age: float = 0
    spell: str = ""
    background: bool = False
    ended: tuple[str, ...] = ()
    limit: Limit | None = None  # what stopped it, if it has work


def _read_seat(session: Session, order: WatchOrder) -> SeatReading:
    ended = tuple(filter(is_dead, order.processes))  # first, so that no end is seen without the limit that caused it
    try:
        terminal = Terminal(session, order.seat)
        reading = _read_terminal(terminal, holds_rows=bool(order.processes))
        if order.processes or order.was_sent:
            reading = replace(reading, limit=detect.at_terminal(terminal))
    except UnavailableError as error:
        if error.code != "cannot_run":
            raise
        reading = SeatReading(SeatState.ABSENT, error.message)  # with no tmux there are no terminals
    return replace(reading, ended=ended)


def _read_terminal(terminal: Terminal, *, holds_rows: bool) -> SeatReading:
    # A steady look costs several captures, and only a holder is ever acted on for seeming idle.
    look = terminal.steady_look() if holds_rows else terminal.look()
    if terminal.pane is None:
        return SeatReading(look.state, look.reason)
    request = _request(terminal) if look.state is SeatState.PROMPT else None
    turn = terminal.reports().turn
    if request:
        reading = SeatReading(look.state, request.command, spell=f"request {request.id}")  # as `prompt_wait` reads it
        began: float | None = request.at
    elif look.state is SeatState.PROMPT:
        asked = turn if turn and turn.kind is HookKind.PROMPT else None
        words = (asked and asked.command) or masked_command(dialog_text(_capture(terminal)), MAX_PROMPT)
        reading = SeatReading(
            look.state, one_line(words) or look.reason, spell=str(asked.at) if asked else _digest(words)
        )
        if terminal.look().state is not SeatState.PROMPT:  # answered meanwhile, so those words are no dialog's
            return _read_terminal(terminal, holds_rows=holds_rows)
        began = asked.at if asked else terminal.pane.activity
    elif look.state is SeatState.IDLE and holds_rows:
        ended = turn if turn and turn.kind is HookKind.TURN_END else None
        # Without hooks, only a changed screen shows that it has worked between two looks.
        reading = SeatReading(look.state, look.reason, spell=str(ended.at) if ended else _digest(_capture(terminal)))
        began = ended.at if ended else terminal.pane.activity
    else:
        background = look.state is SeatState.BUSY and not look.working and look.background
        return SeatReading(look.state, look.reason, background=background)
    return replace(reading, age=max(0.0, time.time() - began) if began else 0)


def _request(terminal: Terminal) -> PermissionRequest | None:
    """Find the request that a prompt is about. A dialog that has just opened may be ahead of its hook."""
    program = find_program(terminal.vendor.profile)
    if not (program and program.permission_event and terminal.pane):
        return None
    deadline = min(terminal.pane.activity or 0, time.time()) + _HOOK_STARTS
    while True:
        turn, requests = terminal.reports().turn, terminal.requests()
        if requests or time.time() > deadline or not turn or turn.kind is HookKind.PROMPT:
            return next(iter(requests), None)
        time.sleep(0.1)


def _capture(terminal: Terminal) -> str:
    return terminal.tmux.capture(terminal.pane.id)[1] if terminal.pane else ""


def _digest(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:16]


def dialog_text(capture: str) -> str:
    """Give what a dialog says above its choices, which is where every vendor puts the command that it asks about."""
    rows = [row.text for row in read_rows(capture) if row.text.strip()]
    choices = [place for place, row in enumerate(rows) if _FIRST_CHOICE.match(row.strip(_FRAME))]
    if choices and len(rows) - choices[-1] <= _CHOICE_ROWS:
        rows = rows[: choices[-1]]
    rows = rows[-_FRAMED_ROWS:]
    tops = [place for place, row in enumerate(rows) if _TOP_OF_DIALOG.match(row)]
    said = [words for row in rows[tops[-1] if tops else 0 :] if (words := row.strip(_FRAME))]
    return " ".join(said if tops else said[-_UNFRAMED_ROWS:])


READ_SEAT = Operation("read-seat", WatchOrder, SeatReading, _read_seat, needs_board=False)
