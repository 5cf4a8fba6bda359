from typing import Annotated

import typer

from workboard.cli import options
from workboard.cli.frame import commands, session
from workboard.cli.output import reply
from workboard.workflows.work import verbs

app = commands()


@app.command()
def note(row: options.RowId, text: Annotated[str, typer.Argument(metavar="TEXT", help="The note.")]) -> None:
    """Leave a note on a row, for whoever reads it next."""
    reply(verbs.note(session(), row, text)._asdict(), f"noted on row {row}")
