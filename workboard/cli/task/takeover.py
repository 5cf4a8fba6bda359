from typing import Annotated

import typer

from workboard.cli import options, render
from workboard.cli.frame import commands, session
from workboard.cli.output import reply, warn
from workboard.core.units import parse_duration
from workboard.workflows.watch.takeover import takeover as take_over

app = commands()


@app.command()
def takeover(
    row: options.RowId,
    window: Annotated[str, typer.Option(metavar="DURATION", help="How long the holder gets. 60m at least.")] = "60m",
    wait: Annotated[bool, typer.Option("--wait", help="Stay until the row is taken or shows progress.")] = False,
    unit: options.Unit = None,
) -> None:
    """Take a stalled row, once its holder has had notice and made no progress."""
    lease, notices = take_over(session(), row, window=parse_duration(window), unit=unit, wait=wait, warn=warn)
    reply({"lease": lease, "notices": notices}, *render.lease_lines(lease, notices))
