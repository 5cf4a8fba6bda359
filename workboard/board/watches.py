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
    marks: Mapping[str, Any]
    saves: int
    undelivered: Mapping[str, Any] | None
    unread: int


class RowEvent(NamedTuple):
    seq: int
    at: datetime
    kind: str
    seat: str | None
    text: str


class Work(NamedTuple):
    """Where a row's commits would appear."""

    repo: str
    branches: tuple[str, ...]
    machine: str | None
    worktree: Path | None
    base_commit: str | None


class WatchedRow(NamedTuple):
    """`moved` numbers its last change of state, and `news` is the next event that the watcher asked about."""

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
    """`message` is the newest that the seat has not read."""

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
    line: Listener, seat: str | None, key: str, arguments: str, rows: Collection[int], process: str | None
) -> Armed:
    args = {"key": key, "arguments": arguments, "rows": list(rows), "token": new_token(), "process": process}
    return _to_armed(line.step("arm", seat, args))


def succeed(line: Listener, former: Ticket, token: str, process: str | None) -> Armed:
    return _to_armed(_step(line, "succeed", former, successor=token, process=process))


def look(
    line: Listener, ticket: Ticket, after: Mapping[int, int], kinds: Collection[str], *, in_flight: bool, inbox: bool
) -> WatchReading:
    """`after` has the rows to look at, each with the last event that was dealt with."""
    answer = _step(line, "look", ticket, after=after, kinds=list(kinds), in_flight=in_flight, inbox=inbox)
    rows = tuple(map(_to_row, answer["rows"]))
    message = answer["message"] and to_message(answer["message"])
    return WatchReading(datetime.fromisoformat(answer["now"]), answer["last_event"], rows, message)


def save(
    line: Listener,
    ticket: Ticket,
    saves: int,
    marks: Mapping[str, object],
    *,
    undelivered: object = None,
    message: str | None = None,
    row: int | None = None,
) -> None:
    """`saves` counts up, so that a repeat leaves no second `message` in the inbox."""
    _step(line, "save", ticket, saves=saves, marks=marks, undelivered=undelivered, message=message, row=row)


def leave(line: Listener, ticket: Ticket, delivered: object) -> None:
    _step(line, "leave", ticket, delivered=delivered)


def stop(line: Listener, seat: str | None, watch: int | None) -> list[int]:
    return list(line.step("stop", seat, {"id": watch})["stopped"])


def watchers(board: Board) -> list[WatcherRecord]:
    return [
        WatcherRecord(
            **{name: data[name] for name in ("id", "seat", "arguments", "detached", "process")},
            armed_at=datetime.fromisoformat(data["armed_at"]),
        )
        for data in board.read("watchers", None, {})["watchers"]
    ]


def row(board: Board, wanted: int) -> WatchedRow:
    return _to_row(board.read("watched_row", None, {"id": wanted})["row"])


def _step(line: Listener, name: str, ticket: Ticket, **args: object) -> Answer:
    return line.step(name, ticket.seat, {"id": ticket.id, "token": ticket.token, **args})


def _to_armed(answer: Answer) -> Armed:
    data = answer["watch"]
    return Armed(
        **{name: data[name] for name in ("created_after", "marks", "saves", "undelivered")},
        ticket=Ticket(data["id"], data["seat"], data["token"]),
        created_at=datetime.fromisoformat(data["created_at"]),
        unread=answer["unread"],
    )


def _to_row(data: Answer) -> WatchedRow:
    work = news = None
    if data["repo"] and data["branches"]:
        worktree = data["worktree"] and Path(data["worktree"])
        work = Work(data["repo"], tuple(data["branches"]), data["machine"], worktree, data["base_commit"])
    if event := data["news"]:
        news = RowEvent(event["seq"], datetime.fromisoformat(event["at"]), event["kind"], event["seat"], event["text"])
    return WatchedRow(
        **{name: data[name] for name in ("id", "title", "why", "holder", "repo", "pr_url", "moved", "in_flight")},
        state=State(data["state"]),
        progress_at=datetime.fromisoformat(data["progress_at"]),
        work=work,
        news=news,
    )
