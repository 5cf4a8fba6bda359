import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from workboard.cli import options, output
from workboard.cli.frame import commands, session
from workboard.cli.operator._claims import Prefix, Remote, Skew, Ttl, duration
from workboard.core.roster.model import ClaimProvider
from workboard.core.text import inert, one_line
from workboard.workflows.runner import start
from workboard.workflows.runner.loop import Stop

app = commands()


@app.command()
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
            "ttl": duration(ttl),
            "skew": duration(skew),
            "remote": remote,
            "ref_prefix": prefix,
        },
        runner={
            "labels": tuple(label) if label else None,
            "max_agents": max_agents,
            "batch": batch,
            "max_attempts": max_attempts,
            "interval": duration(interval),
            "timeout": duration(timeout),
        },
    )
    with _stop_on_signals() as stop:
        report = start.run(session(), request, _Terminal(), stop)
    output.reply(vars(report), *([] if report.runs else ["nothing was started"]))


class _Terminal:
    def say(self, line: str) -> None:
        if output.wants_json():
            sys.stderr.write(f"{inert(one_line(line))}\n")
        else:
            output.say(one_line(line))

    def warn(self, line: str) -> None:
        output.warn(one_line(line))


@contextmanager
def _stop_on_signals() -> Iterator[Stop]:
    """The first signal kills the agents and releases their claims. A second doesn't wait for the releases."""
    stop = Stop()

    def handle(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.give()

    # One that is ignored, as under nohup, stays ignored.
    heeded = [
        each for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) != signal.SIG_IGN
    ]
    earlier = {number: signal.signal(number, handle) for number in heeded}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
