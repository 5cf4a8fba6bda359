from workboard.cli.frame import commands, session
from workboard.cli.output import reply
from workboard.workflows.setup import database

app = commands("Look after the Postgres that holds the board.")


@app.command()
def url() -> None:
    """Print the board's URL, for psql."""
    found = database.url(session())
    reply({"url": found}, found)


@app.command()
def start() -> None:
    """Start the private server."""
    changed = database.start(session())
    reply({"running": True, "changed": changed}, "started" if changed else "already running")


@app.command()
def stop() -> None:
    """Stop the private server, until a command next needs it."""
    changed = database.stop(session())
    reply({"running": False, "changed": changed}, "stopped" if changed else "already stopped")


@app.command()
def status() -> None:
    """Show the server and the schema's level. Exits 69 if the server is down."""
    found = database.status(session())
    where = f"the private server (pid {found.pid}), data in {found.data}" if found.private else found.address
    schema = "needs `workboard db upgrade`" if found.needs_upgrade else "up to date"
    reply(vars(found), f"running: Postgres {found.postgres}, {where}", f"schema: level {found.schema}, {schema}")


@app.command()
def upgrade() -> None:
    """Bring the schema up to this release."""
    done = database.upgrade(session())
    change = f"was upgraded from level {done.before} to" if done.after > done.before else "is up to date, at level"
    reply(vars(done), f"the schema {change} {done.after}")
