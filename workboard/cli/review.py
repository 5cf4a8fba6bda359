"""Commands that take a change from review to production."""

from collections.abc import Iterator
from typing import Annotated

import typer

from workboard.cli import options
from workboard.cli.frame import session
from workboard.cli.output import Shown, Styled, Table, reply, say
from workboard.core.errors import InvalidError, RefusedError, UnavailableError, UnconfirmedError, WorkboardError
from workboard.core.leases import name_rows
from workboard.core.reviews import Decision, Waivable
from workboard.workflows.review import deploy as deploying
from workboard.workflows.review import merge as merging
from workboard.workflows.review import reconcile as reconciling
from workboard.workflows.review import verdicts
from workboard.workflows.review.lane import Batch
from workboard.workflows.review.merge import MergeOutcome, MergeResult

_STYLES = {
    MergeOutcome.MERGED: "green",
    MergeOutcome.READY: "green",
    MergeOutcome.QUEUED: "yellow",
    MergeOutcome.WAITING: "yellow",
    MergeOutcome.RETURNED: "red",
    MergeOutcome.BLOCKED: "red",
}


def review(
    row: options.RowId,
    verdict: Annotated[Decision, typer.Option(help="A request for changes returns the row.")],
    commit: Annotated[str, typer.Option(metavar="SHA", help="The commit that you read, all 40 characters.")],
    comment: Annotated[str, typer.Option(metavar="TEXT", help="What to change, or anything else to say.")] = "",
) -> None:
    """Give your verdict on a row in review. Needs no lease."""
    given = verdicts.review(session(), row, verdict, commit, comment)
    said = "approved" if verdict is Decision.APPROVE else "asked for changes to"
    lines = [f"{said} {name_rows(given.rows)} at {given.commit} {given.url or ''}".rstrip()]
    if given.review_row:
        lines.append(f"review row {given.review_row} is done, and needs no release")
    reply(given._asdict(), *lines)


def waive(
    row: options.RowId,
    needs: Annotated[list[Waivable], typer.Argument(metavar="NEED...", help=f"Any of: {', '.join(Waivable)}.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It goes on the record.")],
) -> None:
    """Let a change's current head merge without something that it needs. Only a person can."""
    waived = verdicts.waive(session(), row, needs, reason)
    reply(waived._asdict(), f"waived for {name_rows(waived.rows)} at {waived.commit[:12]}: {', '.join(waived.waived)}")


def merge(
    ids: options.RowIds = None,
    batch: Annotated[bool, typer.Option("--batch", help="Test the approved changes together, then merge.")] = False,
    repo: options.RepoFilter = None,
    gate: Annotated[list[str] | None, typer.Option(metavar="CMD", help="Run this, not the roster's gates.")] = None,
    dry_run: options.DryRun = False,
) -> None:
    """Merge approved changes at the commit that was read, and close their rows."""
    if not batch and (not ids or repo or gate):
        raise InvalidError("usage", "give row ids, or --batch; --repo and --gate go with --batch")
    if (ids and repo) or not all(command.strip() for command in gate or ()):
        raise InvalidError("usage", "give row ids or --repo, not both, and a command after each --gate")
    lanes = Batch(session(), gate or ())
    running = (
        lanes.run(ids or (), repo, dry_run=dry_run) if batch else merging.merge(session(), ids or (), dry_run=dry_run)
    )
    outcomes: list[MergeResult] = []
    try:
        for outcome in running:
            outcomes.append(outcome)
            say(*_merge_lines(outcome))
        _require_success(outcomes, batch=batch)
    except WorkboardError as error:
        error.details |= {"changes": outcomes, "gate_runs": lanes.gate_runs}
        if isinstance(error, RefusedError) and any(each.outcome.changed_something for each in outcomes):
            # A refusal promises that nothing changed.
            raise UnconfirmedError(error.code, error.message, error.hint, **error.details) from None
        raise
    summary = [f"gate runs: {lanes.gate_runs}" if outcomes else "nothing is in review"] if batch else []
    reply({"changes": outcomes, "gate_runs": lanes.gate_runs}, *summary)


def _require_success(outcomes: list[MergeResult], *, batch: bool) -> None:
    """Refuse unless every change merged. Setting some aside is a batch's job, so it fails only if none did."""
    stopped = [outcome for outcome in outcomes if outcome.obstacles]
    if stopped and (not batch or stopped == outcomes):
        first = stopped[0]
        why = "; ".join(obstacle.message for obstacle in first.obstacles)
        verb = "is not yet" if first.outcome is MergeOutcome.QUEUED else "can't be"
        raise RefusedError(first.obstacles[0].code, f"{name_rows(first.rows)} {verb} merged: {why}")


def _merge_lines(outcome: MergeResult) -> Iterator[Shown]:
    at = f" at {outcome.commit[:12]}" if outcome.commit else ""
    by = f", approved by {', '.join(outcome.approvers)}" if outcome.approvers else ""
    yield Styled(f"{name_rows(outcome.rows)}{at}: {outcome.outcome}{by}", _STYLES[outcome.outcome])
    yield from (f"  {obstacle.message}" for obstacle in outcome.obstacles)
    yield from (f"  not counted: {verdict}" for verdict in outcome.ignored if outcome.obstacles)


def reconcile(repo: options.RepoFilter = None, dry_run: options.DryRun = False) -> None:
    """Update the rows in review from the forge. Merged work is done; closed, failing or conflicting work returns."""
    changes = reconciling.reconcile(session(), repo, dry_run=dry_run)
    lines = [(",".join(map(str, change.rows)), change.outcome, change.reason) for change in changes]
    say(Table(("rows", "outcome", "why"), lines, wide="why") if changes else "nothing is in review")
    if unknown := [change for change in changes if change.outcome is reconciling.ReconcileAction.UNKNOWN]:
        rows = name_rows(tuple(row for change in unknown for row in change.rows))
        raise UnavailableError("unread", f"can't tell what became of {rows}: {unknown[0].reason}", changes=changes)
    reply({"changes": changes})


def deploy(
    repo: Annotated[
        str | None, typer.Argument(metavar="[REPO]", help="The repository. Needed if several could be meant.")
    ] = None,
    commit: Annotated[str | None, typer.Option(metavar="SHA", help="A merged commit. Default: the newest.")] = None,
    command: Annotated[str | None, typer.Option(metavar="CMD", help="Run this, not the roster's deploy.")] = None,
    verify: Annotated[str | None, typer.Option(metavar="CMD", help="Run this, not the roster's verify.")] = None,
    dry_run: options.DryRun = False,
) -> None:
    """Deploy a merged commit, verify it, and note the outcome on the rows that it carried."""
    done = deploying.deploy(session(), repo, commit=commit, command=command, verify=verify, dry_run=dry_run)
    what = f"{done.repo} at {done.commit[:12]}, carrying {name_rows(done.rows) if done.rows else 'no new rows'}"
    if done.outcome and done.failure:  # not a refusal, which would promise that nothing changed
        raise UnconfirmedError(
            done.outcome, f"the deploy of {what}, failed: {done.failure}", f"See {done.log}", deploy=done
        )
    verified = "verified" if done.verified else "not verified, as there is no verify command"
    reply({"deploy": done}, f"would deploy {what}" if dry_run else f"deployed {what}; {verified}")
