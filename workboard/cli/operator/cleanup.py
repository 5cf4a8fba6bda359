from workboard.cli import options
from workboard.cli.frame import commands, session
from workboard.cli.options import DryRun
from workboard.cli.output import reply, say
from workboard.core.errors import UnavailableError
from workboard.core.leases import name_rows
from workboard.workflows.work import cleanup as workflow
from workboard.workflows.work.cleanup import Judged

app = commands()


@app.command()
def cleanup(repo: options.RepoFilter = None, dry_run: DryRun = False) -> None:
    """Remove finished worktrees and branches where nothing would be lost, and old run logs. Says why the rest stay."""
    removed, kept, logs, unread = workflow.cleanup(session(), repo, dry_run=dry_run)
    verb = "would remove" if dry_run else "removed"
    lines = [f"{verb} {_named(each)}" for each in removed] + [f"kept {_named(each)}: {each.reason}" for each in kept]
    say(*lines or ["no worktrees to clean up"])
    if logs:
        say(f"{verb} run logs older than {workflow.RUNS_KEPT.days} days: {logs}")
    found = {"removed": removed, "kept": kept, "logs": logs}
    if unread:
        raise UnavailableError("unread", f"some worktrees could not be judged: {unread[0]}", "", **found)
    reply(found)


def _named(judged: Judged) -> str:
    return f"{judged.worktree} ({name_rows(judged.rows)})" if judged.rows else str(judged.worktree)
