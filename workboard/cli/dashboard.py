"""The command that shows the whole board: `top`."""

import os
import sys
from typing import Annotated

import typer

from workboard.cli import output
from workboard.cli.frame import session
from workboard.cli.output import reply, wants_json
from workboard.core.answers import plain
from workboard.workflows.dashboard.overview import snapshot
from workboard.workflows.seats.permissions import note_shown


def top(once: Annotated[bool, typer.Option("--once", help="Print one snapshot, as in a pipe.")] = False) -> None:
    """Watch what needs you, then the seats, leases, queues, budgets and memory. Press q to leave."""
    from workboard.cli import top as screen  # it loads Rich

    if once or wants_json() or not sys.stdout.isatty() or os.environ.get("TERM") == "dumb":
        overview = snapshot(session())
        note_shown(session(), overview.needs)
        reply(plain(overview), *screen.printed(overview))
    else:
        screen.show(session())
        output.exit_now()
