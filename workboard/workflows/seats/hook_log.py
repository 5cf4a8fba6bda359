"""What each seat's terminal has reported: one small file of JSON lines a seat, on the seat's own machine."""

import json
import os
from collections import Counter
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from workboard.core import state
from workboard.core.files import locked, write_whole
from workboard.core.json_objects import parse_object
from workboard.vendors.hooks import HookEvent, HookKind

MAX_BYTES = 128 * 1024
KEPT_OF_EACH_KIND = 10

_TURN = (HookKind.RECEIPT, HookKind.TOOL, HookKind.TOOL_END, HookKind.PROMPT, HookKind.TURN_END, HookKind.CLEAR)


class Reports(NamedTuple):
    """A seat's events, oldest first. Empty means unknown: hooks may be missing, or not have fired yet."""

    events: tuple[HookEvent, ...] = ()

    def since(self, at: float) -> "Reports":
        return Reports(tuple(event for event in self.events if event.at >= at))

    def before(self, line: str) -> "Reports":
        """Leave out the line's receipt and all after it. A clear that follows a line is somebody's later one."""
        return Reports(tuple(takewhile(lambda event: not event.is_receipt_of(line), self.events)))

    def last(self, *kinds: HookKind) -> HookEvent | None:
        return next((event for event in reversed(self.events) if event.kind in kinds), None)

    @property
    def cleared(self) -> bool:
        return self.last(HookKind.CLEAR) is not None

    def received(self, line: str) -> bool:
        return any(event.is_receipt_of(line) for event in self.events)

    @property
    def turn(self) -> HookEvent | None:
        """The last sign of where the turn stands. It can lag for good: some interrupts and errors fire no hook."""
        return self.last(*_TURN)

    @property
    def background(self) -> int | None:
        """Tasks that the last finished turn left running. They survive a clear, so a clear doesn't reset this."""
        return next((event.background for event in reversed(self.events) if event.background is not None), None)

    @property
    def model(self) -> str | None:
        return next((event.model for event in reversed(self.events) if event.model), None)

    @property
    def effort(self) -> str | None:
        return next((event.effort for event in reversed(self.events) if event.effort), None)


def read(home: Path, seat: str, instance: str | None = None) -> Reports:
    """Read a seat's events. Pass the instance to leave out what earlier processes in the seat reported."""
    events = _events(state.hook_log(home, seat))
    return Reports(_clears_first([event for event in events if instance is None or event.instance == instance]))


def record(home: Path, seat: str, event: HookEvent) -> None:
    """Append an event, and thin out the file once it is large."""
    path = state.hook_log(home, seat)
    with locked(path.with_suffix(".lock"), wait=1):
        # The file holds the start of each prompt, so only its owner may read it.
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as file:
            file.write(_line(event).encode())
            size = file.tell()
        if size > MAX_BYTES:
            write_whole(path, "".join(map(_line, _newest(_events(path)))))


def flag_unread(home: Path, seat: str) -> None:
    """Have the seat's next hook tell it that it has a message."""
    write_whole(state.unread_flag(home, seat), "")


def take_unread_flag(home: Path, seat: str) -> bool:
    try:
        state.unread_flag(home, seat).unlink()
    except OSError:
        return False
    return True


def _line(event: HookEvent) -> str:
    # The newline comes first, so that a line torn by a full disk can't swallow the next.
    return "\n" + json.dumps({key: value for key, value in event._asdict().items() if value is not None})


def _events(path: Path) -> list[HookEvent]:
    try:
        lines = path.read_bytes().splitlines()
    except OSError:
        return []
    events = []
    for line in lines:
        try:
            data = parse_object(line)
            events.append(HookEvent(HookKind(data["kind"]), float(data["at"]), *map(data.get, HookEvent._fields[2:])))
        except (ValueError, TypeError, KeyError):
            continue  # torn, or from a newer version
    return events


def _clears_first(events: list[HookEvent]) -> tuple[HookEvent, ...]:
    """Put a conversation's clear before its first prompt. Copilot CLI runs the two hooks at once, so either may win."""
    ordered: list[HookEvent] = []
    seen: Counter[str | None] = Counter()
    for event in events:
        is_second = event.session and seen[event.session] == 1 and ordered[-1].session == event.session
        if is_second and (ordered[-1].kind, event.kind) == (HookKind.RECEIPT, HookKind.CLEAR):
            ordered.insert(-1, event)
        else:
            ordered.append(event)
        seen[event.session] += 1
    return tuple(ordered)


def _newest(events: list[HookEvent]) -> list[HookEvent]:
    """Thin out by kind, so that a long run of tool calls never pushes out a receipt or a clear."""
    kept = [event for kind in HookKind for event in [each for each in events if each.kind is kind][-KEPT_OF_EACH_KIND:]]
    return sorted(kept, key=lambda event: event.at)
