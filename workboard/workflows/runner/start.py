"""Check a runner's settings, put its parts together, and run it."""

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from workboard.core.claims import Timing
from workboard.core.errors import InvalidError, RefusedError
from workboard.core.roster.model import ClaimProvider, ClaimsPolicy, RunnerPolicy
from workboard.core.units import format_duration
from workboard.vendors.environment import agent_environment
from workboard.workflows.gates.readings import admit_run
from workboard.workflows.limits import budget
from workboard.workflows.runner.health import RunnerHealth, counting
from workboard.workflows.runner.job import RunnerContext, RunResult
from workboard.workflows.runner.loop import Loop
from workboard.workflows.runner.ref_claims import holder_name
from workboard.workflows.runner.work import Journal, Provider, Stop, overridden
from workboard.workflows.usage.collect import collect
from workboard.workflows.work.session import Session

_INTERVALS = {ClaimProvider.BOARD: timedelta(seconds=5), ClaimProvider.GIT_REF: timedelta(seconds=30)}


@dataclass(frozen=True)
class RunRequest:
    """What `workboard run` was asked. `claims` and `runner` override keys of the roster's tables of those names."""

    command: Sequence[str]
    once: bool = False
    repo: str | None = None
    claims: Mapping[str, object] = field(default_factory=dict)
    runner: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class RunnerReport:
    provider: ClaimProvider
    counters: Mapping[str, int]
    runs: list[RunResult]


def run(session: Session, request: RunRequest, journal: Journal, stop: Stop) -> RunnerReport:
    for warning in session.roster.warnings:
        journal.warn(warning)
    claims = overridden(session.roster.claims, request.claims)
    policy = overridden(session.roster.runner, request.runner)
    policy = replace(policy, interval=policy.interval or _INTERVALS[claims.provider])
    timing = Timing(claims.ttl, claims.skew).checked()
    home, seat = session.settings.home, session.seat.name
    vendor = session.roster.vendor(session.seat.vendor)
    env = agent_environment(session.settings, seat, vendor)
    command = [_program(request.command[0], env["PATH"]), *request.command[1:]]
    now = datetime.now(UTC)
    health = RunnerHealth(os.urandom(6).hex(), seat, holder_name(home), claims.provider, os.getpid(), now, now)
    provider, where = _provider(session, request, claims, policy, health)

    ttl, renewal, skew = map(format_duration, (timing.ttl, timing.renew_every, timing.skew))
    terms = f"ttl {ttl}, renew every {renewal}, skew {skew}{where}"
    journal.say(f"claims: {claims.provider} ({terms}), fencing on; seat {seat}, holder {health.holder}")

    def collect_usage() -> None:
        with Session(session.settings) as own:  # jobs end on threads of their own
            own.polling = True
            collect(own, seat)

    with counting(home, health, journal.warn) as counters:
        runner = RunnerContext(
            provider, command, env, home, seat, vendor, policy.timeout, counters, journal, stop, collect_usage
        )

        def gates(running: int, last_start: datetime | None) -> RefusedError | None:
            if claims.provider is ClaimProvider.BOARD:
                budgets = budget.read_here(session, session.seat)
            else:
                budgets = budget.read_alone(session, session.seat, running, last_start)
            admit_run(session, session.seat, budgets)
            return budgets.pace_refusal(session.seat)

        session.polling = not request.once
        with _woken_by_events(session, stop) if provider.has_board and not request.once else nullcontext():
            runs = Loop(runner, policy, timing, gates, once=request.once).run()
        return RunnerReport(claims.provider, counters.health.counters, runs)


def _woken_by_events(session: Session, stop: Stop) -> AbstractContextManager[None]:
    from workboard.board.listener import waking

    return waking(session.board.url, stop.wake)


def _provider(
    session: Session, request: RunRequest, claims: ClaimsPolicy, policy: RunnerPolicy, health: RunnerHealth
) -> tuple[Provider, str]:
    """Make the provider, and what the start-up line adds about it. Neither loads the other's libraries."""
    if claims.provider is ClaimProvider.BOARD:
        from workboard.workflows.runner.rows import Rows

        if request.claims.get("remote") or request.claims.get("ref_prefix"):
            raise InvalidError("usage", "--remote and --ref-prefix go with --claims git-ref")
        return Rows(session, health.id, request.repo, policy, claims.ttl), ""

    from workboard.workflows.runner.issues import Issues, trackers

    found = trackers(session, request.repo, claims, policy, holder=health.holder, runner=health.id)
    remotes = ", ".join(sorted({tracker.claims.remote.shown for tracker in found.values()}))
    return Issues(found, session.seat, session.settings.home), f", remote {remotes}, prefix {claims.ref_prefix}"


def _program(name: str, path: str) -> str:
    """Find the agent's program now, so that a misspelt command doesn't get as far as claiming work."""
    found = shutil.which(name, path=path)
    if found is None:
        raise InvalidError(
            "no_command", f"{name!r} is not a program that can be run", "The agent's command goes after --."
        )
    return str(Path(found).absolute())
