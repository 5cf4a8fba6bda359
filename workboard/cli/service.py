"""`workboard service`: the autopilot under systemd or launchd."""

from typing import Annotated

import typer

from workboard.cli.frame import group, session
from workboard.cli.output import reply, warn
from workboard.workflows.setup import service

app = group("Run the autopilot after every reboot, under systemd or launchd.")


@app.command()
def install(
    env: Annotated[
        list[str] | None, typer.Option("--env", metavar="NAME", help="Also save this variable, such as an API key.")
    ] = None,
) -> None:
    """Write the service, with your board, PATH and forge tokens, and start it. Safe to repeat."""
    done = service.install(session(), env or ())
    warn(*done.warnings)
    ending = _left(done) or [f"started {done.name}. Check it: workboard service status"]
    reply(vars(done), *(f"wrote {path}" for path in done.files), f"saved {', '.join(done.variables)}", *ending)


@app.command()
def uninstall() -> None:
    """Stop the autopilot and remove the service. Seats and Postgres keep running."""
    done = service.uninstall(session().settings)
    warn(*done.warnings)
    reply(vars(done), *[f"removed {path}" for path in done.files] or [f"{done.name} is not installed"], *_left(done))


@app.command()
def status() -> None:
    """Say whether the service is installed and running, and where its log is."""
    found = service.status(session().settings)
    warn(*found.warnings)
    if not found.installed:
        reply(vars(found), f"{found.name} is not installed. Install it: workboard service install")
        return
    now = "is running" if found.running else "is not running"
    later = "starts by itself" if found.starts_by_itself else "won't start by itself"
    reply(vars(found), f"{found.name} {now}, and {later} after a reboot", f"file: {found.path}", f"log: {found.log}")


def _left(done: service.ServiceChange) -> list[str]:
    return ["Not finished. Left to run:", *(f"  {command}" for command in done.left)] if done.left else []
