"""Deciding what to do about the present state. Nothing here reads a clock, a file or the board.

It goes by a wait's reason and the roster, not by its actor: an alert makes a wait the operator's, and so does the lack
of an autopilot in a dry run.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from workboard.board.autopilot import Activity, Alert, AutopilotRecords, Retry
from workboard.core.dispatches import VACANT, SeatState
from workboard.core.roster.model import Repo, Roster, Seat
from workboard.core.waits import Reason, Wait
from workboard.workflows.autopilot.actions import BOARD, IDLE_FLEET, ActionKind, Cadence, Subject, Task, seat_slot
from workboard.workflows.autopilot.retries import STAYED_UP, Retries
from workboard.workflows.intake.schedules import due_at

_FOR_A_HOLDER = {
    Reason.IDLE: ActionKind.REMIND,
    Reason.ANSWERED: ActionKind.WAKE,
    Reason.DEAD: ActionKind.RESTART,
    Reason.SILENT: ActionKind.RESTART,
    Reason.LIMITED: ActionKind.RESUME,
}
_TO_RECONCILE = (Reason.TO_RECONCILE, Reason.TO_RETURN, Reason.FORGE_UNREADABLE)
_TO_MERGE = (Reason.APPROVED, Reason.MERGING)  # a mark may be that of a merger which was killed
# The waits that a decision depends on, or whose end gives no event.
REASONS = (
    *_FOR_A_HOLDER, *_TO_RECONCILE, *_TO_MERGE,
    Reason.FREE, Reason.ANSWER, Reason.PROMPT, Reason.TO_CLOSE, Reason.NOT_BEFORE,
)  # fmt: skip
AT_REST = (Reason.IDLE, Reason.ANSWERED)

_ANSWER_WAKES_IN = timedelta(seconds=3)  # `answer` wakes the seat itself
_NOTIFY_GAP = timedelta(seconds=2)
_CLEANUP_POLLS = 10
_MOST_STRANDED = 20


@dataclass(frozen=True)
class PresentState:
    """The present state.

    `terminals` has the seats that were read since they were last acted on, and `rounds` counts the readings so far.
    `acted_on` counts the actions on each seat, and `busy_slots` are those of the tasks that run.
    `slow_hosts` have not answered the last reading. `base_tips` are by repository, where a merge has failed.
    """

    roster: Roster
    records: AutopilotRecords
    activity: Activity = field(default_factory=Activity)
    waits: tuple[Wait, ...] = ()
    terminals: Mapping[str, SeatState] = field(default_factory=dict)
    rounds: int = 0
    acted_on: Mapping[str, int] = field(default_factory=dict)
    busy_slots: frozenset[str] = frozenset()
    slow_hosts: frozenset[str] = frozenset()
    base_tips: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Agenda:
    """The `tasks` that are called for, all the `alerts` that should stand, and the retries that no longer count.

    At each of the `moments`, something falls due with no event to say so.
    """

    tasks: list[Task] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    settled: list[Retry] = field(default_factory=list)
    moments: list[datetime] = field(default_factory=list)


def decide(seen: PresentState) -> Agenda:
    decider = _Decider(seen)
    decider.read_machines()
    decider.serve_holders()
    decider.keep_leases()
    decider.launch_seats()
    decider.keep_runners()
    decider.dispatch()
    for repo in seen.roster.repos.values():
        decider.reconcile(repo)
        decider.merge(repo)
        decider.deploy(repo)
        decider.follow_issues(repo)
    decider.run_schedules()
    decider.close_campaigns()
    decider.clean_up()
    decider.notify()
    return decider.agenda


class _Decider:
    def __init__(self, seen: PresentState) -> None:
        self.agenda = Agenda()
        self._seen = seen
        self._now = seen.records.now
        self._interval = seen.roster.autopilot.interval
        self._retries = Retries(seen.records, seen.roster.autopilot)
        self._agents = [seat for seat in seen.roster.seats.values() if not seat.is_human]

    def read_machines(self) -> None:
        for host, seats in self._by_host().items():
            names = tuple(seat.name for seat in seats)
            trigger = tuple((name, self._seen.acted_on.get(name)) for name in names)
            self._add(ActionKind.READ, Subject.of_host(host), self._poll(trigger), host=host, seats=names)

    def serve_holders(self) -> None:
        """Wake, remind, restart or relieve the agents that hold rows."""
        for wait in self._waits(Reason.ANSWER):  # it has asked anew, so it read the last answer
            self._settle(ActionKind.WAKE, Subject.of_row(wait.row))
        for wait in self._waits(*_FOR_A_HOLDER):
            seat = self._seen.roster.seats.get(wait.seat or "")
            if not (seat and (kind := self._remedy(wait, seat))):
                continue
            subject = Subject.of_row(wait.row, seat.name)
            # A restart grants a new lease, so restarts are counted for the row.
            basis = "" if kind is ActionKind.RESTART else str(wait.fence)
            if self._may_try(kind, subject, basis) and seat.name in self._seen.terminals:
                cadence = self._poll((wait.row, wait.reason))
                task = Task(kind, subject, seat_slot(seat.name), cadence, wait, bases={subject.name: basis})
                self.agenda.tasks.append(task)

    def _remedy(self, wait: Wait, holder: Seat) -> ActionKind | None:
        nudge_after = self._seen.roster.autopilot.nudge_after
        if holder.is_human or not holder.dispatch:
            return None
        if holder.run and wait.reason is not Reason.SILENT:
            return None  # its runner, or the next one, settles the lease
        if wait.reason is Reason.LIMITED and wait.until and wait.until > self._now:
            worth_moving = wait.until - self._now > nudge_after and not self._seen.records.is_paused(wait.repo)
            return ActionKind.HAND_OVER if worth_moving else None
        if wait.reason in AT_REST and self._seen.roster.vendor(holder.vendor).needs_a_prompt:
            return ActionKind.RESTART  # a first prompt is the only line that it can be given
        is_recent = not wait.alert and self._now - wait.since < min(_ANSWER_WAKES_IN, nudge_after)
        return None if wait.reason is Reason.ANSWERED and is_recent else _FOR_A_HOLDER[wait.reason]

    def keep_leases(self) -> None:
        """Keep a row with the agent that is at a prompt. If it were freed, it would stop each seat in turn."""
        for wait in self._waits(Reason.PROMPT):
            self._add(ActionKind.KEEP_LEASE, Subject.of_row(wait.row, wait.seat), self._poll(wait.fence), wait=wait)

    def launch_seats(self) -> None:
        """Launch the seats that have no agent. One that holds a row is restarted instead."""
        for seat in (seat for seat in self._agents if not seat.run):
            subject, state = Subject.of_seat(seat.name), self._seen.terminals.get(seat.name)
            retry = self._retries.find(ActionKind.LAUNCH, subject)
            if state is None:
                self._keep_alert(ActionKind.LAUNCH, subject)
            elif state not in VACANT:
                if retry and self._now - retry.last_at >= STAYED_UP:
                    self.agenda.settled.append(retry)
            elif self._seen.roster.vendor(seat.vendor).needs_a_prompt:
                self._settle(ActionKind.LAUNCH, subject)
            elif seat.name not in self._seen.activity.holders and not self._seen.records.is_paused():
                self._add(ActionKind.LAUNCH, subject, self._poll(), slot=seat_slot(seat.name))

    def keep_runners(self) -> None:
        """Look at each machine's runners: at every poll if it has headless seats, and else when the roster changes."""
        for host, seats in self._by_host().items():
            headless = [seat.name for seat in seats if seat.run and seat.dispatch]
            due = tuple(name for name in headless if self._may_try(ActionKind.START_RUNNER, Subject.of_seat(name)))
            dead = frozenset(wait.fence for wait in self._waits(Reason.DEAD) if wait.seat in headless)
            cadence = Cadence(self._interval if headless else None, (self._seen.roster.text, due, dead), eager=True)
            if seats:
                self._add(ActionKind.KEEP_RUNNERS, Subject.of_host(host), cadence, host=host, seats=due)

    def dispatch(self) -> None:
        """Send the free rows to the seats that hold nothing. Looking also settles the sends that were cut short."""
        seen, rows = self._seen, [wait.row for wait in self._waits(Reason.FREE)]
        faulty = tuple(row for row in rows if not self._may_try(ActionKind.DISPATCH, Subject.of_row(row)))
        free = [row for row in rows if row not in faulty]
        working = seen.activity.holders | seen.activity.awaited
        idle = [seat for seat in self._agents if seat.takes_dispatches and seat.name not in working]
        for seat in idle if free else ():  # a seat that fails is a need only while there is something to send it
            self._may_try(ActionKind.DISPATCH, Subject.of_seat(seat.name))
        skipped = tuple(seat.name for seat in self._agents if self._is_out_of_bounds(seat))
        vacant = tuple((seat.name, seen.terminals.get(seat.name)) for seat in idle if seat.name not in skipped)

        standstill = bool(free) and not any(seat.name in working for seat in self._agents if seat.dispatch)
        if standstill:
            self._alert_stranded(free)
        else:
            self._settle(ActionKind.DISPATCH, IDLE_FLEET)
        if (free and vacant) or standstill or seen.activity.awaited:
            # Eager, since no event tells when an agent that has released its row ends its turn.
            cadence = Cadence(self._interval, (tuple(free), vacant), eager=bool(free and vacant))
            bases = {IDLE_FLEET.name: ""} if standstill else {}
            self._add(ActionKind.DISPATCH, BOARD, cadence, seats=skipped, rows=faulty, bases=bases)

    def reconcile(self, repo: Repo) -> None:
        waits = [wait for wait in self._waits(*_TO_RECONCILE) if wait.repo == repo.name]
        # These are counted like the rest, but not held back: one reconcile reads all the repository's changes.
        bases = {Subject.of_row(wait.row).name: wait.head or "" for wait in waits}
        for wait in waits:
            self._may_try(ActionKind.RECONCILE, Subject.of_row(wait.row), wait.head or "")
        digest = self._seen.activity.reviews.get(repo.name)
        if digest or waits:
            rows = tuple(wait.row for wait in waits)
            cadence = self._poll((digest, rows))
            self._add(ActionKind.RECONCILE, Subject.of_repo(repo.name), cadence, rows=rows, bases=bases)

    def merge(self, repo: Repo) -> None:
        if not repo.auto_merge or self._seen.records.is_paused(repo.name):
            return
        tip = self._seen.base_tips.get(repo.name)
        due = [
            wait
            for wait in self._waits(*_TO_MERGE)
            if wait.repo == repo.name
            and self._may_try(ActionKind.MERGE, Subject.of_row(wait.row), wait.head or "", on_base(wait.head, tip))
        ]
        if due:
            rows, oldest = tuple(wait.row for wait in due), min(due, key=lambda wait: wait.since)
            heads = {Subject.of_row(wait.row).name: wait.head or "" for wait in due}
            cadence = self._poll(tuple(heads.items()))
            self._add(ActionKind.MERGE, Subject.of_repo(repo.name), cadence, wait=oldest, rows=rows, bases=heads)

    def deploy(self, repo: Repo) -> None:
        """Look for something new to deploy, though not while the lane runs: only its last merge has been tested."""
        subject, finished = Subject.of_repo(repo.name), self._seen.activity.finished.get(repo.name)
        if not (repo.auto_deploy and finished) or self._seen.records.is_paused(repo.name):
            return
        if _slot(ActionKind.MERGE, subject) in self._seen.busy_slots:
            self._keep_alert(ActionKind.DEPLOY, subject)
        else:
            self._add(ActionKind.DEPLOY, subject, self._poll(finished))

    def follow_issues(self, repo: Repo) -> None:
        if repo.issues:
            trigger = (repo.issues, self._seen.activity.issues.get(repo.name) if repo.issues.write_back else None)
            self._add(ActionKind.ISSUES, Subject.of_repo(repo.name), self._poll(trigger))

    def run_schedules(self) -> None:
        """File the plans that are due. One that must wait stays due, and is filed when it can be."""
        for schedule in self._seen.roster.schedules.values():
            record = self._seen.activity.schedules.get(schedule.name)
            due = due_at(schedule, record)
            must_wait = self._seen.records.is_paused(schedule.repo) or (record and record.unfinished)
            if due is None or (due <= self._now and not must_wait):
                subject = Subject.of_schedule(schedule.name)
                self._add(ActionKind.SCHEDULE, subject, self._poll((schedule.times, due)), schedule=schedule, due=due)
            else:
                self.agenda.moments.append(due)

    def close_campaigns(self) -> None:
        for wait in self._waits(Reason.TO_CLOSE):
            self._add(ActionKind.CLOSE_CAMPAIGN, Subject.of_row(wait.row), self._poll(wait.row), "campaigns", wait=wait)

    def clean_up(self) -> None:
        if finished := sum(self._seen.activity.finished.values()):
            cadence = Cadence(_CLEANUP_POLLS * self._interval, finished, gap=self._interval)
            for host, seats in self._by_host().items():
                names = tuple(seat.name for seat in seats)
                self._add(ActionKind.CLEAN_UP, Subject.of_host(host), cadence, host=host, seats=names)

    def notify(self) -> None:
        if self._seen.roster.notify.command:
            trigger = (self._seen.activity.last_event, self._seen.rounds)
            self._add(ActionKind.NOTIFY, BOARD, Cadence(self._interval, trigger, min(_NOTIFY_GAP, self._interval)))

    def _is_out_of_bounds(self, seat: Seat) -> bool:
        return (
            seat.host in self._seen.slow_hosts
            or seat_slot(seat.name) in self._seen.busy_slots
            or not self._retries.allow(self._retries.find(ActionKind.DISPATCH, Subject.of_seat(seat.name)))
        )

    def _alert_stranded(self, free: list[int]) -> None:
        """Rows are free and no seat works. Whatever the cause, that can't go on unseen."""
        if alert := self._retries.alert(self._retries.find(ActionKind.DISPATCH, IDLE_FLEET)):
            for row in free[:_MOST_STRANDED]:
                step = f"workboard dispatch {row} --dry-run"
                self.agenda.alerts.append(replace(alert, key=f"stranded row {row}", row=row, next=step))

    def _add(self, kind: ActionKind, subject: Subject, cadence: Cadence, slot: str = "", **details: Any) -> None:
        if self._may_try(kind, subject):
            self.agenda.tasks.append(Task(kind, subject, slot or _slot(kind, subject), cadence, **details))

    def _may_try(self, kind: ActionKind, subject: Subject, *bases: str) -> bool:
        """Say whether an action that is called for may be tried now, and raise its need if its tries are used up."""
        retry = self._retries.find(kind, subject, *bases)
        self.agenda.alerts += filter(None, [self._retries.alert(retry)])
        return self._retries.allow(retry)

    def _keep_alert(self, kind: ActionKind, subject: Subject) -> None:
        """Leave a need as it stands while nothing is known of it, so that it isn't cleared and told again."""
        key = f"{kind} {subject.name}"
        self.agenda.alerts += (alert for alert in self._seen.records.alerts if alert.key == key)

    def _settle(self, kind: ActionKind, subject: Subject) -> None:
        self.agenda.settled += filter(None, [self._retries.find(kind, subject)])

    def _poll(self, trigger: Hashable = None) -> Cadence:
        return Cadence(self._interval, trigger)

    def _waits(self, *reasons: Reason) -> Iterator[Wait]:
        return (wait for wait in self._seen.waits if wait.reason in reasons)

    def _by_host(self) -> dict[str | None, list[Seat]]:
        """Group the agents' seats by machine. This one is listed even if it has none."""
        hosts = dict.fromkeys([None, *(seat.host for seat in self._agents)])
        return {host: [seat for seat in self._agents if seat.host == host] for host in hosts}


def _slot(kind: ActionKind, subject: Subject) -> str:
    return f"{kind} {subject.name}"


def on_base(head: str | None, tip: str | None) -> str:
    """Name the basis of a try that failed because of the base, and so stops counting when the base moves."""
    return f"{head} on {tip}"
