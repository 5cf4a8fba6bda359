from typing import Annotated

import typer

from workboard.cli import options
from workboard.cli.frame import commands, session
from workboard.cli.output import reply
from workboard.core.leases import name_rows
from workboard.workflows.work import inbox

app = commands()


@app.command()
def answer(
    question: Annotated[int, typer.Argument(metavar="ID", parser=options.row_id, help="The question's row.")],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The answer.")],
) -> None:
    """Answer a question: its rows are unblocked, and the asker is told."""
    answered = inbox.answer(session(), question, text)
    said = [f"question {question} is answered"]
    said += [f"unblocked {name_rows(answered.unblocked)}"] if answered.unblocked else []
    said += [f"told {', '.join(answered.woken)}"] if answered.woken else []
    reply(answered._asdict(), "; ".join(said))
