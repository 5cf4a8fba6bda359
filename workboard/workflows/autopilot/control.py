"""Pausing, resuming and looking at the autopilot. None of it needs one to be running."""

from dataclasses import replace

from workboard.adapters.host.processes import is_dead
from workboard.board import autopilot as board_autopilot
from workboard.board.autopilot import AutopilotRecords, PauseChange
from workboard.workflows.work.session import Session


def set_paused(session: Session, repo: str | None, *, paused: bool) -> PauseChange:
    """Pause or resume new work in a repository, or with none on the whole board."""
    name = session.roster.repo(repo).name if repo is not None else None
    return board_autopilot.set_paused(session.board, session.actor, name, paused=paused)


def status(session: Session) -> AutopilotRecords:
    """Read the autopilot's records. One that was killed here is not active, though its lease has time left."""
    records = board_autopilot.records(session.board)
    return replace(records, active=None) if records.active and is_dead(records.active.process) else records
