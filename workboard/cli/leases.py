"""Commands that start, keep and end a lease."""

from typing import Annotated

import typer

from workboard.cli import options, render
from workboard.cli.frame import session
from workboard.cli.output import reply, warn
from workboard.core.errors import InvalidError, RefusedError
from workboard.core.fleet import Phase
from workboard.core.leases import DEFAULT_TERM_TEXT, name_rows
from workboard.core.rows import Proof, State
from workboard.core.text import some
from workboard.core.units import parse_duration
from workboard.workflows.work import leases

_MOST_NAMED = 20


def take(
    ids: options.RowIds = None,
    next_free: Annotated[
        bool, typer.Option("--next", help="Take the most urgent free row that the seat can do.")
    ] = False,
    repo: options.RepoFilter = None,
    term: Annotated[
        str, typer.Option("--for", metavar="DURATION", help="The term, from 1s to 24h.")
    ] = DEFAULT_TERM_TEXT,
    no_worktree: Annotated[bool, typer.Option("--no-worktree", help="Make no worktree.")] = False,
    offline: Annotated[bool, typer.Option("--offline", help="Start from the base as last fetched.")] = False,
    unit: options.Unit = None,
    print_worktree: Annotated[bool, typer.Option("--print-worktree", help="Print only the worktree's path.")] = False,
    refused_exit: Annotated[int, typer.Option(metavar="N", min=0, max=255, help="The exit code of a refusal.")] = 1,
) -> None:
    """Claim rows, all or none, and make a worktree for them."""
    if print_worktree and no_worktree:
        raise InvalidError("usage", "--print-worktree needs a worktree")
    leases.require_ids_or_next(ids or (), next_free=next_free)
    try:
        taken = leases.take(
            session(),
            ids or (),
            repo=repo,
            term=parse_duration(term),
            worktree=not no_worktree,
            unit=unit,
            offline=offline,
        )
    except RefusedError as refusal:
        refusal.exit_code = refused_exit
        raise
    lease, notices = taken
    if print_worktree:
        warn(*notices if lease.worktree else ["the row has no repository, so no worktree"])
        shown = [str(lease.worktree)] if lease.worktree else []
    else:
        shown = [*render.lease_lines(lease, notices), f"Read the brief: work-task show {lease.rows[0]}"]
    reply(taken._asdict(), *shown)


def extend(
    term: Annotated[
        str, typer.Option("--for", metavar="DURATION", help="The new term, from 1s to 24h, counted from now.")
    ] = DEFAULT_TERM_TEXT,
    fence: options.Fence = None,
    unit: options.Unit = None,
) -> None:
    """Keep your lease for another term."""
    lease = leases.extend(session(), term=parse_duration(term), fence=fence, unit=unit)
    reply({"lease": lease}, render.lease_line(lease))


def resume() -> None:
    """Carry on the seat's lease after the process that held it has died."""
    resumed = leases.resume(session())
    data = {
        "lease": resumed[0].lease,
        "leases": [taken.lease for taken in resumed],
        "notices": [notice for taken in resumed for notice in taken.notices],
    }
    reply(data, *(line for taken in resumed for line in render.lease_lines(*taken)))


def phase(
    row: options.RowId,
    phase: Annotated[Phase, typer.Argument(metavar="PHASE", help=f"One of {', '.join(Phase)}.")],
    fence: options.Fence = None,
) -> None:
    """Write the phase of a row that you hold into the ledger."""
    from workboard.board import fleet

    fleet.set_phase(session().board, leases.claimant(session(), [row], fence=fence), phase)
    reply({"id": row, "phase": phase}, f"row {row} is in phase {phase}")


def release(
    ids: Annotated[
        list[int] | None,
        typer.Argument(metavar="[ID]...", parser=options.row_id, help="The rows. Default: all of your lease's."),
    ] = None,
    to: Annotated[State | None, typer.Option(help="The state to leave the rows in. Needed unless forced.")] = None,
    pr: options.PullRequest = None,
    open_pr: Annotated[bool, typer.Option("--open-pr", help="Push, and open the pull request or find it.")] = False,
    evidence: options.Evidence = None,
    reason: options.Reason = None,
    commit: options.Commit = None,
    fence: options.Fence = None,
    unit: options.Unit = None,
    force: Annotated[
        bool, typer.Option("--force", help="Break another's lease. Needs --reason, and is logged.")
    ] = False,
) -> None:
    """End your lease, and say how the work ended."""
    given = Proof(reason, evidence, head_commit=commit, pr_url=pr)
    released = leases.release(session(), ids or (), to, given, open_pr=open_pr, fence=fence, unit=unit, force=force)
    if outside := released.outside_paths:
        warn(f"changed outside the declared paths: {some(outside, _MOST_NAMED)}")
    kept = [f"still held: {name_rows(released.still_held)}"] if released.still_held else []
    reply(released._asdict(), *map(render.row_line, released.rows), *kept)
