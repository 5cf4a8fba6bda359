from workboard.cli import options, render
from workboard.cli.frame import commands, session
from workboard.cli.output import reply
from workboard.workflows.work import verbs

app = commands()


@app.command()
def show(row: options.RowId) -> None:
    """Show all that it takes to start on a row."""
    shown = verbs.show(session(), row)
    reply(shown._asdict(), *render.full_row(shown.row), *([f"\nNext: {shown.next}"] if shown.next else []))
