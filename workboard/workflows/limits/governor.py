"""The governor: freeze every launched job when memory is critical, and thaw one at a time once it is normal."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from enum import StrEnum
from typing import NoReturn

from workboard.adapters.host import freezer, jobs
from workboard.adapters.host.freezer import Frozen
from workboard.adapters.host.jobs import Job
from workboard.adapters.host.tree import Tree
from workboard.board.leases import lease_was_lost
from workboard.core import state
from workboard.core.errors import RefusedError, WorkboardError
from workboard.core.files import LockBusyError, locked
from workboard.core.pressure import Level, Pressure
from workboard.core.units import format_duration
from workboard.workflows.limits import host
from workboard.workflows.work.session import Session


class JobOutcome(StrEnum):
    FROZEN = "frozen"
    FREEZE_FAILED = "freeze_failed"
    THAWED = "thawed"
    ENDED = "ended"
    KEPT_FROZEN = "kept_frozen"


@dataclass(frozen=True)
class JobAction:
    outcome: JobOutcome
    job: str
    command: str
    seat: str | None
    reason: str


class Governor:
    """Freezes and thaws jobs. Its state is on disk: a new one only has to see normal pressure before it thaws."""

    def __init__(self, session: Session, report: Callable[[JobAction], None] = lambda action: None) -> None:
        self._session = session
        self._home = session.settings.home
        self._policy = host.policy(session)
        self._report = report
        self._normal_since: float | None = None
        self._failures: dict[str, JobOutcome] = {}

    def run(self, on_change: Callable[[Pressure], None]) -> NoReturn:
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(state.governor_lock(self._home), wait=1))
            except LockBusyError:
                raise RefusedError("governor_running", f"a governor is already running for {self._home}") from None
            host.keep_delivering(self._session.settings, self._policy.interval)
            level = None
            while True:
                pressure = host.measure(self._policy)
                if pressure.level is not level:
                    level = pressure.level
                    on_change(pressure)
                self.step(pressure, time.monotonic())
                time.sleep(self._policy.interval.total_seconds())

    def step(self, pressure: Pressure, now: float) -> None:
        thaw_after = self._policy.thaw_after
        if pressure.level is Level.CRITICAL:
            self._freeze_all(pressure.reason)
        if pressure.level is not Level.NORMAL:
            self._normal_since = None
        elif self._normal_since is None:
            self._normal_since = now
        elif now - self._normal_since >= thaw_after.total_seconds():
            self._normal_since = now  # each job gets that long to show what it does to the pressure
            self._thaw_one(f"pressure has been normal for {format_duration(thaw_after)}")

    def thaw_all(self, *, unchecked: bool) -> list[JobAction]:
        """Thaw every job now. With `unchecked`, also one whose lease the board can't vouch for."""
        actions = list(self._thaw_each("asked to thaw everything", unchecked=unchecked))
        host.deliver_events(self._session)
        return actions

    def _freeze_all(self, reason: str) -> None:
        with freezer.lock(self._home):
            records = {record.job.id: record for record in freezer.listed(self._home)}
            for job in jobs.launched(self._home):
                self._freeze(records.get(job.id) or Frozen(job, time.time()), reason)

    def _freeze(self, record: Frozen, reason: str) -> None:
        job, tree = record.job, record.tree(self._home)
        if not tree.processes():
            self._forget(job)
        elif freezer.running(tree):  # looked at every time, since anyone's SIGCONT undoes a freeze
            freezer.record(self._home, job, record.since, tree)
            unstopped = freezer.freeze(tree)
            freezer.record(self._home, job, record.since, tree)
            if unstopped:
                self._announce(JobOutcome.FREEZE_FAILED, job, f"{reason}, but pids {unstopped[:10]} did not stop")
            else:
                self._announce(JobOutcome.FROZEN, job, reason)

    def _thaw_one(self, reason: str) -> None:
        for action in self._thaw_each(reason, unchecked=False):
            if action.outcome is JobOutcome.THAWED:
                return

    def _thaw_each(self, reason: str, *, unchecked: bool) -> Iterator[JobAction]:
        outage = None  # a board that is down is asked once, since each try can take seconds
        for record in freezer.listed(self._home):
            job, tree, lost = record.job, record.tree(self._home), False
            if not tree.processes():
                self._forget(job)
                continue
            if job.seat and not outage:
                try:
                    lost = lease_was_lost(
                        self._session.board, job.seat, job.fence, job.unit, job.launched_at, record.since
                    )
                except WorkboardError as error:
                    outage = None if error.code == "no_board" else error.message
            if lost:
                yield self._end(job, tree)
            elif job.seat and outage and not unchecked:
                yield self._announce(JobOutcome.KEPT_FROZEN, job, f"its lease can't be checked: {outage}")
            else:
                yield self._thaw(job, tree, reason)

    def _thaw(self, job: Job, tree: Tree, reason: str) -> JobAction:
        with freezer.lock(self._home):
            freezer.thaw(tree)
            freezer.forget(self._home, job)
        return self._announce(JobOutcome.THAWED, job, reason)

    def _end(self, job: Job, tree: Tree) -> JobAction:
        """Kill a job with no chance to clean up, in which it could touch the next holder's work."""
        if not tree.end():
            return self._announce(JobOutcome.KEPT_FROZEN, job, "its lease was lost, and it would not end")
        freezer.forget(self._home, job)
        return self._announce(JobOutcome.ENDED, job, f"{job.seat} lost its lease while the job was frozen")

    def _forget(self, job: Job) -> None:
        """Unlist a job that has ended, whose supervisor may have been killed before it could do this."""
        freezer.forget(self._home, job)
        jobs.forget(self._home, job.id)
        self._failures.pop(job.id, None)

    def _announce(self, outcome: JobOutcome, job: Job, reason: str) -> JobAction:
        action = JobAction(outcome, job.id, job.command, job.seat, reason)
        last = self._failures.pop(job.id, None)
        # These are tried again at each step, and announced once.
        if outcome in (JobOutcome.FREEZE_FAILED, JobOutcome.KEPT_FROZEN):
            self._failures[job.id] = outcome
        if outcome is not last:
            jobs.post(self._home, f"job_{outcome}", job.seat, job=job.id, command=job.command, reason=reason)
            self._report(action)
        return action
