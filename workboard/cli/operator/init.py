from typing import Annotated

import typer

from workboard.cli.frame import commands, session
from workboard.cli.output import reply, warn

app = commands()


@app.command()
def init(
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="Use this Postgres database, not a private server.")
    ] = None,
) -> None:
    """Set up the board and sync the roster. Safe to repeat."""
    from workboard.workflows.setup.init import init  # it loads Alembic, which `workboard --help` has no use for

    done = init(session(), url)
    for warning in done.warnings:
        warn(warning)
    where = "its private server" if done.private else done.address
    reply(
        vars(done),
        f"{'created' if done.created else 'found'} the board on {where}",
        f"roster: {done.roster}",
        *(["Next: list your repositories and seats there, then run `workboard roster sync`."] if done.created else []),
    )
