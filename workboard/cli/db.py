"""`workboard db`: the Postgres that holds the board."""

from pathlib import Path
from typing import Annotated

import typer

from workboard.board import logins
from workboard.board.logins import LoginKind
from workboard.cli.frame import group, session
from workboard.cli.output import Table, reply, warn
from workboard.core.errors import InvalidError
from workboard.workflows.setup import database

app = group("Look after the Postgres that holds the board.")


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
    if done.changed and done.after == done.before:
        change = "had its functions and views renewed, at level"
    reply(vars(done), f"the schema {change} {done.after}")


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Where to write it.")],
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write the whole board to a file, while seats go on working."""
    from workboard.workflows.setup import backups  # it loads Alembic

    done = backups.backup(session(), file, force=force)
    reply(vars(done), f"wrote {done.file} ({done.bytes:,} bytes)")


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file that `workboard db backup` wrote.")],
    force: Annotated[bool, typer.Option("--force", help="Replace a board that has work on it.")] = False,
) -> None:
    """Make the board what it was in a backup: all of it, or nothing."""
    from workboard.workflows.setup import backups

    done = backups.restore(session(), file, force=force)
    warn(*done.warnings)
    reply(vars(done), f"restored the board from {done.file}; rows: {done.rows:,}")


@app.command()
def login(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="The login. Default: list them all.")] = None,
    kind: Annotated[LoginKind | None, typer.Option("--kind", help="What the login may do.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Give an existing login a new password and kind.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Delete the login and end its connections.")] = False,
) -> None:
    """Make a Postgres login with least privilege, and print its URL once."""
    if name is not None and kind and not remove:
        made = database.create_login(session(), name, kind, force=force)
        warn(*made.warnings)
        reply(vars(made), made.url)
    elif name is not None and remove and not kind:
        reply({"login": logins.remove(session().board, name)}, f"removed login {name}")
    elif name is None and not (kind or remove or force):
        found = logins.listed(session().board)
        reply({"logins": found}, Table(("name", "role", "kind"), found) if found else "no logins")
    else:
        raise InvalidError("usage", "give a NAME with either --kind or --remove, or nothing to list the logins")
