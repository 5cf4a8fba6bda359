"""Finding a usage limit or API error at the end of an agent's turn: on its screen, from its hook, or in its log."""

import hashlib
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from workboard.adapters.terminal.classify import classify
from workboard.adapters.terminal.layout import find_layout, read_rows
from workboard.adapters.terminal.tmux import TmuxError
from workboard.core.dispatches import SeatState
from workboard.core.files import read_end
from workboard.core.json_objects import parse_object
from workboard.core.rests import Limit, LimitKind, ending_in_limit
from workboard.core.roster.vendor import Vendor
from workboard.core.text import one_line
from workboard.vendors.hooks import HookEvent, HookKind
from workboard.vendors.program import Program, find_program
from workboard.workflows.seats.terminal import Terminal

_LAST_LINES = 8
_LOG_TAIL = 64 * 1024  # bytes
_FRAME = " │┃║"
_AFTERMATH = re.compile(r"Pane is dead|\s+at \S|\W*$")  # tmux's notice, a stack's frames, and rules
# A run starts a new conversation, so a request that is refused for its content would be refused again.
_BAD_REQUEST = re.compile(r"\b(?:400|413|422)\b")


def at_terminal(terminal: Terminal) -> Limit | None:
    """Read what stopped a seat's agent, if a limit did. A hook's word comes before the screen's."""
    if terminal.pane is None:
        return None
    turn = terminal.reports().turn
    limit = _reported(turn, terminal.vendor) if turn else None
    if limit is None:
        with suppress(TmuxError):
            pane, capture = terminal.tmux.capture(terminal.pane.id)
            if pane.dead:  # tmux's notice has pushed the first row off the screen
                pane, capture = terminal.tmux.capture(pane.id, scrollback=1)
            limit = on_screen(capture, terminal.vendor, datetime.fromtimestamp(pane.activity or time.time(), UTC))
    return limit and replace(limit, occurrence=f"{terminal.pane.pid} {turn.at if turn else limit.occurrence}")


def on_screen(capture: str, vendor: Vendor, at: datetime) -> Limit | None:
    """Judge a capture. An agent that retries by itself has not been stopped, nor has one that quotes a limit."""
    rules, rows = vendor.screen, read_rows(capture)
    state, layout = classify(capture, rules).state, find_layout(rows, rules)
    lines = [row.text for row in rows if not _AFTERMATH.match(row.text)]
    if state is SeatState.PROMPT:
        return _leading([line.strip(_FRAME) for line in lines[-_LAST_LINES:]], vendor, at)
    if layout and state is not SeatState.EXITED:
        lines = [line for line in layout.transcript if not _AFTERMATH.match(line)]
        if state is SeatState.BUSY:
            return _leading([*layout.notices, *layout.footer], vendor, at)
    start = max(0, len(lines) - _LAST_LINES)
    found = ending_in_limit(lines[start:], vendor.meter, at)
    if found is None or _is_quoted(lines[: start + found[0] + 1], vendor):
        return None
    return replace(found[1], occurrence=hashlib.sha256("\n".join(lines).encode(errors="replace")).hexdigest()[:16])


def in_log(log: Path, vendor: Vendor, brief: str = "") -> Limit | None:
    """Judge the end of a run's log, which may be text or lines of JSON. What repeats the `brief` doesn't count."""
    tail = read_end(log, _LOG_TAIL).splitlines()
    last = [line for line in tail if not _AFTERMATH.match(line) and line not in brief][-_LAST_LINES:]
    events = [_event(line) for line in last]
    lines = [
        text
        for line, event in zip(last, events, strict=True)
        for text in ([row.text for row in read_rows(line)] if event is None else _error_lines(event))
    ]
    found = ending_in_limit(lines, vendor.meter, datetime.now(UTC))
    if found is None or (found[1].kind is LimitKind.ERROR and _BAD_REQUEST.search(found[1].words)):
        return None
    program = find_program(vendor.profile) or Program()
    exact = next(filter(None, (program.limit_resets_at(event) for event in reversed(events) if event)), None)
    return replace(found[1], resets_at=datetime.fromtimestamp(exact, UTC)) if exact else found[1]


def _reported(turn: HookEvent, vendor: Vendor) -> Limit | None:
    if turn.kind is not HookKind.TURN_END or not turn.text:
        return None
    found = ending_in_limit([one_line(turn.text)], vendor.meter, datetime.fromtimestamp(turn.at, UTC))
    return found[1] if found else Limit(LimitKind.ERROR, one_line(turn.text))


def _leading(rows: Sequence[str], vendor: Vendor, at: datetime) -> Limit | None:
    """Find a usage limit that heads a row of a dialog or a footer. A prompt for permission may quote anything."""
    found = (ending_in_limit([row], vendor.meter, at, lead=0) for row in rows)
    return next((limit for _, limit in filter(None, found) if limit.kind is LimitKind.USAGE), None)


def _is_quoted(lines: Sequence[str], vendor: Vendor) -> bool:
    """Whether the last of these rows is part of the model's reply, or is a prompt that somebody typed."""
    rules = vendor.screen
    head = next((line for line in reversed(lines) if rules.entry is None or rules.entry.match(line)), "")
    echo = rules.echo or rules.input
    return bool((rules.reply and rules.reply.match(head)) or (echo and echo.match(lines[-1])))


def _event(line: str) -> dict[str, Any] | None:
    with suppress(ValueError):
        return parse_object(line.encode())
    return None


def _error_lines(event: dict[str, Any]) -> Iterator[str]:
    """Yield the words of an event that reports an error. Any other holds the model's words or a tool's output."""
    error = event.get("error")
    if isinstance(error, dict):
        error = ": ".join(str(error[key]) for key in ("type", "code", "message") if error.get(key))
    elif event.get("is_error") is True or event.get("type") == "error":
        error = event.get("result") or event.get("message") or error
    if isinstance(error, str):
        yield from error.splitlines()
