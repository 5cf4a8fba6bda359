"""Only a person lets out a row that came by itself and waits to be read, and only with the text that they read.

Reading writes nothing to the board, so what `show` last printed is remembered on this machine. A row's reason stands
for its text: the tracker's edits change the reason, and a person's own do not.
"""

from contextlib import suppress
from pathlib import Path

from workboard.board import waits
from workboard.core import state
from workboard.core.errors import RefusedError
from workboard.core.rows import FullRow, State
from workboard.core.waits import Reason
from workboard.workflows.work.session import Session


def note_shown(session: Session, row: FullRow) -> None:
    if row.state is State.INBOX and row.reason:
        with suppress(OSError):  # a sandbox may read the board, and write nothing
            _shown(session, row).parent.mkdir(parents=True, exist_ok=True)
            _shown(session, row).write_bytes(row.reason.encode())


def require_person(session: Session, row: FullRow) -> None:
    from workboard.workflows.work.people import decides

    if _waits_to_be_read(session, row) and not decides(session):
        message = f"row {row.id} is {row.reason}"
        raise RefusedError("for_people", message, "Leave it: the operator has it as a need.")


def require_as_shown(session: Session, row: FullRow) -> None:
    with suppress(OSError):  # it was never shown here
        if _waits_to_be_read(session, row) and _shown(session, row).read_bytes() != (row.reason or "").encode():
            message = f"row {row.id} has changed since you read it"
            raise RefusedError("conflict", message, f"Read it again: work-task show {row.id}")


def _waits_to_be_read(session: Session, row: FullRow) -> bool:
    is_candidate = row.state is State.INBOX and row.reason
    return bool(is_candidate and waits.waits(session.board, [row.id], reasons=[Reason.TRIAGE]))


def _shown(session: Session, row: FullRow) -> Path:
    """Name a file for each reader, so that an agent's reading does not stand for a person's."""
    return state.shown_rows(session.settings.home) / f"{row.id}-{session.settings.seat or ''}"
