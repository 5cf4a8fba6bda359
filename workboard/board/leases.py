"""Typed calls for leases: their life, their takeover, and the jobs and worktrees that belong to them."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from workboard.board.connection import Answer, Board
from workboard.core.decoding import convert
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


class WorktreeRoots(NamedTuple):
    """Where this machine keeps each repository's worktrees."""

    machine: str
    by_repo: Mapping[str, Path]


class Granted(NamedTuple):
    """The lease of a take. `skipped` are the repositories that it passed over, since the machine has no clone."""

    lease: Lease
    new: bool
    skipped: Sequence[str]


def take(
    board: Board,
    who: Claimant,
    term: timedelta,
    *,
    repo: str | None = None,
    roots: WorktreeRoots | None = None,
    skip: Sequence[int] = (),
) -> Granted:
    """Claim `who.rows`, or with none the next free row not in `skip`."""
    # The tag keeps branch names apart when two boards, or a board and its successor, share a clone.
    plan = roots and {"machine": roots.machine, "roots": roots.by_repo, "tag": os.urandom(3).hex()}
    answer = board.call("take", who.seat, who.args | {"term": term, "repo": repo, "plan": plan, "skip": skip})
    return Granted(to_lease(answer["lease"]), answer["new"], answer.get("skipped", ()))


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
    """Read the claimant's live lease, or raise the error that a release would meet."""
    return to_lease(board.read("own_lease", who.seat, who.args)["lease"])


def of_seat(board: Board, who: Claimant) -> Lease:
    """Read the seat's live lease, whichever of its processes holds it."""
    return to_lease(board.read("seat_lease", who.seat, who.args)["lease"])


def live(board: Board, seat: str | None = None) -> list[Lease]:
    return [to_lease(lease) for lease in board.read("leases", None, {"seat": seat})["leases"]]


class UnfinishedHold(NamedTuple):
    row: int
    fence: int


def unfinished_hold(board: Board, who: Claimant) -> UnfinishedHold | None:
    """Find a row that the claimant holds, and that waits for nothing but the claimant."""
    hold = board.read("unfinished_hold", who.seat, who.args)["hold"]
    return convert(hold, UnfinishedHold) if hold else None


def to_lease(data: Answer) -> Lease:
    plan = (data["worktree"], data["branch"]) if data["worktree"] else None
    worktree, branch = plan if plan and data["worktree_ready"] else (None, None)
    return convert(
        data
        | {"plan": plan, "worktree": worktree, "branch": branch, "unit": data["unit"] or None}
        | {"instance": (data["instance"], data["process"]), "left": data["seconds_left"]},
        Lease,
    )


class Waiting(NamedTuple):
    holder: str
    due_at: datetime
    left: timedelta


class StoodDown(NamedTuple):
    why: str


class Won(NamedTuple):
    """A takeover succeeded. This names the lease that it broke, if that had not ended by itself."""

    holder: str | None
    fence: int | None


def takeover_step(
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
        return convert(answer | {"left": answer["seconds_left"]}, Waiting)
    return convert(answer, StoodDown) if answer["step"] == "stood_down" else convert(answer, Won)


def log_job_event(board: Board, kind: str, seat: str | None, data: Mapping[str, object]) -> None:
    board.call("job_event", None, {"kind": kind, "seat": seat, "data": data})


def lease_was_lost(
    board: Board, seat: str, fence: int | None, unit: str | None, launched_at: float, frozen_at: float
) -> bool:
    args = {"seat": seat, "fence": fence, "unit": unit, "launched_at": launched_at, "frozen_at": frozen_at}
    return bool(board.read("job_lease", None, args)["lost"])


@dataclass(frozen=True)
class Leftover:
    """A worktree as the board knows it. `unfinished` names a row of it that is still open, and its state."""

    path: Path
    repo: str
    branch: str
    rows: tuple[int, ...]
    fences: tuple[int, ...]
    unfinished: str | None
    holder: str | None
    made: bool
    merged_heads: tuple[str, ...]
    reviewed_heads: tuple[str, ...]


def leftovers(board: Board, machine: str, *, repo: str | None = None, path: Path | None = None) -> list[Leftover]:
    args = {"machine": machine, "repo": repo, "worktree": path}
    return board.read_as(list[Leftover], "worktrees", None, args, key="worktrees")


def record_cleaned(board: Board, seat: str | None, leftover: Leftover) -> None:
    board.call("cleaned", seat, {"fences": leftover.fences, "rows": leftover.rows, "worktree": leftover.path})
