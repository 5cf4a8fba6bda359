from collections.abc import Iterator
from typing import Annotated

import typer

from workboard.cli import options
from workboard.cli.frame import commands, session
from workboard.cli.options import DryRun
from workboard.cli.output import Shown, Styled, reply, say
from workboard.core.errors import InvalidError, RefusedError, UnconfirmedError, WorkboardError
from workboard.core.leases import name_rows
from workboard.workflows.review import merge as workflow
from workboard.workflows.review.lane import Batch
from workboard.workflows.review.merge import MergeOutcome, MergeResult

app = commands()

_STYLES = {
    MergeOutcome.MERGED: "green",
    MergeOutcome.READY: "green",
    MergeOutcome.WAITING: "yellow",
    MergeOutcome.RETURNED: "red",
}


@app.command()
def merge(
    ids: options.RowIds = None,
    batch: Annotated[bool, typer.Option("--batch", help="Test the approved changes together, then merge.")] = False,
    repo: options.RepoFilter = None,
    gate: Annotated[list[str] | None, typer.Option(metavar="CMD", help="Run this, not the roster's gates.")] = None,
    dry_run: DryRun = False,
) -> None:
    """Merge approved changes at the commit that was read, and close their rows."""
    if not batch and (not ids or repo or gate):
        raise InvalidError("usage", "give row ids, or --batch; --repo and --gate go with --batch")
    if (ids and repo) or not all(command.strip() for command in gate or ()):
        raise InvalidError("usage", "give row ids or --repo, not both, and a command after each --gate")
    lanes = Batch(session(), gate or ())
    running = (
        lanes.run(ids or (), repo, dry_run=dry_run) if batch else workflow.merge(session(), ids or (), dry_run=dry_run)
    )
    outcomes: list[MergeResult] = []
    try:
        for outcome in running:
            outcomes.append(outcome)
            say(*_lines(outcome))
        _require_success(outcomes, batch=batch)
    except WorkboardError as error:
        error.details |= {"changes": outcomes, "gate_runs": lanes.gate_runs}
        if isinstance(error, RefusedError) and any(
            each.outcome in (MergeOutcome.MERGED, MergeOutcome.RETURNED) for each in outcomes
        ):
            # A refusal promises that nothing changed.
            raise UnconfirmedError(error.code, error.message, error.hint, **error.details) from None
        raise
    summary = [f"gate runs: {lanes.gate_runs}" if outcomes else "nothing is in review"] if batch else []
    reply({"changes": outcomes, "gate_runs": lanes.gate_runs}, *summary)


def _require_success(outcomes: list[MergeResult], *, batch: bool) -> None:
    """Setting some changes aside is a batch's job, so it fails only if it could land none."""
    stopped = [outcome for outcome in outcomes if outcome.obstacles]
    if stopped and (not batch or stopped == outcomes):
        first = stopped[0]
        why = "; ".join(obstacle.message for obstacle in first.obstacles)
        raise RefusedError(first.obstacles[0].code, f"{name_rows(first.rows)} can't be merged: {why}")


def _lines(outcome: MergeResult) -> Iterator[Shown]:
    at = f" at {outcome.commit[:12]}" if outcome.commit else ""
    by = f", approved by {', '.join(outcome.approvers)}" if outcome.approvers else ""
    yield Styled(f"{name_rows(outcome.rows)}{at}: {outcome.outcome}{by}", _STYLES[outcome.outcome])
    yield from (f"  {obstacle.message}" for obstacle in outcome.obstacles)
    yield from (f"  not counted: {verdict}" for verdict in outcome.ignored if outcome.obstacles)
