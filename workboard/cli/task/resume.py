from workboard.cli import render
from workboard.cli.frame import commands, session
from workboard.cli.output import reply
from workboard.workflows.work import leases

app = commands()


@app.command()
def resume() -> None:
    """Carry on the seat's lease after the process that held it has died."""
    resumed = leases.resume(session())
    data = {
        "lease": resumed[0].lease,
        "leases": [taken.lease for taken in resumed],
        "notices": [notice for taken in resumed for notice in taken.notices],
    }
    reply(data, *(line for taken in resumed for line in render.lease_lines(*taken)))
