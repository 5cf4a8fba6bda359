"""`workboard fleet`: the work in flight."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from workboard.cli import options
from workboard.cli.frame import group, session
from workboard.cli.output import Shown, Styled, Table, reply, reply_or_raise
from workboard.core.leases import name_rows
from workboard.core.text import one_line
from workboard.core.units import format_duration

if TYPE_CHECKING:  # `guard` runs on every commit, and needs no terminals or forges
    from workboard.workflows.fleet.status import Unit

app = group("Watch over the work in flight, and restart what has died.")

_EXCERPT = 100


@app.command()
def status(repo: options.RepoFilter = None) -> None:
    """Show the work in flight. It flags what is presumed dead, failing checks and unanswered review comments."""
    from workboard.workflows.fleet.status import status

    units = status(session(), repo)
    reply({"units": units}, *(_shown(units) if units else ["nothing is in flight"]))


@app.command()
def tick() -> None:
    """Write the seat's heartbeats and renew its leases. Says what changed since its last tick."""
    from workboard.workflows.fleet.status import tick

    found = tick(session())
    about_rows = {
        "heartbeat on": found.heartbeats,
        "renewed": found.renewed,
        "no longer in flight:": found.left,
        "presumed dead:": found.dead,
    }
    said = ["quiet tick: nothing changed"] if found.quiet else []
    said += [f"{what} {name_rows(rows)}" for what, rows in about_rows.items() if rows]
    said += [f"pinged {', '.join(found.pinged)}"] if found.pinged else []
    said += [f"{found.unread} unread: work-task inbox"] if found.unread else []
    reply(found._asdict(), *(_shown(found.changed) if found.changed else []), *(["; ".join(said)] if said else []))


@app.command()
def restart(
    target: Annotated[
        str | None, typer.Argument(metavar="[ID|UNIT|SEAT]", help="Default: all that are presumed dead.")
    ] = None,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Why. Needed for one that is not presumed dead.")
    ] = None,
) -> None:
    """Put a dead agent, or one unit of a lead, back to work on the same rows and files."""
    from workboard.workflows.fleet.restart import first_error, restart

    results = restart(session(), target, reason)
    lines = [
        (each.seat, ", ".join(f"{row} {phase}" for row, phase in each.phases.items()), each.outcome, each.detail)
        for each in results
    ]
    shown = Table(("SEAT", "ROWS", "OUTCOME", "WHY"), lines, wide="WHY") if lines else "nothing is presumed dead"
    reply_or_raise(first_error(results), {"restarts": results}, shown)


@app.command()
def guard(
    install: Annotated[str | None, typer.Option(metavar="REPO", help="Make it this clone's pre-commit hook.")] = None,
) -> None:
    """Refuse a commit to paths that another row has reserved. For a pre-commit hook."""
    from workboard.workflows.fleet import guard

    if install is None:
        guard.check_commit(session(), Path.cwd())
        reply({})
    else:
        hook = guard.install(session(), install)
        reply({"hook": hook}, f"installed {hook}")


def _shown(units: Sequence["Unit"]) -> Iterator[Shown]:
    def cells(unit: "Unit") -> tuple[object, ...]:
        status = Styled("dead", "red") if unit.dead else "waits" if unit.questions else "alive"
        held = (status, format_duration(unit.silent_for)) if unit.held else ("in review", None)
        return unit.row, unit.unit, unit.seat, unit.phase, *held, unit.title

    yield Table(("ID", "UNIT", "SEAT", "PHASE", "STATUS", "HEARTBEAT", "TITLE"), list(map(cells, units)), wide="TITLE")
    for unit in units:
        yield from (one_line(f"{unit.name}: {remark}") for remark in _remarks(unit))


def _remarks(unit: "Unit") -> Iterator[str]:
    if unit.dead:
        yield f"presumed dead: {unit.why}. To recover: workboard fleet restart {unit.row}"
    yield from (f"waits for the answer to question {question}" for question in unit.questions)
    yield from (f"unknown: {unread}" for unread in unit.unknown)
    if pull := unit.pull:
        if pull.state != "open":
            yield f"{pull.url} is {pull.state}"
        if pull.failing_checks:
            yield f"failing checks: {', '.join(pull.failing_checks)}"
        yield from (f"unanswered, from {each.author}: {each.body[:_EXCERPT]} ({each.url})" for each in pull.unanswered)
