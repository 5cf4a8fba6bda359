"""Typed calls for what the operator sees at a glance."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from workboard.board.connection import Answer, Board
from workboard.core.plain import HIDDEN

MOST_NEEDS = 100  # of each kind


class NeedKind(StrEnum):
    """In the order shown: first what keeps a seat waiting."""

    PROMPT = "prompt"
    QUESTION = "question"
    ROOT = "root"
    HUMAN_REVIEW = "human_review"
    STALL = "stall"


@dataclass(frozen=True)
class Need:
    """Something that waits on the operator. A prompt has no `since`, and a `row` only if its seat holds one."""

    kind: NeedKind
    title: str
    row: int | None = None
    seat: str | None = None
    since: datetime | None = None

    @property
    def subject(self) -> str:
        return f"seat {self.seat}" if self.kind is NeedKind.PROMPT else f"row {self.row}"


@dataclass(frozen=True)
class LiveLease:
    """`title` is its first row's."""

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
        """A seat that is at work extends at about half-life, so a quarter left is a bad sign."""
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


class Glance(NamedTuple):
    now: datetime
    needs: tuple[Need, ...]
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


def glance(board: Board) -> Glance:
    answer = board.read("overview", None, {"most": MOST_NEEDS})
    leases = tuple(map(_to_lease, answer["leases"]))
    held = Counter(lease.repo for lease in leases for _ in lease.rows)
    return Glance(
        now=datetime.fromisoformat(answer["now"]),
        needs=tuple(map(_to_need, answer["needs"])),
        seats=tuple(SyncedSeat(*(seat[name] for name in SyncedSeat._fields)) for seat in answer["seats"]),
        leases=leases,
        queues=tuple(Queue(each["repo"], held[each["repo"]], **each["counts"]) for each in answer["counts"]),
    )


def trends(board: Board, days: int) -> Trends:
    answer = board.read("trends", None, {"days": days})
    return Trends(
        tuple(Day(date.fromisoformat(each["day"]), each["rows"]) for each in answer["done"]),
        tuple(GateCount(each["gate"], each["refused"], each["stopped"]) for each in answer["gates"]),
    )


def _to_need(data: Answer) -> Need:
    since = datetime.fromisoformat(data["since"])
    return Need(NeedKind(data["need"]), data["title"], data["row_id"], data["seat"], since)


def _to_lease(data: Answer) -> LiveLease:
    return LiveLease(
        **{name: data[name] for name in ("seat", "unit", "fence", "title", "repo", "extensions")},
        rows=tuple(data["rows"]),
        expires_at=datetime.fromisoformat(data["expires_at"]),
        term=timedelta(seconds=data["term"]),
    )
