"""Collecting from seats on any machine. It is apart from `collect`, which the hook loads."""

from collections.abc import Iterable
from dataclasses import dataclass

from workboard.workflows.machines.calls import Operation, run_on_seats
from workboard.workflows.usage.collect import collect
from workboard.workflows.work.session import Session

_SECONDS = 20


@dataclass(frozen=True)
class CollectOrder:
    seat: str


def collect_from(session: Session, seats: Iterable[str]) -> None:
    """Collect from each seat on its own machine. One that can't be reached keeps its usage until it can."""
    run_on_seats(session, COLLECT, [CollectOrder(seat) for seat in seats])


COLLECT = Operation("usage", CollectOrder, bool, lambda session, order: collect(session, order.seat, seconds=_SECONDS))
