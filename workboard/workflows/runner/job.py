"""One agent, from its claims being won to their being given up.

The claims are renewed while it works. Each renewal moves the deadline that its supervisor holds, so the agent is dead
before anyone else can win its work, even if this process hangs.
"""

import math
import os
import re
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from workboard.adapters.host.jobs import governed
from workboard.adapters.host.keeper import Exit, ExitCause, KeeperOrder
from workboard.adapters.host.processes import uptime
from workboard.adapters.host.supervisor import Supervised
from workboard.core import state
from workboard.core.claims import Timing
from workboard.core.errors import LeaseLostError, UnavailableError, WorkboardError
from workboard.core.files import write_whole
from workboard.core.rests import Limit
from workboard.core.roster.vendor import Vendor
from workboard.core.units import format_duration
from workboard.vendors import meter
from workboard.vendors.program import find_program
from workboard.workflows.runner.health import Count, HealthCounters
from workboard.workflows.runner.work import Assignment, Claim, Journal, Provider, RunOutcome, Settled, Stop
from workboard.workflows.seats import detect
from workboard.workflows.usage import marks

_CHECK_EVERY = 1.0
_LONGEST_STOP = 120.0
BRIEF_FILE = "{brief}"
_POLL = 0.2
_COUNTED_AS = {
    RunOutcome.COMPLETED: (Count.RELEASED, Count.COMPLETED),
    RunOutcome.SET_ASIDE: (Count.RELEASED,),
    RunOutcome.FAILED: (Count.RELEASED, Count.FAILED),
    RunOutcome.EXHAUSTED: (Count.RELEASED, Count.FAILED),
    RunOutcome.STOPPED: (Count.RELEASED,),
    RunOutcome.FENCED: (Count.FENCED,),
    RunOutcome.LOST: (Count.LOST,),
}


class Keepalive:
    """Renews one claim on a thread of its own, so that a renewal that hangs delays nothing else.

    `deadline` is the `uptime` by which work under the claim must have stopped. It counts from before a request was
    sent: the provider's term began no earlier, however late the answer came.
    """

    deadline: float
    _due: float
    _next_try: float

    def __init__(self, claim: Claim, timing: Timing, asked_at: float) -> None:
        self.claim = claim
        self.loss: LeaseLostError | None = None
        self.last_error: str | None = None
        self.given_back = False
        self._timing = timing
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._granted(asked_at)
        threading.Thread(target=self._run, daemon=True).start()

    def confirm(self) -> bool:
        """Whether work may start: a claim that is due for renewal is renewed first."""
        if uptime() >= self._due and self._lock.acquire(timeout=max(0, self.deadline - uptime())):
            try:
                self._step(at_once=True)
            finally:
                self._lock.release()
        return self.loss is None and not self.given_back and uptime() < self._due

    def stop(self) -> bool:
        """Stop renewing. False if a renewal hangs, so that the claim can't be touched."""
        self._closed.set()
        idle = self._lock.acquire(timeout=min(max(_CHECK_EVERY, self.deadline - uptime()), _LONGEST_STOP))
        if idle:
            self._lock.release()
        return idle

    def _run(self) -> None:
        # Short waits, since a long one would not count the time that the machine was suspended.
        while not self._closed.wait(min(_CHECK_EVERY, self._timing.retry_every.total_seconds())):
            with self._lock:
                self._step(at_once=False)

    def _step(self, *, at_once: bool) -> None:
        if self._closed.is_set() or self.loss or self.given_back:
            return
        asked_at = uptime()
        try:
            if (seconds := self.claim.linger()) is not None:
                self.given_back = True
                self.deadline = min(self.deadline, asked_at + seconds)
            elif asked_at >= self._due and (at_once or asked_at >= self._next_try):
                self._next_try = asked_at + self._timing.retry_every.total_seconds()
                self.claim.renew()
                self._granted(asked_at)
        except LeaseLostError as loss:
            self.loss = loss
        except (WorkboardError, OSError) as error:
            self.last_error = str(error)

    def _granted(self, asked_at: float) -> None:
        self.last_error = None
        self.deadline = asked_at + self._timing.kill_after.total_seconds()
        self._due = self._next_try = asked_at + self._timing.renew_every.total_seconds()


@dataclass(frozen=True)
class RunResult:
    """What became of one item. `exit_code` is unset if the agent never started, or was killed by the runner."""

    key: str
    outcome: RunOutcome
    detail: str
    exit_code: int | None
    log: Path


@dataclass(frozen=True)
class RunnerContext:
    """What all of a runner's jobs share."""

    provider: Provider
    command: Sequence[str]
    env: dict[str, str]
    home: Path
    seat: str
    vendor: Vendor
    timeout: timedelta | None
    counters: HealthCounters
    journal: Journal
    stop: Stop
    collect_usage: Callable[[], object]


class AgentJob:
    """Runs one agent on the claims won for it. `error` says why it could not start, `limit` what cut it short."""

    def __init__(self, runner: RunnerContext, held: Sequence[Keepalive]) -> None:
        self.keys = _keys(held)
        self.error: WorkboardError | None = None
        self.limit: Limit | None = None
        self._runner = runner
        self._held = held
        self._folder = _new_run(runner.home, self.keys[0])
        self._log = self._folder / state.RUN_LOG
        self._started: list[Keepalive] = []
        self._exit: Exit | None = None
        self._mark: marks.Mark | None = None

    def run(self) -> list[RunResult]:
        failure = None
        try:
            failure = self._work()
        except (WorkboardError, OSError) as error:
            self.error = error if isinstance(error, UnavailableError) else UnavailableError("not_started", str(error))
            self._runner.counters.add(Count.UNAVAILABLE, len(self.keys))
            self._runner.journal.warn(f"{', '.join(self.keys)} not started: {error}")
        finally:
            settled = [(kept, result) for kept in self._held for result in self._settle(kept, failure)]
        if self._mark:
            marks.leave(self._runner.home, self._runner.seat, self._mark._replace(kind=marks.TURN_END, at=time.time()))
            self._runner.collect_usage()
        code = self._exit.code if self._exit else None
        return [RunResult(*result, code if kept in self._started else None, self._log) for kept, result in settled]

    def _work(self) -> str | Limit | None:
        """Run the agent. Returns why what it left unfinished has failed, or None if the work is not to blame."""
        runner = self._runner
        self._folder.mkdir(mode=0o700, parents=True)
        self._log.touch(mode=0o600)
        meter.follow(runner.home, runner.seat, self._log)
        place = runner.provider.prepare([kept.claim for kept in self._held], self._folder)
        # Claiming the rest of a batch, and the checkout, took time.
        self._started = [kept for kept in self._held if kept.confirm()]
        if not self._started or runner.stop.given:
            return None
        assignment = runner.provider.assign([kept.claim for kept in self._started], place)
        if assignment.fence:
            self._mark_start(assignment.fence)
        with Supervised(self._order(assignment)) as agent:
            runner.journal.say(f"{', '.join(_keys(self._started))} started in {assignment.folder}; log {self._log}")
            # A git-ref claim is no lease: naming the seat would have the governor ask a board before it thaws.
            seat, fence, argv = runner.seat if assignment.fence else None, assignment.fence, runner.command
            with governed(runner.home, agent.tree, agent.pid, argv, seat=seat, fence=fence, reaper=agent.reaper):
                failure = self._supervise(agent)
                self._exit = agent.kill()
        if not self._exit.all_gone:
            runner.journal.warn(f"some of the processes that {', '.join(self.keys)} started can't be killed")
        if failure is None:
            return None
        with suppress(OSError):  # an agent may delete its log
            self.limit = detect.in_log(self._log, runner.vendor, assignment.brief)
        return self.limit or f"{failure}; log {self._log}"

    def _mark_start(self, fence: int) -> None:
        """Say whose usage the log will have, so that it is counted even if this runner dies."""
        runner = self._runner
        program = find_program(runner.vendor.profile)
        folder = str(program.config_folder(runner.env)) if program else None
        self._mark = marks.Mark(
            marks.START, time.time(), runner.vendor.profile, run=str(self._log), fence=fence, config_folder=folder
        )
        marks.leave(runner.home, runner.seat, self._mark)

    def _order(self, assignment: Assignment) -> KeeperOrder:
        brief = self._folder / state.RUN_BRIEF
        write_whole(brief, assignment.brief.encode(errors="replace").decode())
        items = [item for kept in self._started for item in kept.claim.items]
        about = {
            "PWD": str(assignment.folder),
            "WORKBOARD_BRIEF": str(brief),
            "WORKBOARD_KEYS": " ".join(item.key for item in items),
            "WORKBOARD_ITEMS": " ".join(str(item.number) for item in items),
        }
        return KeeperOrder(
            argv=[word.replace(BRIEF_FILE, str(brief)) for word in self._runner.command],
            cwd=str(assignment.folder),
            env={**self._runner.env, **assignment.env, **about},
            stdin=str(brief),
            log=str(self._log),
            home=str(self._runner.home),
            deadline=self._deadline(),
        )

    def _supervise(self, agent: Supervised) -> str | None:
        """Wait until the agent ends or must be killed, passing on each new deadline. Returns as `_work` does."""
        timeout = self._runner.timeout
        out_of_time = uptime() + timeout.total_seconds() if timeout else math.inf
        told = None
        while not (ended := agent.wait(_POLL)):
            if self._runner.stop.given or any(kept.loss for kept in self._started):
                return None
            if timeout and uptime() >= out_of_time:
                return f"the agent was killed after {format_duration(timeout)}"
            if told != (told := self._deadline()):
                agent.allow_until(told)
        if ended.cause is not ExitCause.EXITED:
            return None
        assert ended.code is not None
        if ended.code < 0:
            return f"the agent died of signal {-ended.code}"
        return f"the agent exited with code {ended.code} and left it unfinished"

    def _deadline(self) -> float:
        return min(kept.deadline for kept in self._started)

    def _settle(self, kept: Keepalive, failure: str | Limit | None) -> list[Settled]:
        def each(outcome: RunOutcome, detail: str) -> list[Settled]:
            return [Settled(item.key, outcome, detail) for item in kept.claim.items]

        def lost(loss: LeaseLostError) -> list[Settled]:
            return each(RunOutcome.FENCED if loss.code == "fenced" else RunOutcome.LOST, loss.message)

        idle = kept.stop()
        try:
            if kept.loss:
                results = lost(kept.loss)
            elif not idle or (uptime() >= kept.deadline and not kept.given_back):
                results = each(RunOutcome.LOST, f"it was not renewed in time: {kept.last_error or 'no answer'}")
            else:
                results = kept.claim.settle(failure if kept in self._started else None)
        except LeaseLostError as loss:
            results = lost(loss)
        except (WorkboardError, OSError) as error:
            results = each(RunOutcome.LOST, f"it could not be released, and will expire: {error}")
        if idle:
            kept.claim.close()
        for key, outcome, detail in results:
            for count in _COUNTED_AS[outcome]:
                self._runner.counters.add(count)
            journal, is_lost = self._runner.journal, outcome in (RunOutcome.FENCED, RunOutcome.LOST)
            (journal.warn if is_lost else journal.say)(f"{key} {outcome}: {detail}")
        return results


def _keys(held: Sequence[Keepalive]) -> tuple[str, ...]:
    return tuple(item.key for kept in held for item in kept.claim.items)


def _new_run(home: Path, key: str) -> Path:
    name = re.sub(r"[^\w.]+", "-", key, flags=re.ASCII)[-80:]
    return state.runs(home) / f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{name}-{os.urandom(3).hex()}"
