"""Running each task in a thread of its own, recording what it did, and keeping what the readings found."""

import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from queue import SimpleQueue

from workboard.adapters.host.processes import uptime
from workboard.board import autopilot as board_autopilot
from workboard.core.answers import explained
from workboard.core.dispatches import SeatState
from workboard.core.errors import LeaseLostError, UnavailableError, WorkboardError
from workboard.core.process import until
from workboard.core.text import storable
from workboard.workflows.autopilot.act import Context, act
from workboard.workflows.autopilot.actions import FAILED, Action, ActionKind, Effect, Task, seat_slot
from workboard.workflows.autopilot.retries import Retries
from workboard.workflows.autopilot.schedule import Schedule

_SLOW_READING = 5.0  # seconds, after which a dispatch leaves the host out
_LONGEST_REASON = 2_000


@dataclass(eq=False)
class _Running:
    """`acted_on` are the counts of actions on each seat when it began."""

    task: Task
    context: Context
    retries: Retries
    began: float
    acted_on: Counter[str]
    actions: list[Action] = field(default_factory=list)


class Workers:
    """The tasks under way. Only the loop's thread calls this; a task's thread hands back through a queue.

    `terminals` has a seat only if it was read since it was last acted on, so that nothing is done twice on old news.
    """

    def __init__(self, schedule: Schedule, wake: Callable[[], None], report: Callable[[Action], None]) -> None:
        self._schedule = schedule
        self._wake = wake
        self._report = report
        self._running: set[_Running] = set()
        self._slots: dict[str, _Running] = {}
        self._news: SimpleQueue[tuple[_Running, bool]] = SimpleQueue()
        self._answering: set[str | None] = set()
        self.terminals: dict[str, SeatState] = {}
        self.acted_on: Counter[str] = Counter()
        self.rounds = 0

    @property
    def idle(self) -> bool:
        return not self._running

    @property
    def busy_slots(self) -> frozenset[str]:
        return frozenset(self._slots)

    def answers(self, host: str) -> bool:
        """Whether the host answered its last reading, and is not keeping the present one waiting."""
        reads = (each for each in self._running if (each.task.kind, each.task.host) == (ActionKind.READ, host))
        return host in self._answering and not any(uptime() - each.began > _SLOW_READING for each in reads)

    def start(self, task: Task, context: Context, retries: Retries) -> None:
        running = _Running(task, context, retries, uptime(), self.acted_on.copy())
        context.free_slot = lambda: self._tell(running, ended=False)
        self._running.add(running)
        self._slots[task.slot] = running
        self._schedule.started(task, running.began)
        # A daemon, since a gate or a deploy may run for an hour, and must not keep the process from stopping.
        threading.Thread(target=self._run, args=(running,), name=task.slot, daemon=True).start()

    def collect(self) -> list[tuple[Task, list[Action]]]:
        """Take in what the threads have handed back, and return the tasks that have ended with what each did."""
        finished = []
        while not self._news.empty():
            running, ended = self._news.get()
            task = running.task
            if self._slots.get(task.slot) is running:
                del self._slots[task.slot]
                self._schedule.ended(task, uptime())
            if ended:
                self._running.remove(running)
                self._note_readings(running)
                finished.append((task, running.actions))
        return finished

    def finish(self, seconds: float) -> None:
        """Wait for the tasks to end, but no longer than this."""

        def have_ended() -> bool:
            self.collect()
            return self.idle

        until(have_ended, seconds)

    def _note_readings(self, running: _Running) -> None:
        task, found = running.task, running.context.terminals
        if task.kind is ActionKind.READ:
            self.rounds += 1
            self._answering = self._answering | {task.host} if found else self._answering - {task.host}
            for seat in task.seats:
                self.terminals.pop(seat, None)
                undisturbed = running.acted_on[seat] == self.acted_on[seat] and seat_slot(seat) not in self._slots
                if seat in found and undisturbed:
                    self.terminals[seat] = found[seat]
        elif (acted := task.subject.seat) and not running.context.dry_run:
            self.terminals.pop(acted, None)
            self.acted_on[acted] += 1

    def _run(self, running: _Running) -> None:
        task, settled = running.task, False
        try:
            # If the board is down or the lease is lost, the loop finds that out for itself.
            with running.context.session, suppress(UnavailableError, LeaseLostError):
                try:
                    for action in act(running.context, task):
                        settled |= (action.action, action.subject) == (task.kind, task.subject)
                        self._record(running, action)
                    if not settled:
                        self._record(running, Action.on(task.subject, task.kind, Effect.SETTLED))
                except Exception as error:  # a bug in one task must not stop the fleet, nor pass unseen
                    self._record_failure(running, explained(error))
        finally:
            self._tell(running, ended=True)

    def _record_failure(self, running: _Running, error: WorkboardError) -> None:
        if error.code not in ("board_down", "board_stopped", "autopilot_deposed"):
            task = running.task
            self._record(running, Action.on(task.subject, task.kind, Effect.OUTAGE, FAILED, error.with_hint))

    def _record(self, running: _Running, action: Action) -> None:
        action = replace(action, reason=storable(action.reason)[:_LONGEST_REASON])
        tally = running.retries.tally(action, running.task.bases)
        for logged in tally.logged:
            running.actions.append(logged)
            self._report(logged)
        if not running.context.dry_run:
            board_autopilot.record(running.context.session.board, *tally)

    def _tell(self, running: _Running, *, ended: bool) -> None:
        self._news.put((running, ended))
        self._wake()
