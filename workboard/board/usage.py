"""Typed calls for usage: recording it, a row's attempts, and how each vendor's changes have fared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from workboard.board.connection import Board, as_jsonb
from workboard.core.decoding import convert
from workboard.core.usage import AttemptLog, Usage


@dataclass(frozen=True)
class RecentLease:
    """A lease that was granted `age` seconds ago."""

    fence: int
    granted_at: datetime
    instance: str
    age: float
    ended_ago: float | None


class LeaseUsage(NamedTuple):
    """All that one conversation has used under a lease, by model; "" is a model that is not known."""

    fence: int
    granted_at: datetime
    models: Mapping[str, Usage]


@dataclass(frozen=True)
class Score:
    """A line of the view `scorecard`."""

    vendor: str
    model: str | None
    merged: int
    reviewed: int
    approved_first: int
    returns: int
    returns_by_cause: dict[str, int]
    median_time: timedelta | None
    tokens_per_change: int | None
    cost_per_change: float | None


@dataclass(frozen=True)
class MergedChange:
    merged_at: datetime
    rows: list[int]
    repo: str | None
    vendor: str
    model: str | None
    returns: int
    cycle_time: timedelta | None  # None if nobody took it
    tokens: int | None
    cost_usd: float | None
    title: str


def recent_leases(board: Board, seat: str, seconds: float) -> list[RecentLease]:
    return board.read_as(list[RecentLease], "recent_leases", None, {"seat": seat, "seconds": seconds}, key="leases")


def record(board: Board, seat: str, conversation: str, leases: Sequence[LeaseUsage]) -> None:
    given = {"seat": seat, "conversation": conversation, "leases": leases}
    board.query("select workboard.record_usage(%s)", (as_jsonb(given),))


def attempts(board: Board, row: int) -> list[tuple[AttemptLog, list[str]]]:
    """List the attempts at a row, as yet without their entries, each with the names of its conversations."""
    found = board.read("attempts", None, {"id": row})["attempts"]
    return [(convert(each, AttemptLog), each["conversations"]) for each in found]


def scorecard(board: Board, since: datetime) -> tuple[Score, ...]:
    return board.read_as(tuple[Score, ...], "scorecard", None, {"since": since}, key="lines")


def merged(board: Board, since: datetime) -> tuple[MergedChange, ...]:
    return board.read_as(tuple[MergedChange, ...], "merged", None, {"since": since}, key="lines")
