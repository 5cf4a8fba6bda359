"""Typed calls for the dashboards: the board's summary, its columns and a row's surroundings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from workboard.board.connection import Board
from workboard.board.rows import Filter
from workboard.core.answers import HIDDEN
from workboard.core.decoding import convert
from workboard.core.rows import Row, State

MOST_LISTED = 200  # children
_GRAPH_STEPS = 2
_GRAPH_WIDTH = 12


@dataclass(frozen=True)
class LiveLease:
    """A live lease. `title` is its first row's."""

    seat: str
    unit: str | None
    fence: int
    rows: tuple[int, ...]
    title: str
    repo: str | None
    expires_at: datetime
    extensions: int
    term: timedelta = field(metadata=HIDDEN)

    def overdue(self, now: datetime) -> bool:
        """Whether under a quarter of the term is left. A seat that is at work extends at about half."""
        return self.expires_at - now < self.term / 4


class Queue(NamedTuple):
    """One repository's rows by state. The `held` ones are counted under their states too."""

    repo: str | None
    held: int
    inbox: int = 0
    ready: int = 0
    in_review: int = 0
    blocked: int = 0
    done: int = 0
    cancelled: int = 0


class SyncedSeat(NamedTuple):
    seat: str
    vendor: str
    model: str | None
    host: str | None


class BoardSummary(NamedTuple):
    """What `top` and the page lead with, as far as the board knows it."""

    now: datetime
    seats: tuple[SyncedSeat, ...]
    leases: tuple[LiveLease, ...]
    queues: tuple[Queue, ...]


class Day(NamedTuple):
    day: date
    done: int


class GateCount(NamedTuple):
    gate: str
    refused: int
    stopped: int

    @property
    def total(self) -> int:
        return self.refused + self.stopped


class Trends(NamedTuple):
    days: tuple[Day, ...]
    gates: tuple[GateCount, ...]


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
    """A page of a lane's rows. The lane of those in review also says since when each has been."""

    lane: Lane
    rows: tuple[Row, ...]
    total: int
    in_review_since: tuple[datetime, ...]


class Surroundings(NamedTuple):
    """A row, and the `rows` near it. In each of `edges` the second row waits for the first."""

    now: datetime
    rows: tuple[Row, ...]
    edges: tuple[tuple[int, int], ...]
    parent: Row | None
    children: tuple[Row, ...]
    in_review_since: datetime | None


def summary(board: Board) -> BoardSummary:
    answer = board.read("overview", None, {})
    held = Counter(lease["repo"] for lease in answer["leases"] for _ in lease["rows"])
    queues = [{"repo": each["repo"], "held": held[each["repo"]], **each["counts"]} for each in answer["counts"]]
    return convert({**answer, "queues": queues}, BoardSummary)


def trends(board: Board, days: int) -> Trends:
    answer = board.read("trends", None, {"days": days})
    return convert({**answer, "days": [(each["day"], each["rows"]) for each in answer["done"]]}, Trends)


def columns(board: Board, lanes: Sequence[Lane], wanted: Filter, *, skip: int = 0) -> list[Column]:
    """List each lane's rows, up to the filter's limit. With nothing to match, finished rows come newest first."""
    filters = {"words": wanted.words, "repo": wanted.repo, "kind": wanted.kind, "labels": wanted.labels}
    paging = {"states": list(State), "columns": lanes, "most": wanted.limit, "skip": skip}
    answer = board.read("columns", None, filters | paging)
    return [convert({**each, "lane": each["name"]}, Column) for each in answer["columns"]]


def surroundings(board: Board, row: int) -> Surroundings:
    limits = {"most": MOST_LISTED, "steps": _GRAPH_STEPS, "width": _GRAPH_WIDTH}
    return board.read_as(Surroundings, "surroundings", None, {"id": row, **limits})
