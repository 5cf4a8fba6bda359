"""Delivery by launch, as its sender sees it: wait for the launcher's take, and then for the agent's receipt."""

from contextlib import suppress

from workboard.board import leases
from workboard.board.leases import Claimant
from workboard.core import state
from workboard.core.dispatches import SeatState, SendOutcome
from workboard.core.errors import RefusedError, WorkboardError
from workboard.core.leases import DEFAULT_TERM, Lease
from workboard.core.process import until
from workboard.core.text import inert
from workboard.workflows.gates.registry import CLEAR, ROW, not_ready
from workboard.workflows.limits import rests
from workboard.workflows.seats import detect
from workboard.workflows.seats.launches import LaunchStage
from workboard.workflows.seats.terminal import Terminal
from workboard.workflows.work import lease_notes
from workboard.workflows.work.identity import current_instance
from workboard.workflows.work.leases import remember
from workboard.workflows.work.liveness import read_liveness
from workboard.workflows.work.session import Session

# Seconds. A take includes a fetch and the repository's set-up, and goes on by itself if it outlasts the sender.
_TAKE_ENDS = 60
_RECEIPT_COMES = 30
_BETWEEN_LOOKS = 1
_POLL = 0.1


def take_for_launcher(session: Session, seat: str, row: int, instance: str) -> str | None:
    """Take a row that has no worktree in a launcher's name, or say why not. That spares it the board's client."""
    try:
        who = Claimant(seat, current_instance(instance, frozenset()), (row,))
        lease = leases.take(session.board, who, DEFAULT_TERM).lease
    except RefusedError as refusal:
        return refusal.message
    remember(session, lease)
    lease_notes.keep_notices(session.settings.home, seat, lease.fence, ())
    return None


def await_start(session: Session, terminal: Terminal, line: str, began: float) -> tuple[SendOutcome, str]:
    """Say what came of a launch with this line. Raises if it is certain that no agent will act on it."""
    until(lambda: not _is_taking(terminal) or not terminal.has_process, _TAKE_ENDS, pause=_POLL)
    launch = terminal.launch
    if launch and launch.failure:
        raise RefusedError(ROW.name, f"its launcher could not take the row: {launch.failure}")
    if _is_taking(terminal) and terminal.has_process:
        return SendOutcome.UNKNOWN, "its launcher is still making the worktree"

    dialogs = 0
    for _ in range(_RECEIPT_COMES // _BETWEEN_LOOKS):
        until(lambda: terminal.received(line, began) or not terminal.has_process, _BETWEEN_LOOKS, pause=_POLL)
        has_ended = not terminal.has_process  # asked first: it may act and exit between the two questions
        if terminal.received(line, began):
            by_hook = terminal.reports().received(line)
            return SendOutcome.STARTED, "its hook reported the line" if by_hook else "its agent ran a first command"
        if has_ended and _has_edited(session, terminal):
            return SendOutcome.STARTED, "its agent changed the worktree, and has exited"
        if has_ended:
            raise _exited(session, terminal)
        look = terminal.look()
        dialogs = dialogs + 1 if look.state is SeatState.PROMPT else 0
        if dialogs > 1:  # it waits for a person, and keeps the line until they answer
            break
    return SendOutcome.UNKNOWN, f"it holds the row, with no sign of a start; the terminal is {not_ready(look).message}"


def give_back(session: Session, terminal: Terminal, why: str, began: float) -> None:
    """Free the row of a launch whose process ended before it acted. That spends no attempt."""
    if terminal.launch and terminal.launch.at < began:
        return  # the old agent could not be ended
    for lease in _launched_leases(session, terminal):
        leases.abandon(session.board, Claimant(lease.seat, lease.instance, fence=lease.fence), inert(why))


def _launched_leases(session: Session, terminal: Terminal) -> list[Lease]:
    launch, held = terminal.launch, leases.live(session.board, terminal.seat.name)
    return [lease for lease in held if launch and lease.instance.token == launch.instance]


def _has_edited(session: Session, terminal: Terminal) -> bool:
    """Whether the agent left work in its worktree. A take that is given back carries none over."""
    if not (terminal.launch and terminal.launch.stage is LaunchStage.RUNNING):
        return False
    started = state.seat_file(session.settings.home, terminal.seat.name, "launch").stat().st_mtime
    found = (read_liveness(session, lease, None, {}) for lease in _launched_leases(session, terminal))
    return any((each.uncommitted or each.commits) and (each.changed_at or 0) >= started for each in found)


def _is_taking(terminal: Terminal) -> bool:
    launch = terminal.launch
    return launch is not None and launch.stage is LaunchStage.TAKING and not launch.failure


def _exited(session: Session, terminal: Terminal) -> RefusedError:
    words = ""
    with suppress(WorkboardError):
        terminal.wait_for(lambda look: look.vacant, _BETWEEN_LOOKS)  # tmux has then drawn all that it said
        words = terminal.tmux.last_words(terminal.pane.id) if terminal.pane else ""
        if limit := detect.at_terminal(terminal):
            rests.rest(session, terminal.seat.name, limit)
    return RefusedError(CLEAR.name, f"its agent exited before it acted: {words}".removesuffix(": "))
