"""Typed calls for what survives a clear: memories, a seat's standing, and campaigns."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from workboard.board.connection import Answer, Board
from workboard.board.rows import to_row
from workboard.core.rows import Row


class Memory(NamedTuple):
    id: int
    seat: str
    everyone: bool
    at: datetime
    text: str


class Memories(NamedTuple):
    """The newest first, and how many there are in all."""

    memories: tuple[Memory, ...]
    total: int


@dataclass(frozen=True)
class Thread(Row):
    """A row with what carries it on: the step written down for it, and the open questions that it waits for."""

    next_step: str | None
    questions: tuple[int, ...]


class Lapse(NamedTuple):
    """A row whose lease ran out, and that nobody has taken since."""

    row: int
    unit: str | None
    worktree: str | None


class SeatWork(NamedTuple):
    """The first of a seat's `total` rows in flight, and the size of the board."""

    rows: tuple[Thread, ...]
    total: int
    phases: Mapping[int, str]
    lapsed: tuple[Lapse, ...]
    counts: Mapping[str, int]
    campaigns: int
    questions: int


class Members(NamedTuple):
    """`counts` are by state, and include the finished rows that were left out.

    `crowded` says, by row, which cap or reservation keeps a ready one from being taken.
    """

    rows: tuple[Thread, ...]
    counts: Mapping[str, int]
    crowded: Mapping[int, str]


def remember(board: Board, seat: str, text: str, *, everyone: bool) -> Memory:
    return _to_memory(board.call("remember", seat, {"text": text, "everyone": everyone})["memory"])


def forget(board: Board, seat: str, memory: int) -> Memory:
    return _to_memory(board.call("forget", seat, {"id": memory})["memory"])


def memories(board: Board, seat: str | None, limit: int | None = None) -> Memories:
    answer = board.read("memories", seat, {"limit": limit})
    return Memories(tuple(map(_to_memory, answer["memories"])), answer["total"])


def standing(board: Board, seat: str | None, limit: int) -> SeatWork:
    answer = board.read("prime", seat, {"limit": limit})
    return SeatWork(
        **{name: answer[name] for name in ("total", "counts", "campaigns", "questions")},
        rows=tuple(map(_to_thread, answer["rows"])),
        phases={int(row): phase for row, phase in answer["phases"].items()},
        lapsed=tuple(Lapse(each["row"], each["unit"], each["worktree"]) for each in answer["lapsed"]),
    )


def members(board: Board, seat: str | None, root: int | None, *, finished: int) -> Members:
    answer = board.read("campaign", seat, {"id": root, "finished": finished})
    crowded = {int(row): why for row, why in answer["crowded"].items()}
    return Members(tuple(map(_to_thread, answer["rows"])), answer["counts"], crowded)


def _to_thread(data: Answer) -> Thread:
    return Thread(**vars(to_row(data)), next_step=data["next_step"], questions=tuple(data["questions"]))


def _to_memory(data: Answer) -> Memory:
    return Memory(data["id"], data["seat"], data["everyone"], datetime.fromisoformat(data["at"]), data["text"])
