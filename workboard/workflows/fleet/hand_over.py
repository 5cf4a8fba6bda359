"""Passing a row on from a seat that can't go on with it, with its files and at no cost in attempts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from workboard.adapters.git.clone import Clone
from workboard.adapters.git.worktree import Worktree
from workboard.board import fleet
from workboard.board.dispatches import DispatchLog, RecentWorktree
from workboard.core import text
from workboard.core.leases import Lease
from workboard.workflows.machines.calls import Failure, Operation, run_on_seats
from workboard.workflows.work import carry_over, lease_notes
from workboard.workflows.work.session import Session


@dataclass(frozen=True)
class SaveOrder:
    """`ended` is the fence of a lease that the seat's agent doesn't know it has lost."""

    seat: str
    worktrees: tuple[RecentWorktree, ...]
    ended: int | None = None


@dataclass(frozen=True)
class SavedWork:
    """The worktrees whose uncommitted files are saved."""

    worktrees: tuple[str, ...]


def hand_over(session: Session, row: int, reason: str, *, fence: int | None = None) -> Lease:
    """End the lease on the row, and return it. With a `fence`, only that lease. A failure to save loses nothing."""
    lease = fleet.hand_over(session.board, session.actor, row, text.filled("reason", reason, text.MAX_NOTE), fence)
    if lease.seat in session.roster.seats:
        own = (RecentWorktree(str(lease.worktree), lease.branch),) if lease.branch else ()
        run_on_seats(session, SAVE, [SaveOrder(lease.seat, own, lease.fence)])
    return lease


def save(session: Session, seats: Sequence[str]) -> list[SavedWork | Failure]:
    """Save what the seats' ended leases left uncommitted, without waiting for a dispatch or a take to do it."""
    facts = DispatchLog(session.board).facts()
    return run_on_seats(session, SAVE, [SaveOrder(seat, facts.seat(seat).worktrees) for seat in seats])


def _save_here(session: Session, order: SaveOrder) -> SavedWork:
    if order.ended:
        lease_notes.make_due(session.settings.home, order.seat, order.ended)  # so that its next hook tells it
    found = [Worktree(Clone(Path(each.path)), Path(each.path), each.branch) for each in order.worktrees]
    saved = [each for each in found if each.path.exists() and carry_over.save_if_ended(session, order.seat, each)]
    return SavedWork(tuple(str(each.path) for each in saved))


SAVE = Operation("save", SaveOrder, SavedWork, _save_here)
