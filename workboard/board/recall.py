"""Typed calls for what survives a clear: memories, a seat's work, and campaigns."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from workboard.board.connection import Board
from workboard.core.rows import Row

CAMPAIGN_LIMIT = 200


class Memory(NamedTuple):
    id: int
    seat: str
    everyone: bool
    at: datetime
    text: str


class Memories(NamedTuple):
    """Some memories, the newest first, and how many there are in all."""

    memories: tuple[Memory, ...]
    total: int


@dataclass(frozen=True)
class PlannedRow(Row):
    """A row with what carries it on: the step written down for it, and the open questions that it waits for."""

    next_step: str | None
    questions: tuple[int, ...]
    reviews: int | None = None  # for a review row, the row that it is to read

    @property
    def under(self) -> int | None:
        """The row above it in a campaign's tree."""
        return self.parent or self.reviews


class ExpiredLease(NamedTuple):
    """A row whose lease ran out, and that nobody has taken since."""

    row: int
    unit: str | None
    worktree: str | None


class SeatWork(NamedTuple):
    """The first of a seat's `total` rows in flight, and the size of the board."""

    rows: tuple[PlannedRow, ...]
    total: int
    phases: Mapping[int, str]
    lapsed: tuple[ExpiredLease, ...]
    counts: Mapping[str, int]
    campaigns: int
    questions: int


@dataclass(frozen=True)
class CampaignRows:
    """The rows of campaigns. `counts` by state, `in_flight` and `blocked` include the rows that were left out.

    `whole` is false if unfinished ones were.
    `crowded` says, by row, which cap or reservation keeps a ready one from being taken.
    """

    rows: tuple[PlannedRow, ...]
    counts: Mapping[str, int]
    crowded: Mapping[int, str]
    in_flight: int
    blocked: int
    whole: bool


def remember(board: Board, seat: str, text: str, *, everyone: bool) -> Memory:
    return board.call_as(Memory, "remember", seat, {"text": text, "everyone": everyone}, key="memory")


def forget(board: Board, seat: str, memory: int) -> Memory:
    return board.call_as(Memory, "forget", seat, {"id": memory}, key="memory")


def memories(board: Board, seat: str | None, limit: int | None = None) -> Memories:
    return board.read_as(Memories, "memories", seat, {"limit": limit})


def seat_work(board: Board, seat: str | None, limit: int) -> SeatWork:
    return board.read_as(SeatWork, "prime", seat, {"limit": limit})


def campaign_rows(
    board: Board, seat: str | None, root: int | None, *, most: int | None, finished: int, unplanned: bool = False
) -> CampaignRows:
    args = {"id": root, "most": most, "finished": finished, "unplanned": unplanned}
    return board.read_as(CampaignRows, "campaign", seat, args)
