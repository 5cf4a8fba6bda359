"""Typed calls for leases."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from workboard.board.connection import Answer, Board
from workboard.core.leases import Instance, Lease


class Claimant(NamedTuple):
    """Who is asking, and about which lease: the one with this fence, else these rows, else this unit, else its only."""

    seat: str
    instance: Instance
    rows: Sequence[int] = ()
    fence: int | None = None
    unit: str | None = None

    @property
    def args(self) -> dict[str, object]:
        return {
            "instance": self.instance.token,
            "process": self.instance.process,
            "rows": self.rows,
            "fence": self.fence,
            "unit": self.unit,
        }


class Places(NamedTuple):
    """Where this machine keeps each repository's worktrees."""

    machine: str
    roots: Mapping[str, Path]


def take(
    board: Board,
    who: Claimant,
    term: timedelta,
    *,
    repo: str | None = None,
    places: Places | None = None,
    skip: Sequence[int] = (),
) -> tuple[Lease, bool]:
    """Claim `who.rows`, or with none the next free row not in `skip`. Also says whether the lease is new."""
    # The tag keeps branch names apart when two boards, or a board and its successor, share a clone.
    plan = places and {"machine": places.machine, "roots": places.roots, "tag": os.urandom(3).hex()}
    answer = board.call("take", who.seat, who.args | {"term": term, "repo": repo, "plan": plan, "skip": skip})
    return to_lease(answer["lease"]), answer["new"]


def mark_worktree_ready(board: Board, who: Claimant, base_commit: str | None) -> Lease:
    return to_lease(board.call("worktree_ready", who.seat, who.args | {"base_commit": base_commit})["lease"])


def abandon(board: Board, who: Claimant, reason: str) -> None:
    board.call("abandon", who.seat, who.args | {"reason": reason})


def extend(board: Board, who: Claimant, term: timedelta | None) -> Lease:
    return to_lease(board.call("extend", who.seat, who.args | {"term": term})["lease"])


def resume(board: Board, who: Claimant, dead: Instance | None) -> list[Lease]:
    answer = board.call("resume", who.seat, who.args | {"dead": dead and dead.token})
    return [to_lease(lease) for lease in answer["leases"]]


def own(board: Board, who: Claimant) -> Lease:
    """The claimant's live lease, or the error that a release would meet."""
    return to_lease(board.read("own_lease", who.seat, who.args)["lease"])


def of_seat(board: Board, who: Claimant) -> Lease:
    """The same, whichever instance of the seat holds it."""
    return to_lease(board.read("seat_lease", who.seat, who.args)["lease"])


def live(board: Board, seat: str | None = None) -> list[Lease]:
    return [to_lease(lease) for lease in board.read("leases", None, {"seat": seat})["leases"]]


def to_lease(data: Answer) -> Lease:
    plan = (Path(data["worktree"]), data["branch"]) if data["worktree"] else None
    worktree, branch = plan if plan and data["worktree_ready"] else (None, None)
    return Lease(
        seat=data["seat"],
        fence=data["fence"],
        rows=tuple(data["rows"]),
        expires_at=datetime.fromisoformat(data["expires_at"]),
        worktree=worktree,
        branch=branch,
        repo=data["repo"],
        unit=data["unit"] or None,
        machine=data["machine"],
        base_commit=data["base_commit"],
        instance=Instance(data["instance"], data["process"]),
        term=timedelta(seconds=data["term"]),
        left=timedelta(seconds=data["seconds_left"]),
        plan=plan,
    )
