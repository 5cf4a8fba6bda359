"""The parts of `doctor --live` that run on the seat's own machine: watching it, and clearing up after it."""

import time
from contextlib import suppress
from dataclasses import dataclass

from workboard.adapters.git import leftovers, snapshots
from workboard.adapters.git.changes import delete_branch
from workboard.adapters.git.clone import Clone
from workboard.adapters.git.worktree import Worktree
from workboard.adapters.host.processes import machine_name
from workboard.board import leases, rows
from workboard.board.leases import Leftover
from workboard.core.dispatches import TerminalReading
from workboard.core.errors import UnavailableError, WorkboardError
from workboard.vendors.hooks import HookKind
from workboard.workflows.gates.registry import SENDER, TerminalCase
from workboard.workflows.machines.calls import Operation
from workboard.workflows.seats import agents
from workboard.workflows.seats.terminal import Terminal
from workboard.workflows.work.session import Session

_LOCK_WAIT = 30


@dataclass(frozen=True)
class ProbeOrder:
    seat: str
    since: float = 0  # when the check began, by that machine's clock; 0 before that
    row: int | None = None  # once it is known whose commit to look for


@dataclass(frozen=True)
class SeatActivity:
    at: float
    look: TerminalReading
    hooks: tuple[HookKind, ...]
    by_launch: bool  # its launcher has then taken the row for it
    has_committed: bool


@dataclass(frozen=True)
class ClearUpOrder:
    seat: str
    rows: tuple[int, ...]  # probes that are closed
    was_vacant: bool


def _watch(session: Session, order: ProbeOrder) -> SeatActivity:
    terminal = Terminal(session, order.seat)
    hooks = tuple(dict.fromkeys(event.kind for event in terminal.reports().since(order.since).events))
    has_committed = order.row is not None and _has_committed(session, order.row)
    look = terminal.steady_look() if order.since else terminal.patient_look()
    return SeatActivity(time.time(), look, hooks, terminal.serves_one_row, has_committed)


def _has_committed(session: Session, row: int) -> bool:
    lease = rows.show(session.board, row).lease
    if lease and lease.repo and lease.plan and lease.base_commit:
        with suppress(WorkboardError, OSError):
            return Worktree(Clone(session.roster.repo(lease.repo).path), *lease.plan).head() != lease.base_commit
    return False


def _clear_up(session: Session, order: ClearUpOrder) -> int:
    """Take the seat's agent out of the probes' worktrees, and remove those. Returns how many there were."""
    terminal = Terminal(session, order.seat)
    with terminal.sender_lock(_LOCK_WAIT) as won:
        SENDER.enforce(TerminalCase(sender_busy=not won))
        launch = terminal.launch
        # A process that was launched for a probe has no other work, whatever its screen shows.
        if launch and launch.prompt and launch.prompt.row in order.rows and not leases.live(session.board, order.seat):
            (agents.stop if order.was_vacant else agents.start)(terminal)
    left = [each for each in leases.leftovers(session.board, machine_name()) if set(each.rows) <= set(order.rows)]
    for each in left:
        _remove(session, each)
    return len(left)


def _remove(session: Session, leftover: Leftover) -> None:
    """Remove a probe's worktree with all that is in it, and its branch on the remote if the agent pushed that."""
    clone = Clone(session.roster.repo(leftover.repo).path)
    worktree = Worktree(clone, leftover.path, leftover.branch)
    with clone.lock(worktree.path.name):
        was_pushed = clone.last_fetched(worktree.branch)
        if worktree.path.exists() and (doubt := leftovers.why_not_a_worktree(worktree)):
            raise UnavailableError("left_behind", doubt)
        leftovers.remove(worktree, worktree.uncommitted() if worktree.admin_dir() else ())
        for ref in (snapshots.saved_ref(worktree), snapshots.carried_ref(worktree)):
            snapshots.store(clone, ref, None)
        leases.record_cleaned(session.board, session.actor, leftover)
    pushed = was_pushed
    with suppress(UnavailableError):  # a clone of one branch keeps no trace of a push
        pushed = clone.remote_branches().get(worktree.branch)
    if pushed and not delete_branch(clone, worktree.branch, pushed):
        raise UnavailableError("left_behind", f"the agent pushed {worktree.branch}, and it can't be deleted")


WATCH_PROBE = Operation("watch_probe", ProbeOrder, SeatActivity, _watch)
CLEAR_PROBES = Operation("clear_probes", ClearUpOrder, int, _clear_up)
