import os
import sys
from typing import Annotated

import typer

from workboard.cli.frame import commands, session
from workboard.cli.operator import _live, _top_tables
from workboard.cli.output import reply, wants_json
from workboard.core.answers import plain
from workboard.workflows.dashboard.refresher import snapshot

app = commands()


@app.command()
def top(once: Annotated[bool, typer.Option("--once", help="Print one snapshot, as in a pipe.")] = False) -> None:
    """Watch what needs you, then the seats, leases, queues, budgets and memory. Press q to leave."""
    if once or wants_json() or not sys.stdout.isatty() or os.environ.get("TERM") == "dumb":
        overview = snapshot(session())
        reply(plain(overview), *_top_tables.printed(overview))
    else:
        from workboard.cli.operator import _top_screen

        _top_screen.show(session())
        _live.leave()
