"""Typed calls for unattended runners."""

from collections.abc import Collection
from typing import NamedTuple

from workboard.board.connection import Board

RUNNER_INSTANCE = "runner:"


class Wanted(NamedTuple):
    """`loose` admits rows without a repository."""

    repos: Collection[str]
    loose: bool
    labels: Collection[str]
    can: Collection[str]


class Hold(NamedTuple):
    """One row of a lease. `ending` is None while it is held. `failures` are runners' attempts before this one."""

    row: int
    ending: str | None
    left_in: str | None
    ended_by: str | None
    reason: str | None
    failures: int


def runnable(board: Board, seat: str, wanted: Wanted, skip: Collection[int]) -> dict[int, str | None]:
    """The first free rows, most urgent first, each with its repository."""
    answer = board.read("runnable", seat, wanted._asdict() | {"skip": skip})
    return {row["id"]: row["repo"] for row in answer["rows"]}


def holds(board: Board, fence: int, *, excuse: str) -> list[Hold]:
    """A release with the reason `excuse` is no failure."""
    answer = board.read("run_holds", None, {"fence": fence, "runners": RUNNER_INSTANCE, "excuse": excuse})
    return [Hold(*(hold[name] for name in Hold._fields)) for hold in answer["holds"]]
