"""Commands for headless agents: `run`, its `health`, and its git-ref claims."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Annotated

import typer

from workboard.cli import options
from workboard.cli.frame import group, session
from workboard.cli.output import Table, reply, say, wants_json, warn
from workboard.core.roster.model import ClaimProvider
from workboard.core.text import inert, one_line
from workboard.core.units import parse_duration, to_second
from workboard.workflows.runner import claim as claiming
from workboard.workflows.runner import start
from workboard.workflows.runner.health import Count, RunnerHealth, counts_line, runners
from workboard.workflows.runner.ref_claims import RefClaim, RefClaims
from workboard.workflows.runner.work import Stop

# Each of these overrides a key of the roster's `[claims]`.
Remote = Annotated[str | None, typer.Option("--remote", metavar="URL", help="The git remote that keeps the claims.")]
Ttl = Annotated[str | None, typer.Option("--ttl", metavar="DURATION", help="How long a claim lasts. Default: 15m.")]
Skew = Annotated[str | None, typer.Option("--skew", metavar="DURATION", help="How far clocks may differ. Default: 2m.")]
Prefix = Annotated[
    str | None,
    typer.Option("--ref-prefix", metavar="PREFIX", help="Where the claims' refs lie. Default: refs/workboard/claims/."),
]

claim_app = group("Take, inspect, delete and prune git-ref claims. Needs no board.")

Key = Annotated[str, typer.Argument(metavar="KEY", help="The work key, such as github:org/repo#123.")]


def _duration(text: str | None) -> timedelta | None:
    return None if text is None else parse_duration(text)


def run(
    command: Annotated[
        list[str], typer.Argument(metavar="CMD...", help="The agent, after --. Its input is the brief.")
    ],
    once: Annotated[bool, typer.Option("--once", help="Try each eligible item once, then exit.")] = False,
    claims: Annotated[
        ClaimProvider | None, typer.Option(help="Take the board's rows, or a forge's issues by git-ref claims.")
    ] = None,
    repo: options.RepoFilter = None,
    label: Annotated[list[str] | None, typer.Option(metavar="LABEL", help="Only work with this label.")] = None,
    max_agents: Annotated[int | None, typer.Option(metavar="N", help="Agents at once. Default: 1.")] = None,
    batch: Annotated[int | None, typer.Option(metavar="N", help="Items for one agent. Default: 1.")] = None,
    max_attempts: Annotated[int | None, typer.Option(metavar="N", help="Failures of one item. Default: 3.")] = None,
    interval: Annotated[
        str | None, typer.Option(metavar="DURATION", help="The wait between rounds. Default: 5s; for issues 30s.")
    ] = None,
    timeout: Annotated[str | None, typer.Option(metavar="DURATION", help="Kill an agent after this long.")] = None,
    remote: Remote = None,
    ttl: Ttl = None,
    skew: Skew = None,
    prefix: Prefix = None,
) -> None:
    """Claim eligible work and run a headless agent on it, which is killed if the claim is lost."""
    request = start.RunRequest(
        command,
        once,
        repo,
        claims={
            "provider": claims,
            "ttl": _duration(ttl),
            "skew": _duration(skew),
            "remote": remote,
            "ref_prefix": prefix,
        },
        runner={
            "labels": tuple(label) if label else None,
            "max_agents": max_agents,
            "batch": batch,
            "max_attempts": max_attempts,
            "interval": _duration(interval),
            "timeout": _duration(timeout),
        },
    )
    with stop_on_signals() as stop:
        report = start.run(session(), request, LiveJournal(), stop)
    reply(vars(report), *([] if report.runs else ["nothing was started"]))


class LiveJournal:
    """Prints the lines of a command that runs for long. Under --json they go to standard error."""

    def say(self, line: str) -> None:
        if wants_json():
            sys.stderr.write(f"{inert(one_line(line))}\n")
        else:
            say(one_line(line))

    def warn(self, line: str) -> None:
        warn(one_line(line))


@contextmanager
def stop_on_signals() -> Iterator[Stop]:
    """Turn the first signal into an order to stop, and SIGUSR1 into one to drain. A second stops the process dead."""
    stop = Stop()

    def handle(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.give()

    # One that is ignored, as under nohup, stays ignored.
    heeded = [
        each for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) != signal.SIG_IGN
    ]
    earlier = {number: signal.signal(number, handle) for number in heeded}
    earlier[signal.SIGUSR1] = signal.signal(signal.SIGUSR1, lambda *_: stop.drain())
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def health() -> None:
    """Show the counters of this machine's runners, and of the last few that have stopped."""
    found = runners(session().settings.home)
    totals = {count: sum(runner.counters.get(count, 0) for runner in found) for count in Count}
    reply({"runners": found, "counters": totals}, *(map(_health_lines, found) if found else ["no runner has run here"]))


def _health_lines(runner: RunnerHealth) -> str:
    state = f"running as pid {runner.pid}" if runner.running else "stopped"
    lines = [
        f"{runner.seat} ({runner.provider}), started {to_second(runner.started_at)}, {state}",
        counts_line(runner.counters) or "nothing counted",
        runner.working_on and f"working on {', '.join(runner.working_on)}",
        runner.waiting and f"waiting: {runner.waiting}",
    ]
    return "\n  ".join(line for line in lines if line)


@claim_app.command()
def acquire(key: Key, remote: Remote = None, ttl: Ttl = None, skew: Skew = None, prefix: Prefix = None) -> None:
    """Claim a key. Exits 0 for won, 1 for held, 69 for unavailable."""
    won = claiming.acquire(session(), _claims(remote, ttl, skew, prefix), key)
    reply({"claim": won}, f"won {key} as {won.holder} until {_expiry(won)}")


@claim_app.command()
def show(key: Key, remote: Remote = None, ttl: Ttl = None, skew: Skew = None, prefix: Prefix = None) -> None:
    """Show the claim on a key, if there is one."""
    found = _claims(remote, ttl, skew, prefix).find(key)
    reply({"claim": found}, *([_table([found]), f"ref {found.ref}"] if found else [f"{key} is not claimed"]))


@claim_app.command()
def release(
    key: Key,
    remote: Remote = None,
    ttl: Ttl = None,
    skew: Skew = None,
    prefix: Prefix = None,
    expect: Annotated[
        str | None, typer.Option(metavar="SHA", help="Delete anyone's claim, if it is this commit.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Delete anyone's claim, as it is now.")] = False,
) -> None:
    """Delete this machine's claim on a key, or an expired one."""
    gone = claiming.release(session(), _claims(remote, ttl, skew, prefix), key, expect=expect, force=force)
    reply({"claim": gone}, f"released {key}" if gone else f"{key} is not claimed")


@claim_app.command()
def ls(remote: Remote = None, skew: Skew = None, prefix: Prefix = None) -> None:
    """List the claims on a remote."""
    found = _claims(remote, None, skew, prefix).all()
    reply({"claims": found}, _table(found) if found else "no claims")


@claim_app.command()
def prune(remote: Remote = None, skew: Skew = None, prefix: Prefix = None, dry_run: options.DryRun = False) -> None:
    """Delete the claims that are past their expiry and the skew."""
    done = claiming.prune(_claims(remote, None, skew, prefix), dry_run=dry_run)
    for claim in done.strange:
        warn(f"left alone, as it is {claim.state}: {claim.key or claim.ref} at {claim.commit}")
    summary = f"{'would prune' if dry_run else 'pruned'} {len(done.pruned)}, live {done.live}"
    reply(vars(done), *([_table(done.pruned)] if done.pruned else []), summary)


def _claims(remote: str | None, ttl: str | None, skew: str | None, prefix: str | None) -> RefClaims:
    return claiming.connect(session(), warn, remote=remote, ttl=_duration(ttl), skew=_duration(skew), ref_prefix=prefix)


def _table(claims: list[RefClaim]) -> Table:
    lines = [(claim.key or claim.ref, claim.state, claim.holder, _expiry(claim), claim.commit[:12]) for claim in claims]
    return Table(("KEY", "STATE", "HOLDER", "EXPIRES", "COMMIT"), lines)


def _expiry(claim: RefClaim) -> str | None:
    return to_second(claim.expires_at) if claim.expires_at else None
