"""What a seat's launcher runs for a row with a worktree: take the row, choose the folder, and start the agent there.

This process becomes the agent, so the lease is the agent's, and its own `work-task take` finds it there.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

from workboard.board import leases as board_leases
from workboard.board import rows
from workboard.core import state
from workboard.core.errors import RefusedError, WorkboardError
from workboard.core.leases import Lease
from workboard.core.path_patterns import selected
from workboard.core.rows import Kind
from workboard.core.settings import Settings
from workboard.core.text import inert
from workboard.workflows.seats.launcher import become
from workboard.workflows.seats.launches import (
    FirstPrompt,
    Launch,
    LaunchStage,
    read_launch,
    record_launch,
)
from workboard.workflows.work import lease_notes, leases
from workboard.workflows.work.leases import Taken
from workboard.workflows.work.session import Session


def main(seat: str, program: str) -> None:
    """Take the row of the seat's launch, and become its agent. One that is refused the row starts nothing."""
    settings = Settings.from_env()
    launch = read_launch(settings.home, seat)
    if not (launch and launch.prompt and launch.prompt.row):
        sys.exit("The record of this launch has gone.")
    print("Taking the seat's work.", flush=True)
    try:
        folder, words = _prepare(settings, launch, launch.prompt.row, launch.prompt)
    except RefusedError as refusal:
        record_launch(settings.home, seat, launch := launch.refused(refusal.message))
        become(launch.waiting_command(), launch.folder)
    except WorkboardError as error:
        record_launch(settings.home, seat, launch._replace(failure=error.message))
        sys.exit(inert(error.message))  # it may hold the lease, which is restarted only if its holder is dead
    else:
        print("\x1b[H\x1b[2J", end="", flush=True)  # an agent that draws in line is read from the top of its screen
        record_launch(settings.home, seat, launch._replace(folder=str(folder), stage=LaunchStage.RUNNING))
        become([program, *words], str(folder))


def _prepare(settings: Settings, launch: Launch, row: int, prompt: FirstPrompt) -> tuple[Path, list[str]]:
    """Hold the row, and return the folder to start the agent in and the words after its program's name."""
    with Session(settings, settings.seat) as session:
        seat = session.seat
        vendor = session.roster.vendor(seat.vendor)
        taken = _given(session, row) if prompt.given else leases.take(session, [row])
        folder, git_dir, notices = Path(launch.folder), None, taken.notices if taken else ()
        if taken and taken.lease.worktree:
            folder, notices = start_folder(session, taken)
            if folder == taken.lease.worktree and vendor.git_dir_flag:
                git_dir = _git_dir(session, taken.lease)
        if taken:
            lease_notes.keep_notices(settings.home, seat.name, taken.lease.fence, notices)
        return folder, vendor.launch_argv(launch.model, launch.effort, prompt.line, git_dir)[1:]


def start_folder(session: Session, taken: Taken) -> tuple[Path, tuple[str, ...]]:
    """Choose where the seat's agent starts on a lease with a worktree, and what it is told. Runners ask here too."""
    worktree, vendor = taken.lease.worktree, session.roster.vendor(session.seat.vendor)
    assert worktree
    if not (edited := _reviewed_settings(session, taken.lease, vendor.project_files)):
        return worktree, taken.notices
    folder = state.worktrees(session.settings.home)
    folder.mkdir(parents=True, exist_ok=True)  # a repository may keep its worktrees elsewhere
    why = f"you were started outside the worktree, {worktree}, because the change edits {edited[0]}"
    return folder, (*taken.notices, why)


def _given(session: Session, row: int) -> Taken | None:
    """Find the lease that a restart has passed to this process, and repair its worktree if need be."""
    lease = next((each for each in board_leases.live(session.board, session.seat.name) if row in each.rows), None)
    if lease and lease.worktree and lease.worktree.is_dir():
        return Taken(lease)
    with suppress(WorkboardError):  # the agent's own take meets the same fault, and can say so
        return leases.take(session, [row]) if lease else None
    return None


def _reviewed_settings(session: Session, lease: Lease, project_files: tuple[str, ...]) -> list[str]:
    """List the agent's own files that a change under review edits. Its author must not instruct its reviewer."""
    if not (project_files and any(rows.show(session.board, row).kind is Kind.REVIEW for row in lease.rows)):
        return []
    from workboard.adapters.git.changes import changed_paths, symbolic_links
    from workboard.workflows.work import worktrees

    repo = session.roster.repo(lease.repo or "")
    worktree = worktrees.of_lease(repo, lease)
    base = worktree.clone.last_fetched(repo.base) or lease.base_commit or ""
    # In lower case, since some file systems find a file under any spelling.
    changed = [path.lower() for path in changed_paths(worktree.clone, base, worktree.head())]
    patterns, root = [pattern.lower() for pattern in project_files], worktree.path.resolve()
    links = (link for link in symbolic_links(worktree.clone, worktree.head()) if selected([link.lower()], patterns))
    targets = [os.path.relpath(os.path.realpath(root / link), root).lower() for link in links]
    return selected(changed, patterns + targets)


def _git_dir(session: Session, lease: Lease) -> str | None:
    from workboard.workflows.work import worktrees

    found = worktrees.of_lease(session.roster.repo(lease.repo or ""), lease).admin_dir()
    return str(found) if found else None


if __name__ == "__main__":
    main(*sys.argv[1:])
