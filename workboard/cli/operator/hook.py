from typing import Annotated

import typer

from workboard.cli import hook_entry, output
from workboard.cli.frame import commands
from workboard.core.errors import InvalidError

app = commands()


@app.command()
def hook(vendor: Annotated[str, typer.Argument(metavar="VENDOR", help="The agent program that calls.")]) -> None:
    """Take an agent's event from standard input. `setup` installs this."""
    # Only a call with options comes this way: see `main.workboard`.
    answer = hook_entry.answer(vendor)
    if answer.exit_code:
        raise InvalidError("chained_release", answer.stderr.removeprefix("refused: "))
    if answer.stderr:
        output.warn(answer.stderr)
    output.reply({"output": answer.stdout}, *filter(None, [answer.stdout]))
