"""Typed calls for the ledger."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from workboard.board.connection import Answer, Board
from workboard.board.leases import Claimant, to_lease
from workboard.core.answers import plain
from workboard.core.fleet import LedgerEntry, Phase
from workboard.core.leases import Instance, Lease
from workboard.core.roster.model import Roster
from workboard.core.rows import State


class Heartbeat(NamedTuple):
    rows: tuple[int, ...] = ()
    renewed: tuple[Lease, ...] = ()


class LastTick(NamedTuple):
    seen: Mapping[int, str]
    pinged: tuple[str, ...]
    unread: int


@dataclass(frozen=True)
class JudgedUnit:
    """A row as a restart found it, and the phase that it goes on in. `restarts` counts its lead's too."""

    row: int
    fence: int | None
    restarts: int
    phase: Phase


@dataclass(frozen=True)
class Restart:
    """`message` goes to the seat's inbox."""

    seat: str
    by: str | None
    units: tuple[JudgedUnit, ...]
    of_lead: bool
    reason: str
    message: str


def ledger(board: Board, repo: str | None = None) -> list[LedgerEntry]:
    return [_to_entry(entry) for entry in board.read("ledger", None, {"repo": repo})["entries"]]


def set_phase(board: Board, who: Claimant, phase: Phase) -> None:
    board.call("phase", who.seat, who.args | {"phase": phase})


def heartbeat(board: Board, who: Claimant) -> Heartbeat:
    answer = board.call("heartbeat", who.seat, who.args)
    return Heartbeat(tuple(answer["rows"]), tuple(map(to_lease, answer["renewed"])))


def swap_tick(board: Board, seat: str | None, seen: Mapping[int, str], overdue: Sequence[str]) -> LastTick:
    answer = board.call("tick", seat, {"seen": seen, "overdue": overdue})
    before = {int(row): digest for row, digest in answer["before"].items()}
    return LastTick(before, tuple(answer["pinged"]), answer["unread"])


def record_restart(board: Board, restart: Restart, dead: str, successor: Instance | None) -> list[Lease]:
    """With a `successor`, the seat's leases pass to it from the instance `dead`."""
    handover = successor and {"instance": successor.token, "process": successor.process, "dead": dead}
    answer = board.call("restart", restart.by, plain(restart) | {"successor": handover})
    return [to_lease(lease) for lease in answer["leases"]]


def _to_entry(data: Answer) -> LedgerEntry:
    as_they_are = (
        "title", "repo", "unit", "seat", "held", "branch", "machine", "fence", "pr_url", "head_commit",
        "restarts", "lead_restarts", "cleared_to_restart",
    )  # fmt: skip
    return LedgerEntry(
        **{name: data[name] for name in as_they_are},
        row=data["row_id"],
        state=State(data["state"]),
        phase=Phase(data["phase"]),
        heartbeat_at=data["heartbeat_at"] and datetime.fromisoformat(data["heartbeat_at"]),
        worktree=data["worktree"] and Path(data["worktree"]),
        paths=tuple(data["paths"]),
        questions=tuple(data["questions"]),
        instance=data["instance"] and Instance(data["instance"], data["process"]),
        silent_for=timedelta(seconds=data["silent_for"] or 0),
        in_phase_for=timedelta(seconds=data["in_phase_for"] or 0),
        answered_for=timedelta.max if data["answered_for"] is None else timedelta(seconds=data["answered_for"]),
    )


# Typed calls for the board's copy of the roster.


class Synced(NamedTuple):
    changed: bool
    added: tuple[str, ...]
    removed: tuple[str, ...]


def sync_roster(board: Board, roster: Roster) -> Synced:
    answer = board.call("sync_roster", None, {**roster.synced(), "digest": roster.digest})
    return Synced(answer["changed"], tuple(answer["added"]), tuple(answer["removed"]))


def in_sync(board: Board, roster: Roster) -> bool:
    return bool(board.read("roster_digest", None, {})["digest"] == roster.digest)
