"""The typed call for taking a row over."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from workboard.board.connection import Board
from workboard.board.leases import Claimant


class Waiting(NamedTuple):
    holder: str
    due_at: datetime
    left: timedelta


class StoodDown(NamedTuple):
    why: str


class Won(NamedTuple):
    """The lease that was broken; none if it had ended by itself."""

    holder: str | None
    fence: int | None


def step(
    board: Board,
    who: Claimant,
    *,
    window: timedelta,
    term: timedelta,
    commits: Collection[str],
    last_run_at: datetime | None,
) -> Waiting | StoodDown | Won:
    """Give notice on the claimant's row, or act on the notice that it gave before."""
    seen = {"commits": sorted(commits), "last_run_at": last_run_at}
    answer = board.call("takeover", who.seat, who.args | seen | {"window": window, "term": term})
    if answer["step"] == "waiting":
        left = timedelta(seconds=answer["seconds_left"])
        return Waiting(answer["holder"], datetime.fromisoformat(answer["due_at"]), left)
    return StoodDown(answer["why"]) if answer["step"] == "stood_down" else Won(answer["holder"], answer["fence"])
