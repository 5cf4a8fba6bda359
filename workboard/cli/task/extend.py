from typing import Annotated

import typer

from workboard.cli import options, render
from workboard.cli.frame import commands, session
from workboard.cli.output import reply
from workboard.core.durations import parse_duration
from workboard.workflows.work import leases

app = commands()


@app.command()
def extend(
    term: Annotated[str, typer.Option("--for", metavar="TERM", help="From 1s to 24h, counted from now.")] = "2h",
    fence: options.Fence = None,
    unit: options.Unit = None,
) -> None:
    """Keep your lease for another term."""
    lease = leases.extend(session(), term=parse_duration(term), fence=fence, unit=unit)
    reply({"lease": lease}, render.lease_line(lease))
