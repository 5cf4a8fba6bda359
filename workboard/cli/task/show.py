from workboard.board import rows
from workboard.cli import options, render
from workboard.cli.frame import commands, session
from workboard.cli.output import reply
from workboard.workflows.work.next_step import next_step

app = commands()


@app.command()
def show(row: options.RowId) -> None:
    """Show all that it takes to start on a row."""
    found = rows.show(session().board, row)
    step = next_step(found)
    reply({"row": found, "next": step}, *render.full_row(found), *([f"\nNext: {step}"] if step else []))
