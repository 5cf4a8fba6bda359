from typing import Annotated

import typer

from workboard.cli import options
from workboard.cli.frame import commands, session
from workboard.cli.output import reply
from workboard.core.leases import name_rows
from workboard.core.reviews import Decision
from workboard.workflows.review import verdicts

app = commands()


@app.command()
def review(
    row: options.RowId,
    verdict: Annotated[Decision, typer.Option(help="A request for changes returns the row.")],
    commit: Annotated[str, typer.Option(metavar="SHA", help="The commit that you read, all 40 characters.")],
    comment: Annotated[str, typer.Option(metavar="TEXT", help="What to change, or anything else to say.")] = "",
) -> None:
    """Give your verdict on a row in review. Needs no lease."""
    given = verdicts.review(session(), row, verdict, commit, comment)
    said = "approved" if verdict is Decision.APPROVE else "asked for changes to"
    lines = [f"{said} {name_rows(given.rows)} at {given.commit} {given.url or ''}".rstrip()]
    if given.review_row:
        lines.append(f"review row {given.review_row} is done, and needs no release")
    reply(given._asdict(), *lines)
