"""Typed calls for browsing: the columns of the board, and what lies around one row."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from workboard.board.connection import Board
from workboard.board.rows import Filter, to_row
from workboard.core.rows import Row, State

MOST_LISTED = 200  # events, and children
_GRAPH_STEPS = 2
_GRAPH_WIDTH = 12


class Lane(StrEnum):
    """A state; or `HELD`, the ready rows that have a live lease, which `READY` then leaves out."""

    INBOX = "inbox"
    READY = "ready"
    HELD = "held"
    IN_REVIEW = "in_review"
    BLOCKED = "blocked"
    DONE = "done"
    CANCELLED = "cancelled"


class Column(NamedTuple):
    lane: Lane
    rows: tuple[Row, ...]
    total: int


class Event(NamedTuple):
    at: datetime
    kind: str
    seat: str | None
    data: Mapping[str, object]


class Surroundings(NamedTuple):
    """`rows` are the row and those near it. In each of `edges` the second row waits for the first."""

    now: datetime
    rows: tuple[Row, ...]
    edges: tuple[tuple[int, int], ...]
    parent: Row | None
    children: tuple[Row, ...]
    events: tuple[Event, ...]


def columns(board: Board, lanes: Sequence[Lane], wanted: Filter, *, skip: int = 0) -> list[Column]:
    """The filter's limit is for each column. Unless there is something to match, finished rows come newest first."""
    filters = {"words": wanted.words, "repo": wanted.repo, "kind": wanted.kind, "labels": wanted.labels}
    paging = {"states": list(State), "columns": lanes, "most": wanted.limit, "skip": skip}
    answer = board.read("columns", None, filters | paging)
    return [Column(Lane(each["name"]), tuple(map(to_row, each["rows"])), each["total"]) for each in answer["columns"]]


def surroundings(board: Board, row: int) -> Surroundings:
    limits = {"most": MOST_LISTED, "steps": _GRAPH_STEPS, "width": _GRAPH_WIDTH}
    answer = board.read("surroundings", None, {"id": row, **limits})
    return Surroundings(
        now=datetime.fromisoformat(answer["now"]),
        rows=tuple(map(to_row, answer["rows"])),
        edges=tuple((first, second) for first, second in answer["edges"]),
        parent=answer["parent"] and to_row(answer["parent"]),
        children=tuple(map(to_row, answer["children"])),
        events=tuple(
            Event(datetime.fromisoformat(each["at"]), each["kind"], each["seat"], each["data"])
            for each in answer["events"]
        ),
    )
