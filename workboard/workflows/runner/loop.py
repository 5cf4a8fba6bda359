"""The runner's loop. Each round lists the eligible work and claims some of it for every free slot."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from workboard.adapters.host.processes import uptime
from workboard.core.claims import Timing
from workboard.core.errors import InvalidError, RefusedError, WorkboardError
from workboard.core.rests import Limit
from workboard.core.roster.model import RunnerPolicy
from workboard.core.units import format_duration
from workboard.workflows.runner.health import Count
from workboard.workflows.runner.job import AgentJob, Keepalive, RunnerContext, RunResult
from workboard.workflows.runner.work import Item, RunOutcome, SeatBusyError

# An agent whose login has lapsed fails on everything. It must not use up the whole backlog's attempts in a minute.
_CRASHES_BEFORE_PAUSE = 5
_LONGEST_PAUSE = 900
_SKIP_AFTER_FAILED_START = 300
_RUNS_KEPT = 1_000
# A busy board has many events a second, and a round that the gates refuse reads meters.
_AFTER_REFUSAL = 0.5

# Given the agents that run and when the last one started, raises RefusedError if no other should start.
# It returns a refusal that holds back only the items that can wait.
Gates = Callable[[int, datetime | None], RefusedError | None]


class Loop:
    """Keeps a runner's slots filled until it is stopped, or with `once` until each item has been tried."""

    def __init__(self, runner: RunnerContext, policy: RunnerPolicy, timing: Timing, gates: Gates, once: bool) -> None:
        assert policy.interval
        self._runner = runner
        self._policy = policy
        self._interval = policy.interval.total_seconds()
        self._timing = timing
        self._gates = gates
        self._stop = runner.stop
        self._once = once
        # A row that is free again was returned or answered. A forge may go on listing an issue that is finished.
        self._returns_by_event = runner.provider.has_board and not once
        self._jobs: dict[int, tuple[AgentJob, Future[list[RunResult]]]] = {}
        self._skip_until: dict[str, float] = {}
        self._runs: list[RunResult] = []
        self._obstacle: WorkboardError | None = None
        self._unavailable: WorkboardError | None = None
        self._last_start: datetime | None = None
        self._worked = False
        self._crashes = 0
        self._paused_until = 0.0
        self._reported: tuple[tuple[str, ...], str | None] = (), None
        self._report_due = 0.0
        self._limits = 0
        self._rests_until = 0.0

    def run(self) -> list[RunResult]:
        with ThreadPoolExecutor(self._policy.max_agents) as pool:
            try:
                while not self._stop.given:
                    self._collect()
                    self._round(pool)
                    self._report()
                    if not self._jobs and (
                        self._once or self._stop.draining or isinstance(self._obstacle, InvalidError)
                    ):
                        break
                    if self._obstacle:
                        time.sleep(min(self._interval, _AFTER_REFUSAL))
                    self._stop.sleep(self._interval)
            finally:
                interrupted = self._stop.given or self._stop.draining
                self._stop.give()
        self._collect()
        self._report()
        error = self._obstacle or self._unavailable
        if error and not interrupted and (isinstance(error, InvalidError) or not self._worked):
            raise error
        return self._runs

    def _round(self, pool: ThreadPoolExecutor) -> None:
        self._skip_until = {key: until for key, until in self._skip_until.items() if until > uptime()}
        earlier, self._obstacle = self._obstacle, None
        try:
            while len(self._jobs) < self._policy.max_agents and not (self._stop.given or self._stop.draining):
                if not (queue := self._runner.provider.candidates(self._skip_until)):
                    break
                self._require_no_pause()
                paced = self._gates(len(self._jobs), self._last_start)
                if paced and not (queue := [item for item in queue if not item.can_wait]):
                    raise paced
                slot = min(set(range(self._policy.max_agents)) - self._jobs.keys())
                if held := self._claim_batch(queue, slot):
                    job, self._last_start = AgentJob(self._runner, held), datetime.now(UTC)
                    self._jobs[slot] = job, pool.submit(job.run)
                    self._jobs[slot][1].add_done_callback(lambda _: self._stop.wake())
        except WorkboardError as error:
            self._obstacle = error
            if not isinstance(error, RefusedError | InvalidError):
                self._runner.counters.add(Count.UNAVAILABLE)
            if not earlier or earlier.code != error.code:
                self._runner.journal.warn(f"starting nothing ({error.code}): {error.with_hint}")

    def _claim_batch(self, queue: Sequence[Item], slot: int) -> list[Keepalive]:
        """Claim work for one agent. It shares a worktree, so it has one repository and one starting point."""
        together, size = self._runner.provider.claims_together, self._policy.batch
        held: list[Keepalive] = []
        for at, item in enumerate(queue):
            if self._stop.given or len(held) == (1 if together else size):
                break
            if not held or item.repo == held[0].claim.items[0].repo:
                alike = [other for other in queue[at:] if (other.repo, other.start) == (item.repo, item.start)]
                wanted = alike[:size] if together else [item]
                try:
                    if kept := self._claim(wanted, slot):
                        held.append(kept)
                except WorkboardError:
                    if not held:
                        raise
                    break  # what is won already is being renewed, and only a job gives it up
        return held

    def _claim(self, items: Sequence[Item], slot: int) -> Keepalive | None:
        key, counters = items[0].key, self._runner.counters
        asked_at = uptime()
        try:
            claim = self._runner.provider.acquire(items, slot)
        except (SeatBusyError, InvalidError):
            raise
        except RefusedError as refusal:
            counters.add(Count.CONTENDED)
            if refusal.code in ("bad_claim", "attempts"):
                self._runner.journal.warn(refusal.with_hint)
        except WorkboardError as error:
            self._unavailable = error
            counters.add(Count.UNAVAILABLE)
            self._runner.journal.warn(f"{key} unavailable, skipped: {error.with_hint}")
        else:
            counters.add(Count.WON, len(claim.items))
            self._skip_until |= {item.key: math.inf for item in claim.items}
            return Keepalive(claim, self._timing, asked_at)
        self._skip(key)
        return None

    def _collect(self) -> None:
        for slot, (job, future) in list(self._jobs.items()):
            if future.done():
                del self._jobs[slot]
                runs = future.result()
                for run in runs:
                    self._skip(run.key, _SKIP_AFTER_FAILED_START if job.error else 0)
                    if run.outcome in (RunOutcome.COMPLETED, RunOutcome.SET_ASIDE) and self._returns_by_event:
                        del self._skip_until[run.key]
                self._unavailable = job.error or self._unavailable
                self._worked |= job.error is None
                self._runs = [*self._runs, *runs][-_RUNS_KEPT:]
                self._count_crash(runs)
                if not self._runner.provider.has_board:
                    self._rest(job.limit if any(run.outcome is RunOutcome.STOPPED for run in runs) else None)

    def _skip(self, key: str, at_least: float = 0) -> None:
        self._skip_until[key] = math.inf if self._once else uptime() + max(self._interval, at_least)

    def _count_crash(self, runs: Sequence[RunResult]) -> None:
        crashed = any(run.exit_code and run.outcome in (RunOutcome.FAILED, RunOutcome.EXHAUSTED) for run in runs)
        self._crashes = self._crashes + 1 if crashed else 0
        doublings = min(self._crashes - _CRASHES_BEFORE_PAUSE + 1, 20)
        self._paused_until = uptime() + min(self._interval * 2**doublings, _LONGEST_PAUSE) if doublings > 0 else 0

    def _rest(self, limit: Limit | None) -> None:
        """Rest this runner alone, having no board on which to rest its account."""
        self._limits = self._limits + 1 if limit else 0
        if limit:
            until_reset = (limit.resets_at - datetime.now(UTC)).total_seconds() if limit.resets_at else 0
            back_off = min(self._interval * 2 ** min(self._limits, 20), _LONGEST_PAUSE)
            self._rests_until = uptime() + max(until_reset, back_off)

    def _require_no_pause(self) -> None:
        if (left := self._rests_until - uptime()) > 0:
            rest = format_duration(timedelta(seconds=left))
            raise RefusedError("budget", f"an agent ran into a limit; the next starts in {rest}")
        if not self._once and (left := self._paused_until - uptime()) > 0:
            pause = format_duration(timedelta(seconds=left))
            message = f"{self._crashes} agents in a row have failed; the next starts in {pause}"
            raise RefusedError("failing", message, f"See {self._runs[-1].log}")

    def _report(self) -> None:
        working_on = tuple(key for job, _ in self._jobs.values() for key in job.keys)
        activity = working_on, self._obstacle.message if self._obstacle else None
        if activity != self._reported or uptime() >= self._report_due:  # most wakes are for others' events
            self._runner.counters.set_activity(*activity)
            self._reported, self._report_due = activity, uptime() + self._interval
        if counted := self._runner.counters.since_last_report():
            self._runner.journal.say(f"claims ({self._runner.counters.health.provider}): {counted}")
