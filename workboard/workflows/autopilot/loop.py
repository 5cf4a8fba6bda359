"""The autopilot's loop: keep the lease, follow the roster, observe, decide, start what is due, and sleep until news."""

import math
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from workboard.adapters.host.processes import uptime
from workboard.board import autopilot as board_autopilot
from workboard.board.autopilot import ActiveAutopilot, Alert, FencedBoard
from workboard.board.listener import waking
from workboard.board.server import revive
from workboard.core.answers import explained
from workboard.core.errors import LeaseLostError, UnavailableError, WorkboardError
from workboard.core.settings import Settings
from workboard.core.waits import Need
from workboard.workflows.autopilot.act import Context, base_tip
from workboard.workflows.autopilot.actions import Action, ActionKind, Cadence, Subject, Task, seat_slot
from workboard.workflows.autopilot.decide import REASONS, Agenda, PresentState, decide
from workboard.workflows.autopilot.lease import AutopilotLease
from workboard.workflows.autopilot.retries import TRIES, Retries
from workboard.workflows.autopilot.roster import RosterKeeper
from workboard.workflows.autopilot.schedule import Schedule
from workboard.workflows.autopilot.workers import Workers
from workboard.workflows.runner.work import Journal, Stop
from workboard.workflows.waits import needs, waits
from workboard.workflows.work.progress import Stalls
from workboard.workflows.work.session import Session

_MOST_WAITS = 200  # of each reason, in one decision
_ACTIONS_KEPT = 1_000
# In seconds:
_STANDBY_POLL = 1.0
_LONGEST_BREATHER = 2.0
_GRACE = 5.0  # for the tasks under way when it is stopped


@dataclass(frozen=True)
class AutopilotReport:
    """The last `actions`. `standby_for` is the active autopilot, if this one had to stand by."""

    actions: list[Action]
    standby_for: ActiveAutopilot | None = None


def run(settings: Settings, journal: Journal, stop: Stop, *, once: bool, dry_run: bool) -> AutopilotReport:
    """Run until stopped; or with `once`, until what is called for now is done. A dry run takes no lease."""
    # It acts as no seat, whoever starts it: a seat may leave the roster, and a person's word must be their own.
    with Session(settings._replace(seat=None, instance=None)) as session:
        session.polling = True
        return _Autopilot(session, journal, stop, once=once or dry_run, dry_run=dry_run).run()


class _Autopilot:
    def __init__(self, session: Session, journal: Journal, stop: Stop, *, once: bool, dry_run: bool) -> None:
        self._settings = session.settings
        self._board = session.board
        self._journal = journal
        self._stop = stop
        self._once = once
        self._dry_run = dry_run
        self._roster = RosterKeeper(session.settings)
        self._lease = AutopilotLease(self._board)
        self._schedule = Schedule(once=once)
        self._workers = Workers(self._schedule, stop.wake, self._report)
        self._stalls = Stalls()
        self._actions: deque[Action] = deque(maxlen=None if once else _ACTIONS_KEPT)
        self._planned: dict[tuple[ActionKind, str], list[Action]] = {}
        self._session: Session | None = None
        self._term: str | None = None
        self._retries: Retries | None = None
        self._polled_at = -math.inf
        self._status = ""
        self._down_since: float | None = None
        self._outage_told = False

    def run(self) -> AutopilotReport:
        try:
            with waking(self._board.url, self._stop.wake):
                while not self._stop.given and (pause := self._turn_or_wait()) is not None:
                    self._stop.sleep(max(pause, 0))
        finally:
            self._leave()
        for action in (action for actions in self._planned.values() for action in actions):
            self._announce(action)
        return AutopilotReport(list(self._actions), self._lease.rival)

    @property
    def _interval(self) -> timedelta:
        return self._roster.roster.autopilot.interval

    def _turn_or_wait(self) -> float | None:
        """Take a turn, and outlast whatever goes wrong with the board. Returns the time to sleep, or None to end."""
        try:
            pause = self._turn()
        except LeaseLostError:
            self._lease.holder = None
            return 0
        except (WorkboardError, OSError) as error:
            if self._once or not (self._status or isinstance(error, UnavailableError)):
                raise  # it is not set up, which waiting won't change
            self._note_outage(explained(error))
            return min(self._interval.total_seconds(), 2 * _STANDBY_POLL)
        self._down_since, self._outage_told = None, False
        return pause

    def _turn(self) -> float | None:
        began = uptime()
        for task, actions in self._workers.collect():
            if self._dry_run:  # a later run of a task knew more, and stands for the earlier
                self._planned[task.kind, task.slot] = actions
        if not self._dry_run:
            self._lease.keep(self._interval)
            if not self._lease.holder:
                where = f" on {self._lease.rival.machine}" if self._lease.rival else ""
                self._say_once(f"standing by, since another autopilot is active{where}")
                return None if self._once or self._stop.draining else _STANDBY_POLL
        session = self._own_session()
        self._follow_roster(session)

        seen = self._observe(session)
        agenda = decide(seen)
        self._retries = Retries(seen.records, seen.roster.autopilot)
        if not self._dry_run:
            self._keep_records(session, seen, agenda)
            self._say_once("active")
        next_due = math.inf if self._stop.draining else self._start_due(agenda.tasks, self._retries)
        if (self._once or self._stop.draining) and self._workers.idle:
            return None

        # On a large and busy board, events must not keep it observing all the time.
        time.sleep(min(uptime() - began, _LONGEST_BREATHER))
        moments = [self._retries.waiting_until(), *agenda.moments, *(wait.until for wait in seen.waits)]
        now = seen.records.now
        pauses = [(moment - now).total_seconds() for moment in moments if moment and moment > now]
        renewal = math.inf if self._dry_run else self._lease.renewal_in
        return min(*pauses, next_due - uptime(), renewal, self._interval.total_seconds())

    def _own_session(self) -> Session:
        """Give the loop's session, which is new for each term of the lease."""
        if self._session is None or self._term != self._lease.holder:
            if self._session:
                self._session.close()
            self._session, self._term = self._new_session(), self._lease.holder
            self._roster.take_over()
        return self._session

    def _new_session(self) -> Session:
        session = Session(self._settings)
        session.polling, session.roster = True, self._roster.roster
        if holder := self._lease.holder:
            restart = partial(revive, self._settings, unless_stopped=True)
            session.board = FencedBoard(self._board.url, holder, revive=restart)
        return session

    def _follow_roster(self, session: Session) -> None:
        if polled := uptime() - self._polled_at >= self._interval.total_seconds():
            self._polled_at = uptime()
        for action in self._roster.follow(session.board, polled=polled, dry_run=self._dry_run):
            self._announce(action)
            if not self._dry_run:  # the edit may be the cure for what has failed, so all is tried afresh
                board_autopilot.record(session.board, [action], settled=board_autopilot.records(session.board).retries)
        session.roster = self._roster.roster

    def _observe(self, session: Session) -> PresentState:
        roster, workers = self._roster.roster, self._workers
        found = waits.read(session, reasons=REASONS, most=_MOST_WAITS)
        records = board_autopilot.records(session.board)
        unmerged = {retry.repo for retry in records.retries if retry.action == ActionKind.MERGE}
        # One pass gives a seat one row, however quick its agent is.
        served = (action.seat for action in list(self._actions) if self._once and action.action is ActionKind.DISPATCH)
        return PresentState(
            roster,
            records,
            board_autopilot.activity(session.board),
            tuple(found),
            dict(workers.terminals),
            workers.rounds,
            dict(workers.acted_on),
            workers.busy_slots | {seat_slot(seat) for seat in served if seat},
            frozenset(host for host in roster.hosts if not workers.answers(host)),
            {name: tip for name, repo in roster.repos.items() if name in unmerged and (tip := base_tip(repo))},
        )

    def _keep_records(self, session: Session, seen: PresentState, agenda: Agenda) -> None:
        board_autopilot.record(session.board, [], settled=agenda.settled)
        alerts: dict[str, Alert] = {alert.key: alert for alert in (*agenda.alerts, self._roster.alert) if alert}
        if set(alerts.values()) != set(seen.records.alerts):
            board_autopilot.set_alerts(session.board, list(alerts.values()))
            for key in alerts.keys() - {alert.key for alert in seen.records.alerts}:
                self._journal.warn(f"needs you: {alerts[key].message}. Next: {alerts[key].next}")

    def _start_due(self, tasks: list[Task], retries: Retries) -> float:
        """Start the tasks that are due, and say when the next one is."""
        next_due = math.inf
        for task in tasks:
            if task.slot in self._workers.busy_slots:
                continue
            if (due := self._schedule.due_at(task)) <= uptime():
                self._start(task, retries)
            else:
                next_due = min(next_due, due)
        return next_due

    def _start(self, task: Task, retries: Retries) -> None:
        self._workers.start(task, Context(self._new_session(), self._stalls, self._once, self._dry_run), retries)

    def _leave(self) -> None:
        """Have the runners finish what they have, give the tasks a moment to end, and hand the lease on."""
        if self._lease.holder and self._retries and not self._once:
            for host in {seat.host for seat in self._roster.roster.seats.values() if seat.run}:
                kind, subject = ActionKind.STOP_RUNNER, Subject.of_host(host)
                self._start(Task(kind, subject, f"{kind} {subject.name}", Cadence(None), host=host), self._retries)
        self._workers.finish(_GRACE)
        with suppress(WorkboardError):  # then it runs out
            self._lease.give_up()
        if self._session:
            self._session.close()

    def _note_outage(self, error: WorkboardError) -> None:
        """Say that the board is down. If that lasts, tell the operator, since no need can be raised on it."""
        self._say_once(f"can't go on yet: {error.with_hint}", warn=True)
        self._down_since = self._down_since or uptime()
        lasts = uptime() - self._down_since >= TRIES * self._interval.total_seconds()
        if lasts and error.code != "board_stopped" and self._roster.roster.notify.command and not self._outage_told:
            with suppress(UnavailableError):
                need = Need("board_down", error.message, message=error.message, next="workboard db status")
                needs.tell(self._roster.roster, needs.Needs((need,), 1))
                self._outage_told = True

    def _report(self, action: Action) -> None:
        if not self._dry_run:
            self._announce(action)

    def _announce(self, action: Action) -> None:
        self._actions.append(action)
        what = [action.action, f"row {action.row}" if action.row else None, action.seat, action.repo]
        self._journal.say(f"{' '.join(filter(None, what))}: {action.outcome} ({action.reason})")

    def _say_once(self, status: str, *, warn: bool = False) -> None:
        if status != self._status and not (self._once and self._lease.holder):
            (self._journal.warn if warn else self._journal.say)(status)
        self._status = status
