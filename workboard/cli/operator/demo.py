"""`workboard demo`."""

from workboard.cli import output
from workboard.cli.frame import commands
from workboard.workflows.demo import play

app = commands()


@app.command()
def demo() -> None:
    """Run scripted seats on a throwaway board and repository, then remove it all."""
    result = play.demo(output.say)
    output.reply({"race": result.race, "rows": result.rows})
