from workboard.cli import options
from workboard.cli.frame import commands, session
from workboard.cli.options import DryRun
from workboard.cli.output import Table, reply, say
from workboard.core.errors import UnavailableError
from workboard.core.leases import name_rows
from workboard.workflows.review import reconcile as workflow

app = commands()


@app.command()
def reconcile(repo: options.RepoFilter = None, dry_run: DryRun = False) -> None:
    """Bring the rows in review in line with the forge. Merged is done; closed comes back."""
    changes = workflow.reconcile(session(), repo, dry_run=dry_run)
    lines = [(",".join(map(str, change.rows)), change.outcome, change.reason) for change in changes]
    say(Table(("rows", "outcome", "why"), lines, wide="why") if changes else "nothing is in review")
    if unknown := [change for change in changes if change.outcome is workflow.ReconcileAction.UNKNOWN]:
        rows = name_rows(tuple(row for change in unknown for row in change.rows))
        raise UnavailableError("unread", f"can't tell what became of {rows}: {unknown[0].reason}", changes=changes)
    reply({"changes": changes})
