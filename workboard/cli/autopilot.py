"""`workboard autopilot`: run it, pause and resume it, and see how it stands."""

from collections.abc import Iterator
from typing import Annotated

import typer

from workboard.board.autopilot import AutopilotRecords
from workboard.cli import options
from workboard.cli.frame import group, session
from workboard.cli.output import Shown, Table, reply
from workboard.core.units import to_second
from workboard.workflows.autopilot import control

app = group("Keep the fleet working with no model and no person.")


@app.command()
def run(
    once: Annotated[bool, typer.Option("--once", help="Do what is called for now, then exit.")] = False,
    dry_run: options.DryRun = False,
) -> None:
    """Launch, dispatch, remind, restart, merge and deploy until stopped. If another is active, stand by."""
    from workboard.cli.runner import LiveJournal, stop_on_signals
    from workboard.workflows.autopilot import loop  # it loads nearly every workflow

    with stop_on_signals() as stop:
        report = loop.run(session().settings, LiveJournal(), stop, once=once, dry_run=dry_run)
    reply(vars(report), *([] if report.actions or report.standby_for else ["there was nothing to do"]))


@app.command()
def pause(repo: options.RepoFilter = None) -> None:
    """Start no new work: no dispatch, runner's row, merge or deploy. What runs is still looked after."""
    changed = control.set_paused(session(), repo, paused=True).changed
    said = "is paused" if changed else "was already paused"
    reply({"paused": True, "repo": repo, "changed": changed}, f"{repo or 'the board'} {said}")


@app.command()
def resume(repo: options.RepoFilter = None) -> None:
    """End a pause, and try again whatever has used up its retries."""
    done = control.set_paused(session(), repo, paused=False)
    lines = [f"{repo or 'the board'} {'is resumed' if done.changed else 'was not paused'}"]
    if done.retried:
        lines.append(f"retries started afresh: {done.retried}")
    pauses = control.status(session()).pauses
    lines += (f"{each.repo or 'the whole board'} is still paused" for each in pauses if not (repo and each.repo))
    reply({"paused": False, "repo": repo, **done._asdict(), "pauses": pauses}, *lines)


@app.command()
def status() -> None:
    """Show whether an autopilot is active, with its pauses, retries and needs."""
    found = control.status(session())
    data = {"running": found.active is not None, "paused": found.is_paused(), **vars(found)}
    reply(data, *_status_lines(found))


def _status_lines(found: AutopilotRecords) -> Iterator[Shown]:
    if found.active:
        yield f"active on {found.active.machine} since {to_second(found.active.started_at)}"
    else:
        yield "no autopilot is running. Start one: workboard autopilot run"
    for each in found.pauses:
        yield f"paused since {to_second(each.since)}: {each.repo or 'the whole board'}"
    yield from (f"needs you: {alert.message}. Next: {alert.next}" for alert in found.alerts)
    if found.retries:
        lines = [(each.action, each.subject, each.count, to_second(each.last_at), each.error) for each in found.retries]
        yield Table(("ACTION", "ON", "TRIES", "LAST", "WHY"), lines, wide="WHY")
