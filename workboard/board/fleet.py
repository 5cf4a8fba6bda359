"""Typed calls for the ledger: phases, heartbeats, ticks, restarts and handovers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from workboard.board.connection import Answer, Board
from workboard.board.leases import Claimant, to_lease
from workboard.core.answers import plain
from workboard.core.decoding import convert
from workboard.core.fleet import LedgerEntry, Phase
from workboard.core.leases import Instance, Lease


class Heartbeat(NamedTuple):
    rows: tuple[int, ...] = ()
    renewed: tuple[Lease, ...] = ()


class LastTick(NamedTuple):
    before: Mapping[int, str]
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
    """A restart to record. `message` goes to the seat's inbox. `died` is false for a nudge, a reboot or a wait."""

    seat: str
    by: str | None
    units: tuple[JudgedUnit, ...]
    of_lead: bool
    reason: str
    message: str
    died: bool = True


def ledger(board: Board, repo: str | None = None, *, held: bool = False) -> list[LedgerEntry]:
    return [_to_entry(entry) for entry in board.read("ledger", None, {"repo": repo, "held": held})["entries"]]


def set_phase(board: Board, who: Claimant, phase: Phase) -> None:
    board.call("phase", who.seat, who.args | {"phase": phase})


def heartbeat(board: Board, who: Claimant) -> Heartbeat:
    answer = board.call("heartbeat", who.seat, who.args)
    return Heartbeat(tuple(answer["rows"]), tuple(map(to_lease, answer["renewed"])))


def swap_tick(board: Board, seat: str | None, seen: Mapping[int, str], overdue: Sequence[str]) -> LastTick:
    """Store what this tick saw, ping the `overdue` leads, and return what the seat's last tick saw."""
    return board.call_as(LastTick, "tick", seat, {"seen": seen, "overdue": overdue})


def record_restart(board: Board, restart: Restart, dead: str, successor: Instance | None) -> list[Lease]:
    """Record a restart and renew its leases. With a `successor`, they pass to it from the instance `dead`."""
    handover = successor and {"instance": successor.token, "process": successor.process, "dead": dead}
    answer = board.call("restart", restart.by, plain(restart) | {"successor": handover})
    return [to_lease(lease) for lease in answer["leases"]]


def hand_over(board: Board, seat: str | None, row: int, reason: str, fence: int | None) -> Lease:
    return to_lease(board.call("hand_over", seat, {"row": row, "reason": reason, "fence": fence})["lease"])


def _to_entry(data: Answer) -> LedgerEntry:
    return convert(
        {
            **data,
            "row": data["row_id"],
            "instance": data["instance"] and Instance(data["instance"], data["process"]),
            "silent_for": data["silent_for"] or 0,
            "in_phase_for": data["in_phase_for"] or 0,
            "answered_for": timedelta.max if data["answered_for"] is None else data["answered_for"],
        },
        LedgerEntry,
    )
