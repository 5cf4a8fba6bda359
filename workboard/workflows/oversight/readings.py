"""What the board can't say: terminals, meters, memory and commits. These are slow to read, and any may fail."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import TypeVar

from workboard.board.overview import Glance, Need
from workboard.core.budget import Budget
from workboard.core.errors import WorkboardError
from workboard.workflows.dispatch import machines, seats
from workboard.workflows.dispatch.machines import Machine
from workboard.workflows.dispatch.seats import SeatReport
from workboard.workflows.oversight.stalls import Stalls
from workboard.workflows.readings import budget
from workboard.workflows.work.session import Session

Value = TypeVar("Value")


@dataclass(frozen=True)
class Readings:
    """`at` is None before the first reading. `problems` say what could not be read, and why."""

    at: datetime | None = None
    terminals: Mapping[str, SeatReport] = field(default_factory=dict)
    budgets: tuple[Budget, ...] = ()
    machines: tuple[Machine, ...] = ()
    stalls: Mapping[int, Need] = field(default_factory=dict)
    problems: tuple[str, ...] = ()


def read(session: Session, glance: Glance, stalls: Stalls) -> Readings:
    problems: list[str] = []

    def attempt(what: str, reading: Callable[[], Value]) -> Value | None:
        try:
            return reading()
        except WorkboardError as error:
            problems.append(f"{what} not read: {error.message}")
            return None

    terminals = attempt("terminals", lambda: seats.status(session, ())) or ()
    # A read-only login can't share this machine's meters, but can still read what others have shared.
    shared = attempt("meters", lambda: _share_meters(session, problems))
    budgets = attempt("budgets", lambda: budget.read(session).vendors) if shared is None else shared
    memory = attempt("memory", lambda: machines.statuses(session)) or ()
    return Readings(
        at=glance.now,
        terminals={report.seat: report for report in terminals},
        budgets=budgets or (),
        machines=tuple(memory),
        stalls=stalls.confirm(session, glance),
        problems=tuple(problems),
    )


def _share_meters(session: Session, problems: list[str]) -> tuple[Budget, ...]:
    budgets, unread = machines.budgets(session)
    problems += (f"meters on {host or 'this machine'} not read: {why}" for host, why in unread.items())
    return budgets.vendors
