"""Putting a dead unit or lead back to work on what it holds, going by the ledger and the worktree.

Unlike a dispatch it clears nothing: a new agent has no context to clear, and a live lead needs its own.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from workboard.adapters.host.processes import is_dead
from workboard.board import fleet, inbox, rows
from workboard.board import leases as board_leases
from workboard.board.dispatches import DispatchLog
from workboard.board.fleet import JudgedUnit, Restart
from workboard.core import text
from workboard.core.answers import HIDDEN
from workboard.core.dispatches import SeatState
from workboard.core.errors import InvalidError, RefusedError, UnavailableError, UnconfirmedError, WorkboardError
from workboard.core.fleet import LedgerEntry
from workboard.core.leases import Instance
from workboard.core.rows import is_id
from workboard.workflows.fleet.status import Unit, examine
from workboard.workflows.gates.readings import admit_launch
from workboard.workflows.gates.registry import EFFORT, SCREEN, SENDER, ModelChoice, TerminalCase, not_ready
from workboard.workflows.machines.calls import Failure, Operation, run_on_seats
from workboard.workflows.seats import agents, by_launch, delivery
from workboard.workflows.seats.launches import FirstPrompt
from workboard.workflows.seats.route import launch_options
from workboard.workflows.seats.terminal import Terminal
from workboard.workflows.work import identity, leases
from workboard.workflows.work.inbox import wording
from workboard.workflows.work.liveness import Symptom
from workboard.workflows.work.session import Session

_MOST_NAMED = 8  # a longer line would be folded into a placeholder by some terminals; `prime` names the rest


class RestartOutcome(StrEnum):
    """How far a restart was seen to get. All but the last two also leave a message in the seat's inbox."""

    STARTED = "started"
    TOLD = "told"  # the seat's process lives, and was not typed at
    NOT_STARTED = "not_started"
    UNKNOWN = "unknown"
    ASKED = "asked"  # the operator was asked instead
    STOPPED = "stopped"  # an error, or a gate


@dataclass(frozen=True)
class Restarted:
    """What came of one restart. `phases` are by row."""

    seat: str
    rows: tuple[int, ...]
    outcome: RestartOutcome
    detail: str
    phases: dict[int, str]
    relaunched: bool = False
    question: int | None = None
    failure: Failure | None = None
    after_a_wait: bool = field(default=False, metadata=HIDDEN)  # for an answer, or for the end of a rest


@dataclass(frozen=True)
class RestartOrder:
    """A restart, for the seat's machine. `token` and `process` are the holder, which is ended if it is `hung`."""

    seat: str
    restart: Restart
    token: str
    process: str | None
    hung: bool


@dataclass(frozen=True)
class RestartResult:
    outcome: RestartOutcome
    detail: str
    relaunched: bool = False


class _Group(NamedTuple):
    """Units of one seat that restart together. With `whole_seat` it is the seat's own process that is in doubt."""

    units: Sequence[Unit]
    whole_seat: bool

    @property
    def seat(self) -> str:
        return self.units[0].seat or ""

    @property
    def of_lead(self) -> bool:
        return self.whole_seat and any(unit.unit for unit in self.units)

    @property
    def name(self) -> str:
        return f"lead {self.seat}" if self.of_lead else f"{self.units[0].name} of {self.seat}"

    @property
    def died(self) -> bool:
        """Whether this is a death: not a nudge, the end of its machine or tmux server, or an exit to wait."""
        return any(
            unit.dead and not (unit.liveness.interrupted or (unit.liveness.process_gone and unit.was_kept_waiting))
            for unit in self.units
        )

    @property
    def seat_is_dead(self) -> bool:
        """Whether the seat's own process is presumed dead. A lead is judged by its heartbeat, not by one worktree."""
        if not self.of_lead:
            return self.whole_seat and self.units[0].dead
        silent = [Symptom.NO_HEARTBEAT in unit.symptoms for unit in self.units if not unit.questions]
        return self.units[0].liveness.process_gone or (any(silent) and all(silent))


def restart(session: Session, target: str | None = None, reason: str | None = None) -> list[Restarted]:
    """Restart a row, a unit or a lead, or with no target all that are presumed dead. A live one needs a `reason`."""
    reason = text.checked("reason", reason or "", text.MAX_NOTE).strip() or None
    held = [entry for entry in fleet.ledger(session.board) if entry.held and entry.seat in session.roster.seats]
    if target is None:
        groups = _presumed_dead(examine(session, held, with_pulls=False))
    else:
        groups = [_named(session, held, target)]
        if reason is None and not any(unit.dead for unit in groups[0].units):
            hint = "If you know better, say why: --reason TEXT"
            raise RefusedError("alive", f"{groups[0].name} is not presumed dead", hint)
    return [_restart(session, group, reason) for group in groups]


def restart_seat(session: Session, seat: str, reason: str | None = None) -> list[Restarted]:
    """Restart whatever is presumed dead in one seat, which may be nothing. With a `reason`, all that it holds."""
    held = [entry for entry in fleet.ledger(session.board) if entry.held and entry.seat == seat]
    units = examine(session, held, with_pulls=False)
    groups = [_Group(units, whole_seat=True)] if units and reason else _presumed_dead(units)
    return [_restart(session, group, reason) for group in groups]


def first_error(results: Sequence[Restarted]) -> WorkboardError | None:
    """The error that the command ends with. The other restarts have been made."""
    for each in results:
        if each.failure:
            return each.failure.error(about=each.seat)
        if each.question:
            hint = f"The operator decides: work-task answer {each.question} TEXT"
            return RefusedError("asked", f"not restarted: {each.detail}", hint, question=each.question)
        if each.outcome in (RestartOutcome.NOT_STARTED, RestartOutcome.UNKNOWN):
            message = f"{each.seat} has its work back, and was not seen to start: {each.detail}"
            return UnconfirmedError("unconfirmed", message, "Don't restart it again. Look at its terminal.")
    return None


def _presumed_dead(units: Sequence[Unit]) -> list[_Group]:
    groups = []
    for seat in dict.fromkeys(unit.seat for unit in units if unit.dead):
        own = [unit for unit in units if unit.seat == seat]
        if (whole := _Group(own, whole_seat=True)).seat_is_dead:
            groups.append(whole)
        else:
            groups += [_of_lease(own, fence) for fence in dict.fromkeys(unit.fence for unit in own if unit.dead)]
    return groups


def _named(session: Session, held: Sequence[LedgerEntry], target: str) -> _Group:
    named = [entry for entry in held if target in (str(entry.row), entry.unit)]
    if len({entry.fence for entry in named}) > 1:
        raise InvalidError("which_unit", f"{target} names several units", "Give the id of its row.")
    seat = named[0].seat if named else target
    own = examine(session, [entry for entry in held if entry.seat == seat], with_pulls=False)
    if not own:
        raise _nothing_held(session, target)
    if not named or own[0].liveness.process_gone:  # no unit outlives its lead
        return _Group(own, whole_seat=True)
    return _of_lease(own, named[0].fence)


def _of_lease(own: Sequence[Unit], fence: int | None) -> _Group:
    return _Group([unit for unit in own if unit.fence == fence], whole_seat=not any(unit.unit for unit in own))


def _nothing_held(session: Session, target: str) -> WorkboardError:
    if target in session.roster.seats:
        return RefusedError("no_lease", f"{target} holds no lease", f"To start it: workboard seat launch {target}")
    if not is_id(target):
        return InvalidError("unknown_unit", f"{target[:80]!r} is no row, unit or seat", "See: workboard fleet status")
    row = rows.show(session.board, int(target))
    hint = f"Send it afresh: workboard dispatch {row.id}"
    if row.attempts and (last := row.attempts[-1]).outcome == "expired":
        hint = f"The lease of {last.seat} expired. Its files carry over to the next holder: workboard dispatch {row.id}"
    return RefusedError("no_lease", f"nobody holds row {row.id}", hint)


def _restart(session: Session, group: _Group, given: str | None) -> Restarted:
    ids = tuple(unit.row for unit in group.units)
    phases = {unit.row: str(unit.real_phase) for unit in group.units}
    reason = given or next((unit.why for unit in group.units if unit.why), "")
    if asked := _for_the_operator(session, group, reason):
        return Restarted(group.seat, ids, RestartOutcome.ASKED, asked[1], phases, question=asked[0])

    judged = [
        JudgedUnit(each.row, each.fence, each.restarts + each.lead_restarts, each.real_phase) for each in group.units
    ]
    message = _message(group, reason)
    record = Restart(group.seat, session.actor, tuple(judged), group.of_lead, reason, message, group.died)
    holder = group.units[0].instance
    assert holder
    # A lead that runs this itself is late and not hung. Ending it would end this command halfway.
    hung = group.seat_is_dead and holder.token != session.instance.token
    [result] = run_on_seats(session, RESTART, [RestartOrder(group.seat, record, *holder, hung=hung)])
    if isinstance(result, Failure):
        return Restarted(group.seat, ids, RestartOutcome.STOPPED, str(result), phases, failure=result)
    waited = result.relaunched and any(unit.was_kept_waiting for unit in group.units)
    return Restarted(group.seat, ids, result.outcome, result.detail, phases, result.relaunched, after_a_wait=waited)


def _for_the_operator(session: Session, group: _Group, reason: str) -> tuple[int, str] | None:
    """File or find the question that stands in for this restart, if one should. Returns its id and subject."""
    undecided = [unit for unit in group.units if not unit.cleared_to_restart]
    stalled = [unit for unit in undecided if Symptom.COMMIT_STUCK in unit.symptoms]
    died_before = [unit for unit in undecided if (unit.lead_deaths if group.of_lead else unit.deaths)]
    if all(unit.questions for unit in stalled or group.units):
        waiting = (stalled or group.units)[0]
        return waiting.questions[0], f"{waiting.name} waits for the answer to question {waiting.questions[0]}"
    if stalled:
        about = f"{stalled[0].name} of {group.seat} is stuck in a commit, which is how a signing stall looks"
        advice = f"Refresh the signing agent, or remove a stale index.lock, for {stalled[0].worktree}."
    elif group.died and died_before and not any(unit.cleared_to_restart for unit in group.units):
        about = f"{group.name} has died a second time"
        advice = f"This time: {reason}. Fix the cause, or release the work with --force."
    else:
        return None
    words = f"{about}\n{advice} The claim and the files are kept. Once this is answered: workboard fleet restart"
    stuck = [unit.row for unit in stalled or group.units]
    return inbox.escalate(session.board, session.actor, stuck, wording(words)).id, about


def _message(group: _Group, reason: str) -> str:
    lines = [f"Restart of {group.name}: {reason}. The claims and files are kept. Carry on, under the same names:"]
    for unit in group.units:
        state = f" in {unit.worktree}, commits: {unit.liveness.commits}, uncommitted files: {unit.liveness.uncommitted}"
        lines.append(f"{unit.name}: phase {unit.real_phase}{state if unit.liveness.change_age is not None else ''}")
    return "\n".join(lines)


def _line_for(rows: Sequence[int]) -> str:
    """Word the line for the agent, with ids alone. A take of rows that the seat holds gives its lease again."""
    takes = ", ".join(f'"work-task take {row}"' for row in rows[:_MOST_NAMED])
    return f'Row {rows[0]} restarts: run "work-task prime" and "work-task inbox", then go on from the files: {takes}.'


def _restart_here(session: Session, order: RestartOrder) -> RestartResult:
    """Relaunch the agent if need be, record the restart, and tell the agent. This runs on the seat's machine."""
    terminal = Terminal(session, order.seat)
    if not _is_ours(terminal, order):
        _record(session, order, None)
        return RestartResult(
            RestartOutcome.TOLD, "workboard did not launch the process that holds it, so it was told by inbox"
        )
    with terminal.sender_lock(wait=0.1) as won:
        SENDER.enforce(TerminalCase(sender_busy=not won))
        relaunch = _must_relaunch(terminal, order)
        if launched := _by_launch(session, terminal, order, relaunch=relaunch):
            return launched
        relaunch = relaunch or terminal.look().vacant
        if relaunch:
            admit_launch(session, terminal.seat)
            agents.start(terminal)
        running = _running_instance(terminal)
        successor = identity.current_instance(running, frozenset()) if running and running != order.token else None
        held = _record(session, order, successor)

        look = delivery.settled(terminal) if relaunch else terminal.patient_look()
        if look.state is SeatState.IDLE:
            return RestartResult(*_send(terminal, _line_for(held)), relaunch)
        return RestartResult(
            RestartOutcome.NOT_STARTED if successor else RestartOutcome.TOLD,
            f"it is {not_ready(look).message}",
            relaunch,
        )


def _by_launch(session: Session, terminal: Terminal, order: RestartOrder, *, relaunch: bool) -> RestartResult | None:
    """Start a new agent with the line as its first prompt. None if the line has to be typed, or can't be given."""
    held = board_leases.live(session.board, order.seat)
    if not held:
        return None
    # A lead has a worktree for each unit, and starts in none of them.
    only = held[0] if len(held) == 1 and not held[0].unit else None
    options = launch_options(terminal).covering(only.repo if only else None)
    if options is None:
        return None
    keeps_conversation = _running_instance(terminal) == order.token and not terminal.vendor.needs_a_prompt
    if not relaunch and (keeps_conversation or terminal.steady_look().state is not SeatState.IDLE):
        return None  # a holder that can be typed at is, and any other agent is replaced only if it is idle
    admit_launch(session, terminal.seat)
    line, began, row, wanted = _line_for([lease.rows[0] for lease in held]), time.time(), None, ModelChoice()
    if only:
        row = only.rows[0]
        wanted = ModelChoice.of(DispatchLog(session.board).facts([row]).rows[row], terminal.seat)
    if EFFORT.refusal(TerminalCase(wanted=wanted, launch=options)):
        wanted = ModelChoice()

    def pass_leases(instance: str) -> None:
        _record(session, order, identity.current_instance(instance, frozenset()))

    agents.spawn(terminal, agents.prepare(terminal, FirstPrompt(line, row, given=True), wanted), pass_leases)
    try:
        outcome, detail = by_launch.await_start(session, terminal, line, began)
    except RefusedError as failed:
        raise UnavailableError("launch_failed", failed.message) from None
    return RestartResult(RestartOutcome(outcome), detail, relaunched=True)


def _is_ours(terminal: Terminal, order: RestartOrder) -> bool:
    """Whether the seat's terminal is where the work goes on: its holder is dead, or is the agent launched there."""
    launch = terminal.launch
    if terminal.seat.is_human or terminal.seat.run:
        return False
    return is_dead(order.process) or bool(launch and launch.instance == order.token)


def _must_relaunch(terminal: Terminal, order: RestartOrder) -> bool:
    running = _running_instance(terminal)
    if running is None and not is_dead(order.process):
        message = "its agent is alive, and not on this tmux server"
        raise RefusedError(SCREEN.name, message, "Check WORKBOARD_TMUX_SOCKET.")
    if running != order.token or not order.hung:
        return running is None
    if (look := terminal.look()).state is SeatState.PROMPT:  # it waits for a person, and a new agent would too
        raise RefusedError(SCREEN.name, *not_ready(look))
    return True


def _running_instance(terminal: Terminal) -> str | None:
    launch = terminal.launch
    return launch.instance if launch and agents.agent_pane(terminal) else None


def _record(session: Session, order: RestartOrder, successor: Instance | None) -> list[int]:
    """Record the restart on the board, and return a row of each lease that goes on."""
    renewed = fleet.record_restart(session.board, order.restart, order.token, successor)
    for lease in renewed:
        leases.remember(session, lease)
    return [lease.rows[0] for lease in renewed]


def _send(terminal: Terminal, line: str) -> tuple[RestartOutcome, str]:
    try:
        outcome, detail = delivery.send_line(terminal, line)
    except RefusedError as withheld:
        return RestartOutcome.NOT_STARTED, withheld.message
    return RestartOutcome(outcome), detail


RESTART = Operation("revive", RestartOrder, RestartResult, _restart_here)  # named as earlier releases know it
