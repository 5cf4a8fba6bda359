"""Carrying out a task, by the same workflows as the commands, and saying what came of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from workboard.adapters.git.clone import Clone
from workboard.board import autopilot as board_autopilot
from workboard.board import leases, reviews, rows
from workboard.board.recall import campaign_rows
from workboard.core.dispatches import VACANT, SeatState, Send, SendOutcome, Waiver
from workboard.core.errors import RefusedError, UnavailableError, WorkboardError
from workboard.core.leases import name_rows
from workboard.core.roster.model import Repo
from workboard.core.rows import Proof, State
from workboard.core.units import to_second
from workboard.core.waits import Reason, Wait
from workboard.workflows.autopilot.actions import FAILED, IDLE_FLEET, WOULD, Action, ActionKind, Effect, Subject, Task
from workboard.workflows.autopilot.decide import AT_REST, on_base
from workboard.workflows.autopilot.retries import STAYED_UP
from workboard.workflows.autopilot.runners import KEEP_RUNNERS, RunnersOrder, RunnerState
from workboard.workflows.dispatch.next import NextReport, dispatch_next
from workboard.workflows.fleet.hand_over import hand_over
from workboard.workflows.fleet.restart import RestartOutcome, restart_seat
from workboard.workflows.gates.registry import ANOTHER_SENDER, HOST, ROW, SENDER
from workboard.workflows.intake import schedules
from workboard.workflows.intake.issues import sync_issues
from workboard.workflows.machines.calls import Operation, Order, Result, run_on_seat
from workboard.workflows.review.deploy import DeployOutcome, deploy
from workboard.workflows.review.lane import Batch
from workboard.workflows.review.merge import MergeOutcome, MergeResult
from workboard.workflows.review.reconcile import ReconcileAction, reconcile
from workboard.workflows.seats import control
from workboard.workflows.seats.tell import WakeOutcome, WakeReason, wake
from workboard.workflows.waits import needs, readings, waits
from workboard.workflows.work.cleanup import Cleaned
from workboard.workflows.work.progress import Stalls
from workboard.workflows.work.session import Session

_UNSEEN_DEPLOYS = 2  # a deploy whose end nobody saw is run once more; after that it is a need, like one that failed


@dataclass
class Context:
    """What a task runs with. `free_slot` lets the next task of its slot start, and a reading fills `terminals`."""

    session: Session
    stalls: Stalls
    once: bool = False
    dry_run: bool = False
    free_slot: Callable[[], None] = lambda: None
    terminals: dict[str, SeatState] = field(default_factory=dict)


def act(context: Context, task: Task) -> Iterator[Action]:
    """Run a task, and yield each action as it is done. An error that ends the whole task is raised."""
    if context.dry_run and task.kind in _AT_A_SEAT:
        yield _report(task, Effect.NONE, WOULD, task.wait.message if task.wait else _NO_AGENT)
    else:
        yield from _ACTS[task.kind](context, task)


def base_tip(repo: Repo) -> str | None:
    """Name the commit that the base had when it was last fetched."""
    try:
        return Clone(repo.path).commit(f"origin/{repo.base}")
    except WorkboardError:
        return None


# Seats.

_NO_AGENT = "it has no agent"
_WHY_WOKEN = {
    ActionKind.WAKE: WakeReason.ANSWERED,
    ActionKind.REMIND: WakeReason.REMINDER,
    ActionKind.RESUME: WakeReason.RESUME,
}


def _read(context: Context, task: Task) -> Iterator[Action]:
    found = readings.refresh(context.session, seats=task.seats, stalls=None if task.host else context.stalls)
    context.terminals = {name: found.terminals[name].state for name in found.seats_read}
    if task.seats and not found.seats_read:
        why = next((each.reason for each in found.terminals.values()), "; ".join(found.problems))
        yield _report(task, Effect.OUTAGE, FAILED, why)
    for name, seen in found.terminals.items():
        if seen.limit and seen.state is SeatState.PROMPT:
            yield from _leave_limit_dialog(context, name, seen.limit.words)


def _leave_limit_dialog(context: Context, seat: str, words: str) -> Iterator[Action]:
    """Stop an agent that met its limit before it took its row. The send is over, so no wait would lead back here."""
    session = context.session
    if not session.roster.seat(seat).dispatch or leases.live(session.board, seat):
        return
    if outcome := WOULD if context.dry_run else control.stop(session, [seat])[0].action:
        del context.terminals[seat]
        yield Action.on(Subject.of_seat(seat), ActionKind.STOP_AGENT, Effect.NONE, outcome, words)


def _launch(context: Context, task: Task) -> Iterator[Action]:
    assert task.subject.seat
    (report,) = control.launch(context.session, [task.subject.seat], Waiver())
    failure = report.failure
    if failure and failure.code in (HOST.name, SENDER.name):  # it passes, and the waits or the reading show it
        yield _report(task, Effect.NONE)
    elif failure or (not report.action and report.state in VACANT):
        yield _report(task, Effect.FAILED, FAILED, report.reason)
    elif report.action:
        yield _report(task, Effect.TRIED, report.action, _NO_AGENT)
    else:
        yield _report(task, Effect.NONE)


def _wake(context: Context, task: Task) -> Iterator[Action]:
    wait, seat = _holder(task)
    woken = wake(context.session, seat, wait.row, _WHY_WOKEN[task.kind])
    if woken.outcome is WakeOutcome.STARTED:
        # A limit that comes back is a new rest, and rests have a bound of their own.
        effect = Effect.SETTLED if task.kind is ActionKind.RESUME else Effect.TRIED
        yield _report(task, effect, woken.outcome, wait.message)
    elif woken.outcome is not WakeOutcome.MOVED_ON:
        effect = Effect.TRIED if woken.outcome is WakeOutcome.UNKNOWN else Effect.FAILED
        yield _report(task, effect, woken.outcome, f"{wait.message}; {woken.detail}")


def _restart(context: Context, task: Task) -> Iterator[Action]:
    wait, seat = _holder(task)
    nudge = wait.message if wait.reason in AT_REST else None
    results = [each for each in restart_seat(context.session, seat, nudge) if wait.row in each.rows]
    if not results:
        yield _report(task, Effect.TRIED, reason=f"{wait.message}, but `fleet restart` does not presume it dead")
    elif (failure := results[0].failure) and failure.code == HOST.name:
        yield _report(task, Effect.OUTAGE, FAILED, f"{wait.message}; {results[0].detail}")
    else:
        effects = {RestartOutcome.ASKED: Effect.SETTLED, RestartOutcome.STOPPED: Effect.FAILED}
        outcome = results[0].outcome
        # Questions and rests have bounds of their own.
        effect = Effect.SETTLED if results[0].after_a_wait else effects.get(outcome, Effect.TRIED)
        yield _report(task, effect, outcome, f"{wait.message}; {results[0].detail}")


def _resume(context: Context, task: Task) -> Iterator[Action]:
    """Have an agent go on after its account's rest. One that can't be typed at is replaced."""
    state = _still_limited(context, task)
    if state and _takes_no_keys(context.session, task, state):
        yield _pass_on(context, task, state)
    elif state:
        yield from _wake(context, task)


def _hand_over(context: Context, task: Task) -> Iterator[Action]:
    """Pass the row to another account. With none, free only a seat that would be stuck once its lease has run out."""
    wait, seat = _holder(task)
    board, rest = context.session.board, (wait.until or wait.since) - datetime.now(UTC)
    has_relief = board_autopilot.relief(board, wait.row)
    if not (has_relief or any(lease.left < rest for lease in leases.live(board, seat))):
        return
    state = _still_limited(context, task)
    if state and (has_relief or _must_be_stopped(context.session, task, state)):
        yield _report(task, Effect.NONE, WOULD, wait.message) if context.dry_run else _pass_on(context, task, state)


def _still_limited(context: Context, task: Task) -> SeatState | None:
    """Read the holder again, and give its state unless it has gone on by itself since the last reading."""
    wait, seat = _holder(task)
    state = readings.refresh(context.session, seats=[seat]).terminals[seat].state
    now = waits.read(context.session, rows=[wait.row], reasons=[Reason.LIMITED])
    return state if now and now[0].fence == wait.fence else None


def _takes_no_keys(session: Session, task: Task, state: SeatState) -> bool:
    _, seat = _holder(task)
    return state is SeatState.PROMPT or session.roster.vendor(session.roster.seat(seat).vendor).needs_a_prompt


def _must_be_stopped(session: Session, task: Task, state: SeatState) -> bool:
    """An agent that counts down to the reset would go on by itself, and one that takes no keys would keep its seat."""
    return state is SeatState.BUSY or (state not in VACANT and _takes_no_keys(session, task, state))


def _pass_on(context: Context, task: Task, state: SeatState) -> Action:
    wait, seat = _holder(task)
    hand_over(context.session, wait.row, wait.message, fence=wait.fence)
    if _must_be_stopped(context.session, task, state):
        control.stop(context.session, [seat])
    return Action.on(task.subject, ActionKind.HAND_OVER, Effect.SETTLED, "handed_over", wait.message)


def _keep_lease(context: Context, task: Task) -> Iterator[Action]:
    wait, _ = _holder(task)
    board, every = context.session.board, context.session.roster.fleet.interval
    if wait.fence and not context.dry_run and board_autopilot.keep_lease(board, wait.fence, every):
        yield _report(task, Effect.SETTLED, "extended", wait.message)


def _keep_runners(context: Context, task: Task) -> Iterator[Action]:
    session, draining = context.session, task.kind is ActionKind.STOP_RUNNER
    order = RunnersOrder(_any_seat(session, task.host), task.seats, context.once, draining, context.dry_run)
    for runner in _on_machine(session, KEEP_RUNNERS, order):
        subject, outcome = Subject.of_seat(runner.seat), WOULD if context.dry_run else runner.state
        if runner.state is RunnerState.DRAINED:
            yield Action.on(subject, ActionKind.STOP_RUNNER, Effect.NONE, outcome, runner.detail)
        elif runner.state is RunnerState.STARTED:
            yield Action.on(subject, ActionKind.START_RUNNER, Effect.NONE, outcome, runner.detail)
        elif runner.state is RunnerState.FAILED:
            yield Action.on(subject, ActionKind.START_RUNNER, Effect.FAILED, FAILED, runner.detail)
        elif runner.age >= STAYED_UP.total_seconds():
            yield Action.on(subject, ActionKind.START_RUNNER, Effect.SETTLED)


def _dispatch(context: Context, task: Task) -> Iterator[Action]:
    report = dispatch_next(
        context.session, skip_seats=task.seats, skip_rows=task.rows, dry_run=context.dry_run, opened=context.free_slot
    )
    yield from map(_sent, report.seats)
    for skipped in (each for each in report.skipped if each.faulty):
        reason = f"{skipped.detail}. {skipped.hint}".removesuffix(". ")
        yield Action.on(Subject.of_row(skipped.row), task.kind, Effect.HOPELESS, "refused", reason)
    if IDLE_FLEET.name in task.bases and not report.seats:
        yield Action.on(IDLE_FLEET, task.kind, Effect.OUTAGE, reason=_why_none_was_sent(report))


def _sent(send: Send) -> Action:
    outcome = WOULD if send.outcome is SendOutcome.WOULD_SEND else send.outcome
    effect, reason = Effect.SETTLED, "it is free, and the seat is idle"
    # A take that was refused or failed is no fault of the seat, and nor is a launch that got there first.
    if send.gate == ROW.name or send.detail == ANOTHER_SENDER:
        effect, reason = Effect.NONE, send.detail
    elif send.outcome in (SendOutcome.STOPPED, SendOutcome.NOT_STARTED):
        effect, reason = Effect.FAILED, send.detail
    elif send.outcome is SendOutcome.UNKNOWN:  # the dispatch stays open until it is settled, and is not repeated
        effect, reason = Effect.NONE, send.detail
    return replace(Action.on(Subject.of_seat(send.seat), ActionKind.DISPATCH, effect, outcome, reason), row=send.row)


def _why_none_was_sent(report: NextReport) -> str:
    causes = [f"{each.seat}: {each.detail}" for each in report.held_back] or [each.detail for each in report.skipped]
    return f"rows are free, and no seat works. {'; '.join(causes[:3]) or 'No seat or runner has taken one'}"


# Changes.


def _reconcile(context: Context, task: Task) -> Iterator[Action]:
    pending = dict.fromkeys(task.rows, ("", "reconcile does not settle it"))
    for result in reconcile(context.session, task.subject.repo, dry_run=context.dry_run):
        moved = result.outcome not in (ReconcileAction.UNCHANGED, ReconcileAction.UNKNOWN)
        for row in result.rows:
            if row in pending and not moved:
                pending[row] = (FAILED if result.outcome is ReconcileAction.UNKNOWN else "", result.reason)
                continue
            pending.pop(row, None)
            outcome = (WOULD if context.dry_run else result.outcome) if moved else ""
            yield Action.on(Subject.of_row(row), task.kind, Effect.SETTLED, outcome, result.reason)
    # Most of these have just got their review rows. The count matters only to one whose wait stays the same.
    for row, (outcome, reason) in pending.items():
        yield Action.on(Subject.of_row(row), task.kind, Effect.OUTAGE, outcome, reason)


def _merge(context: Context, task: Task) -> Iterator[Action]:
    """Run the batch lane. Those that stay behind are reported last, when it is known if an outage was the cause."""
    assert task.wait
    repo = context.session.roster.repo(task.subject.repo or "")
    left: list[MergeResult] = []
    effect = Effect.FAILED
    try:
        for result in Batch(context.session).run(task.rows, dry_run=context.dry_run):
            if result.outcome is MergeOutcome.WAITING:
                left.append(result)
                continue
            reason = _obstacles(result) or f"approved by {', '.join(result.approvers) or 'nobody, as none is needed'}"
            outcome = WOULD if context.dry_run else result.outcome
            for row in result.rows:
                yield Action.on(Subject.of_row(row), task.kind, Effect.SETTLED, outcome, reason)
    except WorkboardError as error:
        is_busy = error.code == "lane_busy"
        if is_busy and datetime.now(UTC) - task.wait.since < 2 * repo.review.gate_timeout:
            return  # somebody else's lane, which is a fault only if it never ends
        if is_busy or not left:
            raise
        effect = Effect.OUTAGE if isinstance(error, UnavailableError) else Effect.FAILED

    for result in left:
        for row in (row for row in result.rows if row in task.rows):
            action = Action.on(Subject.of_row(row), task.kind, effect, result.outcome, _obstacles(result))
            if any(obstacle.code in ("base_red", "base_busy") for obstacle in result.obstacles):
                action = replace(action, basis=on_base(task.bases[action.subject.name], base_tip(repo)))
            yield action


def _obstacles(result: MergeResult) -> str:
    return "; ".join(obstacle.message for obstacle in result.obstacles)


def _deploy(context: Context, task: Task) -> Iterator[Action]:
    session, repo = context.session, task.subject.repo or ""

    def is_new(carried: tuple[int, ...]) -> bool:
        endings = board_autopilot.deploys_of(session.board, repo, carried) if carried else []
        failed = {DeployOutcome.FAILED, DeployOutcome.VERIFY_FAILED}.intersection(endings)
        return bool(carried) and not failed and len(endings) < _UNSEEN_DEPLOYS

    # Asked twice, since the plan costs a fetch, and leaves out a merge that the base no longer has.
    if not is_new(tuple(reviews.undeployed(session.board, repo))):
        return
    done = deploy(session, repo, dry_run=True)
    if not is_new(done.rows):
        return
    try:
        done = done if context.dry_run else deploy(session, repo, commit=done.commit)
    except RefusedError as refusal:
        if refusal.code == "deploying":
            return
        raise
    reason = f"{name_rows(done.rows)} merged since the last deploy" + (f"; {done.failure}" if done.failure else "")
    yield _report(task, Effect.SETTLED, done.outcome or WOULD, reason)


def _close_campaign(context: Context, task: Task) -> Iterator[Action]:
    """Close a campaign whose rows are all finished. If every one was cancelled, so is the campaign."""
    assert task.wait
    session, row = context.session, task.wait.row
    seen = rows.show(session.board, row)
    if not waits.read(session, rows=[row], reasons=[Reason.TO_CLOSE]):
        return
    counts = campaign_rows(session.board, None, row, most=0, finished=0).counts
    done, cancelled = counts.get(State.DONE, 0), counts.get(State.CANCELLED, 0)
    words = f"all its rows are finished: {done} done, {cancelled} cancelled"
    to, proof = (State.DONE, Proof(evidence=words)) if done else (State.CANCELLED, Proof(reason=words))
    if not context.dry_run:
        rows.move(session.board, None, seen, to, proof)
    yield _report(task, Effect.SETTLED, WOULD if context.dry_run else to, words)


# New work.


def _schedule(context: Context, task: Task) -> Iterator[Action]:
    assert task.schedule
    if not task.due:
        if not context.dry_run:
            schedules.begin(context.session, task.schedule)
        return
    reason = f"{task.subject.name} was due at {to_second(task.due)}"
    if context.dry_run:
        yield _report(task, Effect.NONE, WOULD, reason)
    elif campaign := schedules.run(context.session, task.schedule, task.due):
        yield replace(_report(task, Effect.SETTLED, "filed", reason), row=campaign)


def _issues(context: Context, task: Task) -> Iterator[Action]:
    repo = context.session.roster.repo(task.subject.repo or "")
    for news in sync_issues(context.session, repo, dry_run=context.dry_run):
        outcome = WOULD if context.dry_run else news.outcome
        yield Action(task.kind, news.row, outcome=outcome, reason=news.reason, repo=repo.name)


# Housekeeping.


@dataclass(frozen=True)
class CleanupOrder:
    """An order for the machine of `seat`."""

    seat: str
    dry_run: bool = False


CLEAN_UP = Operation(
    "cleanup", CleanupOrder, Cleaned, lambda session, order: control.clean_up(session, None, dry_run=order.dry_run)
)


def _clean_up(context: Context, task: Task) -> Iterator[Action]:
    order = CleanupOrder(_any_seat(context.session, task.host), context.dry_run)
    for removed in _on_machine(context.session, CLEAN_UP, order).removed:
        outcome, reason = WOULD if context.dry_run else "removed", f"{removed.worktree} has nothing left to lose"
        yield Action(task.kind, next(iter(removed.rows), None), outcome=outcome, reason=reason)


def _notify(context: Context, task: Task) -> Iterator[Action]:
    if not context.dry_run and (told := needs.notify(context.session)):
        yield _report(task, Effect.SETTLED, "told", f"new needs: {told}")


def _any_seat(session: Session, host: str | None) -> str:
    """Pick a seat to address a machine by. This one needs none."""
    return next((seat.name for seat in session.roster.seats.values() if seat.host == host), "")


def _on_machine(session: Session, operation: Operation[Order, Result], order: Order) -> Result:
    return run_on_seat(session, operation, order, about=operation.name) if order.seat else operation.do(session, order)


def _holder(task: Task) -> tuple[Wait, str]:
    assert task.wait
    assert task.wait.seat
    return task.wait, task.wait.seat


def _report(task: Task, effect: Effect, outcome: str = "", reason: str = "") -> Action:
    return Action.on(task.subject, task.kind, effect, outcome, reason)


_AT_A_SEAT = (ActionKind.LAUNCH, ActionKind.RESTART, *_WHY_WOKEN)
_ACTS: dict[ActionKind, Callable[[Context, Task], Iterator[Action]]] = {
    ActionKind.READ: _read,
    ActionKind.LAUNCH: _launch,
    ActionKind.WAKE: _wake,
    ActionKind.REMIND: _wake,
    ActionKind.RESTART: _restart,
    ActionKind.RESUME: _resume,
    ActionKind.HAND_OVER: _hand_over,
    ActionKind.KEEP_LEASE: _keep_lease,
    ActionKind.KEEP_RUNNERS: _keep_runners,
    ActionKind.STOP_RUNNER: _keep_runners,
    ActionKind.DISPATCH: _dispatch,
    ActionKind.RECONCILE: _reconcile,
    ActionKind.MERGE: _merge,
    ActionKind.DEPLOY: _deploy,
    ActionKind.CLOSE_CAMPAIGN: _close_campaign,
    ActionKind.CLEAN_UP: _clean_up,
    ActionKind.SCHEDULE: _schedule,
    ActionKind.ISSUES: _issues,
    ActionKind.NOTIFY: _notify,
}
