"""The governor: freeze every launched job past the high-water mark, and thaw one at a time once it is calm again."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from enum import StrEnum
from typing import NoReturn

from workboard.adapters.host import freezer, frozen, jobs, outbox, processes
from workboard.adapters.host.frozen import Frozen
from workboard.adapters.host.jobs import Job
from workboard.board.jobs import lease_was_lost
from workboard.core.durations import format_duration
from workboard.core.errors import RefusedError, WorkboardError
from workboard.core.files import LockBusyError, locked
from workboard.core.pressure import Level, Pressure
from workboard.core.text import inert
from workboard.workflows.readings import host, job_events
from workboard.workflows.work.session import Session

_DELIVERY_RETRY = 30


class Outcome(StrEnum):
    FROZEN = "frozen"
    FREEZE_FAILED = "freeze_failed"
    THAWED = "thawed"
    ENDED = "ended"
    KEPT_FROZEN = "kept_frozen"


@dataclass(frozen=True)
class Action:
    outcome: Outcome
    job: str
    command: str
    seat: str | None
    reason: str


class Governor:
    """All that it must remember is on disk. A new one only has to see the calm for itself before it thaws."""

    def __init__(self, session: Session, report: Callable[[Action], None] = lambda action: None) -> None:
        self._session = session
        self._home = session.settings.home
        self._marks = host.policy(session)
        self._report = report
        self._calm_since: float | None = None
        self._deliver_at = 0.0
        self._failures: dict[str, Outcome] = {}

    def run(self, on_change: Callable[[Pressure], None]) -> NoReturn:
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(self._home / "host/governor.lock", wait=1))
            except LockBusyError:
                raise RefusedError("governor_running", f"a governor is already running for {self._home}") from None
            level = None
            while True:
                pressure = host.measure(self._marks)
                if pressure.level is not level:
                    level = pressure.level
                    on_change(pressure)
                self.step(pressure, time.monotonic())
                time.sleep(self._marks.interval.total_seconds())

    def step(self, pressure: Pressure, now: float) -> None:
        thaw_after = self._marks.thaw_after
        if pressure.level is Level.CRITICAL:
            self._freeze_all(pressure.reason)
        if pressure.level is not Level.NORMAL:
            self._calm_since = None
        elif self._calm_since is None:
            self._calm_since = now
        elif now - self._calm_since >= thaw_after.total_seconds():
            self._calm_since = now  # each job gets that long to show what it does to the pressure
            self._thaw_one(f"pressure has been normal for {format_duration(thaw_after)}")
        if now >= self._deliver_at and not job_events.deliver(self._session):
            self._deliver_at = now + _DELIVERY_RETRY

    def thaw_all(self, *, unchecked: bool) -> list[Action]:
        """With `unchecked`, a job whose lease the board can't vouch for is thawed as well."""
        actions = [self._thaw(record, "asked to thaw everything", unchecked) for record in frozen.listed(self._home)]
        job_events.deliver(self._session)
        return [action for action in actions if action]

    def _freeze_all(self, reason: str) -> None:
        with frozen.changing(self._home):
            records = {record.job.id: record for record in frozen.listed(self._home)}
            for job in jobs.launched(self._home):
                self._freeze(records.get(job.id) or Frozen(job, time.time()), reason)

    def _freeze(self, record: Frozen, reason: str) -> None:
        job, tree = record.job, record.tree(self._home)
        if not tree.processes():
            self._forget(job)
        elif freezer.running(tree):  # looked at every time, since anyone's SIGCONT undoes a freeze
            frozen.note(self._home, job, record.since, tree)
            unstopped = freezer.freeze(tree)
            frozen.note(self._home, job, record.since, tree)
            if unstopped:
                self._tell(Outcome.FREEZE_FAILED, job, f"{reason}, but pids {unstopped[:10]} did not stop")
            else:
                self._tell(Outcome.FROZEN, job, reason)

    def _thaw_one(self, reason: str) -> None:
        for record in frozen.listed(self._home):
            action = self._thaw(record, reason, unchecked=False)
            if action and action.outcome is Outcome.THAWED:
                return

    def _thaw(self, record: Frozen, reason: str, unchecked: bool) -> Action | None:
        job, tree = record.job, record.tree(self._home)
        if not tree.processes():
            self._forget(job)
            return None
        try:
            lost = job.seat and lease_was_lost(self._session.board, job.seat, job.fence, job.launched_at, record.since)
        except WorkboardError as error:
            lost = False
            if not unchecked and error.code != "no_board":
                return self._tell(Outcome.KEPT_FROZEN, job, f"its lease can't be checked: {error.message}")
        with frozen.changing(self._home):
            if not lost:
                freezer.thaw(tree)
            elif not tree.end():  # with no chance to clean up, in which it could touch the next holder's work
                return self._tell(Outcome.KEPT_FROZEN, job, "its lease was lost, and it would not end")
            frozen.strike(self._home, job)
        if lost:
            return self._tell(Outcome.ENDED, job, f"{job.seat} lost its lease while the job was frozen")
        return self._tell(Outcome.THAWED, job, reason)

    def _forget(self, job: Job) -> None:
        """For a job that has ended, whose launcher may have been killed before it could do this."""
        frozen.strike(self._home, job)
        jobs.forget(self._home, job)
        self._failures.pop(job.id, None)

    def _tell(self, outcome: Outcome, job: Job, reason: str) -> Action:
        action = Action(outcome, job.id, inert(job.command), job.seat, reason)
        told = self._failures.pop(job.id, None)
        if outcome in (Outcome.FREEZE_FAILED, Outcome.KEPT_FROZEN):  # tried again at each step, and told once
            self._failures[job.id] = outcome
        if outcome is not told:
            data = {"job": job.id, "command": action.command, "host": processes.machine_name(), "reason": reason}
            outbox.post(self._home, outbox.JobEvent(f"job_{outcome}", job.seat, data))
            self._report(action)
        return action
