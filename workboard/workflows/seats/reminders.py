"""Telling an agent that ends its turn that it still holds a row which waits for nothing."""

import json
from contextlib import suppress

from workboard.board import leases, rows
from workboard.core import state
from workboard.core.errors import WorkboardError
from workboard.core.files import write_whole
from workboard.core.json_objects import object_or_empty
from workboard.core.rows import State
from workboard.workflows.work.session import Session

MOST_A_LEASE = 2  # some agents would obey a hook for ever


def reminder(session: Session, seat: str) -> str:
    """Word the reminder that is due, if any, and count it. One that can't be counted is not given."""
    path = state.reminders(session.settings.home, seat)
    with suppress(WorkboardError, OSError):
        if not session.roster.seat(seat).dispatch:
            return ""
        given = object_or_empty(path.read_bytes()) if path.exists() else {}
        for lease in leases.live(session.board, seat):
            count = given.get(str(lease.fence), 0)
            # A lead's units work on after its turn has ended.
            if lease.unit or lease.instance.token != session.instance.token or count not in range(MOST_A_LEASE):
                continue
            held = [rows.show(session.board, row) for row in lease.rows]
            if row := next((row.id for row in held if not row.waiting_for and row.state != State.BLOCKED), None):
                write_whole(path, json.dumps({lease.fence: count + 1}))
                return (
                    f"workboard: row {row} is still yours, and waits for nothing. Finish and release it "
                    f'("work-task show {row}" says how), or if only the operator can decide: work-task ask TEXT'
                )
    return ""
