"""Commands that set a machine up and keep it in order."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from workboard.cli import options
from workboard.cli.frame import group, session
from workboard.cli.output import Shown, Styled, Table, reply, say, warn
from workboard.core.errors import InvalidError, RefusedError, UnavailableError
from workboard.core.leases import name_rows
from workboard.core.text import one_line
from workboard.core.units import parse_duration
from workboard.vendors.program import programs
from workboard.workflows.demo import play
from workboard.workflows.seats import control
from workboard.workflows.setup import roster_sync
from workboard.workflows.setup import vendor as vendor_setup
from workboard.workflows.work import cleanup as cleaning
from workboard.workflows.work.cleanup import Judged

if TYPE_CHECKING:
    from workboard.workflows.doctor.findings import CheckResult

roster_app = group("Check the roster, copy it to the board, or show it.")

_STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red", "skipped": "dim"}


def init(
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="Use this Postgres database, not a private server.")
    ] = None,
) -> None:
    """Set up the board and sync the roster. Safe to repeat."""
    from workboard.workflows.setup.init import init  # it loads Alembic, which `workboard --help` has no use for

    done = init(session(), url)
    warn(*done.warnings)
    where = "its private server" if done.private else done.address
    reply(
        vars(done),
        f"{'created' if done.created else 'found'} the board on {where}",
        f"roster: {done.roster}",
        *(["Next: list your repositories and seats there, then run `workboard roster sync`."] if done.created else []),
    )


@roster_app.command()
def check() -> None:
    """List every problem in the roster, with its line. Needs no board."""
    warnings = roster_sync.check(session())
    warn(*warnings)
    roster = session().roster
    counts = f"seats: {len(roster.seats)}, repositories: {len(roster.repos)}, hosts: {len(roster.hosts)}"
    reply({"path": roster.path, "warnings": warnings}, f"{roster.path} is valid ({counts})")


@roster_app.command()
def sync() -> None:
    """Check the roster, then copy its seats, repositories and review rules to the board."""
    warnings = roster_sync.check(session())
    warn(*warnings)
    synced = roster_sync.sync(session())
    changes = {"seats added": synced.added, "seats removed": synced.removed, "rules loosened": synced.loosened}
    reply(
        {**synced._asdict(), "warnings": warnings},
        "the roster is synced" if synced.changed else "the board already has this roster",
        *(f"{change}: {', '.join(seats)}" for change, seats in changes.items() if seats),
    )


@roster_app.command()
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
    reply({"path": roster.path, **listing}, *shown)


def _cell(value: object) -> object:
    return (", ".join(value) or None) if isinstance(value, list) else value


def setup(
    vendor: Annotated[
        str, typer.Argument(metavar="VENDOR", help=f"One of {', '.join(programs())}, or a vendor like one.")
    ],
    allow: Annotated[
        bool, typer.Option("--allow", help="Also let its agents use the board, edit and commit without a prompt.")
    ] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take out all that setup put in.")] = False,
) -> None:
    """Install the hooks, seat instructions and MCP server in an agent program's settings."""
    settings = session().settings
    done = vendor_setup.undo(settings, vendor) if undo else vendor_setup.set_up(settings, vendor, allow=allow)
    unchanged = f"{vendor} is not set up" if undo else f"{vendor} is set up already"
    lines = [f"changed {path}" for path in done.changed] or [unchanged]
    rules = ["Allowed without a prompt:", *(f"  {rule}" for rule in done.rules)] if done.rules else []
    reply(vars(done), *lines, *rules, *done.notes)


def doctor(
    live: Annotated[
        str | None, typer.Option("--live", metavar="SEAT", help="Instead, prove an idle seat with one tiny row.")
    ] = None,
    repo: Annotated[
        str | None, typer.Option("--repo", metavar="NAME", help="That row's repository. Default: the roster's first.")
    ] = None,
    timeout: Annotated[str, typer.Option("--timeout", metavar="DURATION", help="How long that row may take.")] = "5m",
) -> None:
    """Check everything that the fleet depends on, and say what fixes it. Exits 1 on a failure."""
    from workboard.workflows.doctor.examine import examine  # it loads Alembic
    from workboard.workflows.doctor.findings import Severity
    from workboard.workflows.doctor.live import check_live

    if live is None and repo is not None:
        raise InvalidError("usage", "--repo goes with --live SEAT")
    checks = examine(session().settings) if live is None else check_live(session(), live, repo, parse_duration(timeout))
    say(*_check_lines(checks))
    if failed := dict.fromkeys(check.check for check in checks if check.state is Severity.FAILED):
        raise RefusedError("unhealthy", f"these checks failed: {', '.join(failed)}", checks=checks)
    reply({"checks": checks})


def _check_lines(checks: "list[CheckResult]") -> Iterator[Shown]:
    for check in checks:
        yield Styled(f"{check.state:<8} {check.check:<10} {one_line(check.message)}", _STYLES[check.state])
        if check.mend:
            yield f"{'':<19} fix: {check.mend}"


def cleanup(repo: options.RepoFilter = None, dry_run: options.DryRun = False) -> None:
    """Remove finished worktrees and branches where nothing would be lost, and old run logs. Says why the rest stay."""
    removed, kept, logs, unread = control.clean_up(session(), repo, dry_run=dry_run)
    verb = "would remove" if dry_run else "removed"
    lines = [f"{verb} {_named(each)}" for each in removed] + [f"kept {_named(each)}: {each.reason}" for each in kept]
    say(*lines or ["no worktrees to clean up"])
    if logs:
        say(f"{verb} run logs older than {cleaning.RUNS_KEPT.days} days: {logs}")
    found = {"removed": removed, "kept": kept, "logs": logs}
    if unread:
        raise UnavailableError("unread", f"some worktrees could not be judged: {unread[0]}", "", **found)
    reply(found)


def _named(judged: Judged) -> str:
    return f"{judged.worktree} ({name_rows(judged.rows)})" if judged.rows else str(judged.worktree)


def demo() -> None:
    """Run scripted seats on a throwaway board and repository, then remove it all."""
    result = play.demo(say)
    reply(vars(result))
