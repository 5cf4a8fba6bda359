"""The fleet at a glance, for `top` and the page: the board as it is now, joined with the latest readings."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from workboard.board.dashboards import MOST_NEEDS, Glance, LiveLease, Need, NeedKind, Queue, SyncedSeat
from workboard.core.budget import Budget
from workboard.core.dispatches import SeatState
from workboard.core.roster.model import HUMAN
from workboard.core.units import format_duration
from workboard.workflows.dashboard.readings import FleetReadings
from workboard.workflows.limits.machines import Machine

_OLD = timedelta(minutes=1)


@dataclass(frozen=True)
class SeatLine:
    """`state` is its terminal's, and None for a person."""

    seat: str
    vendor: str
    model: str | None
    host: str | None
    state: SeatState | None
    reason: str | None
    leases: tuple[LiveLease, ...]


@dataclass(frozen=True)
class Overview:
    """`more_needs` says that some kind of need fills its list, and may have more. The readings date from `read_at`."""

    now: datetime
    needs: tuple[Need, ...]
    more_needs: bool
    seats: tuple[SeatLine, ...]
    queues: tuple[Queue, ...]
    budgets: tuple[Budget, ...]
    machines: tuple[Machine, ...]
    read_at: datetime | None
    problems: tuple[str, ...]


def combine(glance: Glance, readings: FleetReadings) -> Overview:
    seats = sorted((_seat_line(seat, glance, readings) for seat in glance.seats), key=_seat_order)
    needs = sorted(
        [*_prompts(seats), *_on_board(glance, readings)],
        key=lambda need: (list(NeedKind).index(need.kind), need.since or glance.now),
    )
    age = glance.now - (readings.at or glance.now)
    late = [f"terminals, budgets and memory were last read {format_duration(age)} ago"] if age > _OLD else []
    return Overview(
        now=glance.now,
        needs=tuple(needs),
        more_needs=MOST_NEEDS in Counter(need.kind for need in glance.needs).values(),
        seats=tuple(seats),
        queues=glance.queues,
        budgets=readings.budgets,
        machines=readings.machines,
        read_at=readings.at,
        problems=(*readings.problems, *late),
    )


def _seat_line(seat: SyncedSeat, glance: Glance, readings: FleetReadings) -> SeatLine:
    leases = tuple(lease for lease in glance.leases if lease.seat == seat.seat)
    if seat.vendor == HUMAN:
        return SeatLine(*seat, None, None, leases)
    if terminal := readings.terminals.get(seat.seat):
        return SeatLine(*seat, terminal.state, terminal.reason, leases)
    return SeatLine(*seat, SeatState.UNKNOWN, "its terminal has not been read", leases)


def _seat_order(line: SeatLine) -> tuple[bool, bool, str]:
    """Those at a prompt, then those at work, each by name with seat-2 before seat-10."""
    padded = re.sub(r"\d+", lambda number: number[0].zfill(9), line.seat)
    return line.state is not SeatState.PROMPT, not line.leases, padded


def _prompts(seats: list[SeatLine]) -> Iterator[Need]:
    for line in seats:
        if line.state is SeatState.PROMPT:
            row = line.leases[0].rows[0] if line.leases else None
            yield Need(NeedKind.PROMPT, line.reason or "it waits for an answer", row, line.seat)


def _on_board(glance: Glance, readings: FleetReadings) -> Iterator[Need]:
    for need in glance.needs:
        if need.kind is not NeedKind.STALL:
            yield need
        elif need.row and need.row in readings.stalls:
            yield replace(readings.stalls[need.row], seat=need.seat)
