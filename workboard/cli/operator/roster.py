"""`workboard roster check|sync|show`."""

from workboard.cli import output
from workboard.cli.frame import commands, session
from workboard.cli.output import Shown, Table
from workboard.workflows.setup import roster_sync

app = commands("Check the roster, copy it to the board, or show it.")


@app.command()
def check() -> None:
    """List every problem in the roster, with its line. Needs no board."""
    warnings = _checked()
    roster = session().roster
    counts = f"seats: {len(roster.seats)}, repositories: {len(roster.repos)}, hosts: {len(roster.hosts)}"
    output.reply({"path": roster.path, "warnings": warnings}, f"{roster.path} is valid ({counts})")


@app.command()
def sync() -> None:
    """Check the roster, then copy its seats and repositories to the board."""
    warnings = _checked()
    synced = roster_sync.sync(session())
    changes = {"seats added": synced.added, "seats removed": synced.removed}
    output.reply(
        {**synced._asdict(), "warnings": warnings},
        "the roster is synced" if synced.changed else "the board already has this roster",
        *(f"{change}: {', '.join(seats)}" for change, seats in changes.items() if seats),
    )


@app.command()
def show() -> None:
    """Print the seats, repositories and hosts that the roster defines. Needs no board."""
    roster = session().roster
    listing = roster.synced()
    listing["repos"] = [repo | {"path": roster.repo(repo["name"]).path} for repo in listing["repos"]]
    listing["hosts"] = [{"name": host.name, "ssh": host.ssh} for host in roster.hosts.values()]
    shown: list[Shown] = [str(roster.path)]
    for section, entries in listing.items():
        if entries:
            headers = [section.removesuffix("s") if key == "name" else key for key in entries[0]]
            rows = [[_cell(value) for value in entry.values()] for entry in entries]
            shown += ["", Table([header.upper() for header in headers], rows)]
    output.reply({"path": roster.path, **listing}, *shown)


def _checked() -> tuple[str, ...]:
    warnings = roster_sync.check(session())
    for warning in warnings:
        output.warn(warning)
    return warnings


def _cell(value: object) -> object:
    return (", ".join(value) or None) if isinstance(value, list) else value
