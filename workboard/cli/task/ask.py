from typing import Annotated

import typer

from workboard.cli import options
from workboard.cli.frame import commands, session
from workboard.cli.output import reply
from workboard.core.leases import name_rows
from workboard.workflows.work import inbox

app = commands()


@app.command()
def ask(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The question. Its first line is its title.")],
    row: Annotated[int | None, options.row_option("The row to block. Default: the rows that you hold.")] = None,
    unit: options.Unit = None,
) -> None:
    """File a question for the operator, and block your row on it."""
    asked = inbox.ask(session(), text, row=row, unit=unit)
    holding = f", which holds back {name_rows(asked.blocked)}" if asked.blocked else ""
    wait = "To wait for the answer: work-task watch inbox"
    reply(asked._asdict(), f"asked as question {asked.row.id}{holding}", wait)
