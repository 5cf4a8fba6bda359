from workboard.cli import options
from workboard.cli.frame import commands, session
from workboard.cli.options import DryRun
from workboard.cli.output import reply, say
from workboard.core.errors import UnavailableError
from workboard.core.leases import name_rows
from workboard.workflows.review import cleanup as workflow

app = commands()


@app.command()
def cleanup(
    repo: options.Repo = None,
    dry_run: DryRun = False,
) -> None:
    """Remove finished rows' worktrees and branches where nothing would be lost, and say why the rest are kept."""
    removed, kept, unread = workflow.cleanup(session(), repo, dry_run=dry_run)
    verb = "would remove" if dry_run else "removed"
    lines = [f"{verb} {each.worktree} ({name_rows(each.rows)})" for each in removed]
    lines += [f"kept {each.worktree} ({name_rows(each.rows)}): {each.reason}" for each in kept]
    say(*lines or ["no worktrees to clean up"])
    if unread:
        raise UnavailableError("unread", f"some worktrees could not be judged: {unread[0]}", removed=removed, kept=kept)
    reply({"removed": removed, "kept": kept})
