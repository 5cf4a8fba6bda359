"""`workboard doctor --live SEAT`: send one tiny row to a seat, and say how far it got."""

import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from workboard.board import rows
from workboard.board.dispatches import DispatchLog
from workboard.board.probes import add_probe, close_probes
from workboard.core.dispatches import SeatState, SendOutcome
from workboard.core.errors import InvalidError, RefusedError, WorkboardError
from workboard.core.process import until
from workboard.core.roster.model import Seat
from workboard.core.rows import Draft, Kind
from workboard.core.units import format_duration
from workboard.vendors.program import find_program
from workboard.workflows.dispatch.dispatch import dispatch
from workboard.workflows.dispatch.pending import pending, settle
from workboard.workflows.doctor.findings import CheckResult, Diagnosis, Severity, failed, ok
from workboard.workflows.doctor.live_seat import CLEAR_PROBES, WATCH_PROBE, ClearUpOrder, ProbeOrder, SeatActivity
from workboard.workflows.gates.registry import ROW, SCREEN, SEAT_FREE, Case, not_ready
from workboard.workflows.machines.calls import run_on_seat
from workboard.workflows.work.next_step import FINISH, SUBMIT_CODE, release_command
from workboard.workflows.work.probes import ProbeResult, ProbeStep
from workboard.workflows.work.session import Session

# Seconds for which a seat may show a dialog, or rest with the row unfinished, before the check gives up on it.
STANDSTILL = 10.0
_TAKE_COMES = 30
_TURN_ENDS = 30
_BETWEEN_LOOKS = 1

_IN_USE = (SeatState.BUSY, SeatState.PROMPT, SeatState.TYPED)
_WITH_CODE = f"""\
This row only tests that your seat works. Nothing of it is kept or merged, so run no tests.

In the row's worktree, add a file `workboard-check.txt` with the one line `ok`, and commit it. Don't push.

Done when `{release_command(SUBMIT_CODE)}` succeeds, with this row's number for ID.
"""
_WITHOUT_CODE = f"""\
This row only tests that your seat works. There is nothing to look into or change.

Done when `{release_command(FINISH)}` succeeds, with this row's number for ID and `ok` for TEXT.
"""
_PROVED = {
    ProbeStep.DELIVERY: "{seat} was sent row {row}, and started",
    ProbeStep.TAKE: "it took the row",
    ProbeStep.COMMIT: "it committed in a worktree of {repo}",
    ProbeStep.PUSH: "a dry run of the push went through",
    ProbeStep.RELEASE: "it released the row",
}


def check_live(session: Session, name: str, repo: str | None, timeout: timedelta) -> list[CheckResult]:
    """Prove the whole path on an idle seat, in `repo` or else the roster's first. A busy seat is refused."""
    seat = session.roster.seat(name)
    repo = session.roster.repo(repo).name if repo else next(iter(session.roster.repos), None)
    before = _require_idle(session, seat)

    body, kind = (_WITH_CODE, Kind.CHORE) if repo else (_WITHOUT_CODE, Kind.RESEARCH)
    draft = Draft(f"Check that seat {seat.name} works", body, kind, repo)
    row = add_probe(session.board, session.actor, draft, seat.name).id
    order = ProbeOrder(seat.name, before.at)
    result = ProbeResult(ProbeStep.RELEASE, "the doctor was interrupted")
    try:
        result = _deliver(session, seat, row) or _await_release(session, order, row, timeout)
        if result.step is ProbeStep.TAKE and _is_unconfirmed(session, row):
            result = ProbeResult(ProbeStep.DELIVERY, f"it was not seen to start, and {result.why}")
        last = _await_rest(session, order, _TURN_ENDS if result.step is None else 0)
    finally:
        left_behind = list(_clear_up(session, seat, result, was_vacant=before.look.vacant))
    findings = _findings(session, seat, row, repo, result, last)
    return [*(CheckResult(step, *finding) for step, finding in findings), *left_behind]


def _require_idle(session: Session, seat: Seat) -> SeatActivity:
    if seat.is_human or seat.run:
        raise InvalidError(
            "no_terminal", f"{seat.name} is {'headless' if seat.run else 'a person'}, and gets no dispatch"
        )
    settle(session)
    seen = run_on_seat(session, WATCH_PROBE, ProbeOrder(seat.name))
    if seen.look.state in _IN_USE:
        message, hint = not_ready(seen.look)
        raise RefusedError(SCREEN.name, f"{seat.name} is not idle; {message}", hint)
    # The seat may still hold, or run for, the probe of a doctor that was killed.
    _end_probes(session, seat, "the doctor that sent it did not finish", was_vacant=seen.look.vacant)
    SEAT_FREE.enforce(Case(seat=seat, seat_facts=DispatchLog(session.board).facts().seat(seat.name)))
    return run_on_seat(session, WATCH_PROBE, ProbeOrder(seat.name))


def _end_probes(session: Session, seat: Seat, reason: str, *, was_vacant: bool) -> None:
    if probes := close_probes(session.board, session.actor, seat.name, reason):
        run_on_seat(session, CLEAR_PROBES, ClearUpOrder(seat.name, probes, was_vacant))
        settle(session)


def _deliver(session: Session, seat: Seat, row: int) -> ProbeResult | None:
    """Send the row through every gate. Returns the failure, if it is certain that the seat won't act on it."""
    report = dispatch(session, [row], [seat.name])
    if report.refusal:
        return ProbeResult(ProbeStep.DELIVERY, f"the {report.refusal.code} gate: {report.refusal.with_hint}")
    (send,) = report.seats
    if send.outcome in (SendOutcome.STOPPED, SendOutcome.NOT_STARTED):
        return ProbeResult(ProbeStep.TAKE if send.gate == ROW.name else ProbeStep.DELIVERY, send.detail)
    return None


def _is_unconfirmed(session: Session, row: int) -> bool:
    return any(each.row == row and each.outcome is SendOutcome.UNKNOWN for each in pending(session))


def _await_release(session: Session, order: ProbeOrder, row: int, timeout: timedelta) -> ProbeResult:
    def closed() -> bool:
        return rows.show(session.board, row).state.finished

    began = moved_at = time.monotonic()
    while not until(closed, _BETWEEN_LOOKS, pause=0.2):
        look, now = run_on_seat(session, WATCH_PROBE, order).look, time.monotonic()
        # A screen that can't be read may hide work, but not for long in an agent that has yet to take the row.
        may_work = look.state is SeatState.UNKNOWN and (
            now - began < _TAKE_COMES or _step_reached(session, order, row) is not ProbeStep.TAKE
        )
        if may_work or look.state is SeatState.BUSY:
            moved_at = now
        is_late = now - began > timeout.total_seconds()
        if (is_late or now - moved_at > STANDSTILL) and not closed():
            why = f"it was not done in {format_duration(timeout)}" if is_late else "it has stopped"
            return ProbeResult(_step_reached(session, order, row), f"{why}; the terminal is {not_ready(look).message}")
    return ProbeResult.of(rows.show(session.board, row).reason or "")


def _step_reached(session: Session, order: ProbeOrder, row: int) -> ProbeStep:
    seen, probe = run_on_seat(session, WATCH_PROBE, replace(order, row=row)), rows.show(session.board, row)
    if not probe.lease or (seen.by_launch and not probe.notes):
        return ProbeStep.TAKE
    return ProbeStep.RELEASE if seen.has_committed or not probe.repo else ProbeStep.COMMIT


def _await_rest(session: Session, order: ProbeOrder, seconds: float) -> SeatActivity:
    """Let the turn end, so that the seat is handed back idle."""
    deadline = time.monotonic() + seconds
    while True:
        seen = run_on_seat(session, WATCH_PROBE, order)
        if seen.look.state is not SeatState.BUSY or time.monotonic() >= deadline:
            return seen
        time.sleep(0.2)


def _clear_up(session: Session, seat: Seat, result: ProbeResult, *, was_vacant: bool) -> Iterator[CheckResult]:
    try:
        _end_probes(session, seat, result.reason, was_vacant=was_vacant)
    except WorkboardError as error:
        yield CheckResult("cleanup", *failed(error.with_hint, f"workboard doctor --live {seat.name}"))


def _findings(
    session: Session, seat: Seat, row: int, repo: str | None, result: ProbeResult, last: SeatActivity
) -> Iterator[tuple[ProbeStep, Diagnosis]]:
    """Report each step. A seat goes on without hooks, so theirs is the only failure that ends nothing."""
    steps = list(ProbeStep)
    for step in steps:
        if step is result.step:
            yield step, failed(result.why, f"workboard doctor  # what the agent did: work-task log {row}")
        elif step is ProbeStep.HOOKS and (last.hooks or result.step in (None, *steps[3:])):
            yield step, _hooks(session, seat, last)
        elif result.step and (steps.index(step) > steps.index(result.step) or step is ProbeStep.HOOKS):
            yield step, Diagnosis(Severity.SKIPPED, f"it needs the {result.step}")
        elif step in (ProbeStep.COMMIT, ProbeStep.PUSH) and not repo:
            yield step, Diagnosis(Severity.SKIPPED, "the roster has no repository")
        elif step is ProbeStep.PUSH and result.step:
            yield step, Diagnosis(Severity.SKIPPED, "it is tried by the release")
        else:
            yield step, ok(_PROVED[step].format(seat=seat.name, row=row, repo=repo))


def _hooks(session: Session, seat: Seat, last: SeatActivity) -> Diagnosis:
    if last.hooks:
        return ok(f"they reported: {', '.join(last.hooks)}")
    if find_program(session.roster.vendor(seat.vendor).profile) is None:
        return Diagnosis(Severity.SKIPPED, f"workboard has no hooks for {seat.vendor}")
    return failed("no hook of workboard's ran during the row", f"workboard setup {seat.vendor} && workboard doctor")
