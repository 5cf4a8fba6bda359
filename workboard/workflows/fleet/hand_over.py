"""Passing a row on from a seat that can't go on with it, with its files and at no cost in attempts."""

from dataclasses import dataclass
from pathlib import Path

from workboard.adapters.git.clone import Clone
from workboard.adapters.git.worktree import Worktree
from workboard.board import fleet
from workboard.board.dispatches import RecentWorktree
from workboard.core import text
from workboard.core.leases import Lease
from workboard.workflows.machines.calls import Operation, run_on_seats
from workboard.workflows.work import carry_over, lease_notes
from workboard.workflows.work.session import Session


@dataclass(frozen=True)
class SaveOrder:
    """A lease that the seat's agent doesn't know it has lost, and its worktree if it has one."""

    seat: str
    fence: int
    worktree: RecentWorktree | None


def hand_over(session: Session, row: int, reason: str, *, fence: int | None = None) -> Lease:
    """End the lease on the row, and return it. With a `fence`, only that lease. A failure to save loses nothing."""
    lease = fleet.hand_over(session.board, session.actor, row, text.filled("reason", reason, text.MAX_NOTE), fence)
    if lease.seat in session.roster.seats:
        own = RecentWorktree(str(lease.worktree), lease.branch) if lease.branch else None
        run_on_seats(session, SAVE, [SaveOrder(lease.seat, lease.fence, own)])
    return lease


def _save_here(session: Session, order: SaveOrder) -> bool:
    """Save what the lease left uncommitted, and say whether there was any."""
    lease_notes.make_due(session.settings.home, order.seat, order.fence)  # so that its next hook tells it
    if not (order.worktree and (path := Path(order.worktree.path)).exists()):
        return False
    return carry_over.save_if_ended(session, order.seat, Worktree(Clone(path), path, order.worktree.branch))


SAVE = Operation("save", SaveOrder, bool, _save_here)
