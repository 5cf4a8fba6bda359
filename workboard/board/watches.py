"""Typed calls for watches."""

import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from workboard.board.connection import Answer, Board
from workboard.board.inbox import Message, to_message
from workboard.board.listener import Listener
from workboard.core.answers import HIDDEN
from workboard.core.decoding import convert
from workboard.core.rows import State


class Ticket(NamedTuple):
    """One watcher's right to run a watch. Each step is refused once the watch has passed to another."""

    id: int
    seat: str | None
    token: str


class Armed(NamedTuple):
    """A watch as its last watcher left it. It was made at `created_at`, just after the event `created_after`."""

    ticket: Ticket
    created_at: datetime
    created_after: int
    cursors: Mapping[str, Any]
    saves: int
    undelivered: Mapping[str, Any] | None
    unread: int


@dataclass(frozen=True)
class RowEvent:
    seq: int
    at: datetime
    kind: str
    seat: str | None
    text: str


@dataclass(frozen=True)
class Work:
    """Where a row's commits would appear."""

    repo: str
    branches: tuple[str, ...]
    machine: str | None
    worktree: Path | None
    base_commit: str | None


@dataclass(frozen=True)
class WatchedRow:
    """A row as a watcher sees it. `moved` numbers its last change of state; `news` is the next event asked about."""

    id: int
    title: str
    state: State
    why: str | None
    holder: str | None
    repo: str | None
    pr_url: str | None
    moved: int | None
    in_flight: bool
    progress_at: datetime
    work: Work | None
    news: RowEvent | None


class WatchReading(NamedTuple):
    """One look at the board. `message` is the newest that the seat has not read."""

    now: datetime
    last_event: int
    rows: tuple[WatchedRow, ...]
    message: Message | None


@dataclass(frozen=True)
class WatcherRecord:
    id: int
    seat: str | None
    arguments: str
    detached: bool
    armed_at: datetime
    process: str | None = field(metadata=HIDDEN)


def new_token() -> str:
    return str(uuid.uuid4())


def arm(
    listener: Listener, seat: str | None, key: str, arguments: str, rows: Collection[int], process: str | None
) -> Armed:
    args = {"key": key, "arguments": arguments, "rows": list(rows), "token": new_token(), "process": process}
    return _to_armed(listener.step("arm", seat, args))


def succeed(listener: Listener, former: Ticket, token: str, process: str | None) -> Armed:
    return _to_armed(_step(listener, "succeed", former, successor=token, process=process))


def look(
    listener: Listener,
    ticket: Ticket,
    after: Mapping[int, int],
    kinds: Collection[str],
    *,
    in_flight: bool,
    inbox: bool,
) -> WatchReading:
    """Read the rows in `after`, each from the last event that was dealt with."""
    answer = _step(listener, "look", ticket, after=after, kinds=list(kinds), in_flight=in_flight, inbox=inbox)
    rows = tuple(map(_to_row, answer["rows"]))
    message = answer["message"] and to_message(answer["message"])
    return WatchReading(datetime.fromisoformat(answer["now"]), answer["last_event"], rows, message)


def save(
    listener: Listener,
    ticket: Ticket,
    saves: int,
    cursors: Mapping[str, object],
    *,
    undelivered: object = None,
    message: str | None = None,
    row: int | None = None,
) -> None:
    """Store the cursors. `saves` counts up, so that a repeat leaves no second `message` in the inbox."""
    _step(listener, "save", ticket, saves=saves, marks=cursors, undelivered=undelivered, message=message, row=row)


def leave(listener: Listener, ticket: Ticket, delivered: object) -> None:
    _step(listener, "leave", ticket, delivered=delivered)


def stop(listener: Listener, seat: str | None, watch: int | None) -> list[int]:
    return list(listener.step("stop", seat, {"id": watch})["stopped"])


def watchers(board: Board) -> list[WatcherRecord]:
    return board.read_as(list[WatcherRecord], "watchers", None, {}, key="watchers")


def row(board: Board, wanted: int) -> WatchedRow:
    return _to_row(board.read("watched_row", None, {"id": wanted})["row"])


def _step(listener: Listener, name: str, ticket: Ticket, **args: object) -> Answer:
    return listener.step(name, ticket.seat, {"id": ticket.id, "token": ticket.token, **args})


def _to_armed(answer: Answer) -> Armed:
    watch = answer["watch"]
    return convert(watch | {"ticket": watch, "cursors": watch["marks"], "unread": answer["unread"]}, Armed)


def _to_row(data: Answer) -> WatchedRow:
    return convert({**data, "work": data if data["repo"] and data["branches"] else None}, WatchedRow)
