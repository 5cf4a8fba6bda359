from typing import Annotated

import typer

from workboard.board import fleet
from workboard.cli import options
from workboard.cli.frame import commands, session
from workboard.cli.output import reply
from workboard.core.fleet import Phase
from workboard.workflows.work.leases import claimant

app = commands()


@app.command()
def phase(
    row: options.RowId,
    phase: Annotated[Phase, typer.Argument(metavar="PHASE", help=f"One of {', '.join(Phase)}.")],
    fence: options.Fence = None,
) -> None:
    """Write the phase of a row that you hold into the ledger."""
    fleet.set_phase(session().board, claimant(session(), [row], fence=fence), phase)
    reply({"id": row, "phase": phase}, f"row {row} is in phase {phase}")
