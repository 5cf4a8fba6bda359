"""Launching, relaunching, stopping and reading seats, on whichever machine each lives."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from workboard.board.dispatches import DispatchLog
from workboard.core.dispatches import VACANT, SeatState, TerminalReading, Waiver
from workboard.core.errors import InvalidError, RefusedError, WorkboardError
from workboard.core.roster.model import Seat
from workboard.workflows.gates.readings import admit_launch
from workboard.workflows.gates.registry import HOST, ROSTER, SCREEN, SEAT_FREE, SENDER, Case, TerminalCase
from workboard.workflows.machines.calls import Failure, Operation, run_on_seats
from workboard.workflows.seats import agents
from workboard.workflows.seats.launches import read_launch
from workboard.workflows.seats.survey import SurveyOrder, survey_seat
from workboard.workflows.seats.terminal import Terminal
from workboard.workflows.work.cleanup import Cleaned, cleanup
from workboard.workflows.work.session import Session

LAUNCH_GATES = (HOST, SENDER)
RELAUNCH_GATES = (ROSTER, HOST, SEAT_FREE, SENDER, SCREEN)

_LOCK_WAIT = 30


@dataclass(frozen=True)
class SeatOrder:
    seat: str
    waived: tuple[str, ...] = ()


@dataclass(frozen=True)
class SeatReport:
    """`action` is what was done to the seat: launched, relaunched, stopped, or nothing."""

    seat: str
    state: SeatState
    reason: str
    action: str | None = None
    pane: str | None = None
    gate: str | None = None
    failure: Failure | None = None


def first_error(reports: Sequence[SeatReport]) -> WorkboardError | None:
    """Pick the error that a command ends with when some seats failed. The others have been served."""
    return next((each.failure.error(about=each.seat) for each in reports if each.failure), None)


def status(session: Session, names: Sequence[str]) -> list[SeatReport]:
    return _serve(session, STATUS, names, Waiver())


def launch(session: Session, names: Sequence[str], waiver: Waiver) -> list[SeatReport]:
    """Start the seats that have no agent. One that has is left alone."""
    return _serve(session, LAUNCH, names, waiver)


def relaunch(session: Session, names: Sequence[str], waiver: Waiver) -> list[SeatReport]:
    """Restart the seats that are provably idle. A false idle costs a live conversation, so doubt counts as busy."""
    if ROSTER.name not in waiver.gates:
        ROSTER.enforce(Case(roster_synced=DispatchLog(session.board).facts().roster_digest == session.roster.digest))
    reports = _serve(session, RELAUNCH, names, waiver)
    for report in reports:
        if report.gate:
            DispatchLog(session.board, session.actor).refuse_relaunch(report.seat, report.gate, report.reason)
    return reports


def stop(session: Session, names: Sequence[str]) -> list[SeatReport]:
    """End the seats' agents, whatever they are doing. Their leases and files stay."""
    return _serve(session, STOP, names, Waiver())


def clean_up(session: Session, repo: str | None, *, dry_run: bool) -> Cleaned:
    """Remove this machine's finished worktrees. An idle agent that was launched in one is relaunched outside it."""

    def vacate(worktree: Path) -> bool:
        for seat in (seat for seat in session.roster.seats.values() if seat.takes_dispatches):
            launch = read_launch(session.settings.home, seat.name)
            if launch and Path(launch.folder) == worktree:
                is_free = DispatchLog(session.board).facts().seat(seat.name).is_free
                if not is_free or Terminal(session, seat.name).look().state is not SeatState.IDLE:
                    return False
                with suppress(WorkboardError):  # the worktree is then kept, and the next cleanup tries again
                    return dry_run or bool(_relaunch(session, SeatOrder(seat.name)).action)
        return False

    return cleanup(session, repo, dry_run=dry_run, vacate=vacate)


def _serve(
    session: Session, operation: Operation[SeatOrder, SeatReport], names: Sequence[str], waiver: Waiver
) -> list[SeatReport]:
    seats = _with_terminals(session, names)
    if not names and operation in (LAUNCH, RELAUNCH):
        seats = [seat for seat in seats if not seat.run]  # its runner starts its agents
    orders = [SeatOrder(seat.name, waiver.gates) for seat in seats]
    reports = [
        _failed(order.seat, SeatState.UNKNOWN, result) if isinstance(result, Failure) else result
        for order, result in zip(orders, run_on_seats(session, operation, orders), strict=True)
    ]
    try:
        for report in reports:
            if report.action:
                DispatchLog(session.board, session.actor).reset_seat(report.seat, report.action, waiver)
    except WorkboardError:
        if operation.needs_board:  # seats must stop even with the board down
            raise
    return reports


def _failed(seat: str, state: SeatState, failure: Failure) -> SeatReport:
    gate = failure.code if failure.code in (gate.name for gate in RELAUNCH_GATES) else None
    return SeatReport(seat, state, str(failure), gate=gate, failure=failure)


def _with_terminals(session: Session, names: Sequence[str]) -> list[Seat]:
    if not names:
        return [seat for seat in session.roster.seats.values() if not seat.is_human]
    seats = [session.roster.seat(name) for name in dict.fromkeys(names)]
    for seat in seats:
        if seat.is_human:
            raise InvalidError("human_seat", f"{seat.name} is a person, and has no terminal")
    return seats


def _status(session: Session, order: SeatOrder) -> SeatReport:
    terminal = Terminal(session, order.seat)
    return _report(terminal, terminal.steady_look())


def _launch(session: Session, order: SeatOrder) -> SeatReport:
    terminal = Terminal(session, order.seat)
    with terminal.sender_lock(_LOCK_WAIT) as won:
        SENDER.enforce(TerminalCase(sender_busy=not won))
        look = terminal.look()
        # The record of a launch can be lost, so the screen has a say too.
        runs = agents.agent_pane(terminal) or terminal.started_by_hand or look.state not in (*VACANT, SeatState.UNKNOWN)
        if runs and not (look.vacant and not terminal.vendor.needs_a_prompt):  # a waiting launcher is no agent
            return _report(terminal, look)
        if HOST.name not in order.waived:
            admit_launch(session, terminal.seat)
        return _report(terminal, agents.start(terminal), "launched")


def _relaunch(session: Session, order: SeatOrder) -> SeatReport:
    terminal = Terminal(session, order.seat)
    with terminal.sender_lock() as won:
        SENDER.enforce(TerminalCase(sender_busy=not won))
        look = terminal.patient_look()  # first, since the seat may take a row while this waits
        seat_facts = DispatchLog(session.board).facts().seat(order.seat)
        survey = survey_seat(session, SurveyOrder(order.seat, seat_facts.worktrees, with_screen=False))
        case = Case(seat=terminal.seat, seat_facts=seat_facts, survey=survey)
        try:
            if HOST.name not in order.waived:
                HOST.enforce(case)
            SEAT_FREE.enforce(case)
            if agents.agent_pane(terminal) or look.state not in VACANT:
                SCREEN.enforce(TerminalCase(look))
        except RefusedError as refusal:
            return _failed(order.seat, look.state, Failure.of(refusal))
        return _report(terminal, agents.start(terminal), "relaunched")


def _stop(session: Session, order: SeatOrder) -> SeatReport:
    terminal = Terminal(session, order.seat)
    with terminal.sender_lock(_LOCK_WAIT):  # a sender that is stuck must not keep a seat from being stopped
        had_pane = terminal.pane is not None
        agents.stop(terminal)
        terminal.find_again()
        return _report(terminal, terminal.look(), "stopped" if had_pane else None)


def _report(terminal: Terminal, look: TerminalReading, action: str | None = None) -> SeatReport:
    return SeatReport(terminal.seat.name, look.state, look.reason, action, terminal.pane.id if terminal.pane else None)


STATUS = Operation("status", SeatOrder, SeatReport, _status, needs_board=False)
LAUNCH = Operation("launch", SeatOrder, SeatReport, _launch)
RELAUNCH = Operation("relaunch", SeatOrder, SeatReport, _relaunch)
STOP = Operation("stop", SeatOrder, SeatReport, _stop, needs_board=False)
