"""The command that carries a row on, for a seat that remembers nothing."""

from workboard.core.leases import name_rows
from workboard.core.rows import FullRow, State


def next_step(row: FullRow) -> str | None:
    code = row.kind.changes_code and row.repo is not None
    if row.lease:
        close = f"work-task release {row.id} --to " + ("in_review" if code else "done --evidence TEXT")
        return f"{row.holder}, when done: " + (f"commit, git push -u origin HEAD, then {close}" if code else close)
    match row.state:
        case State.INBOX:
            return f"once the brief is usable: work-task move {row.id} ready"
        case State.BLOCKED:
            return f"once nothing blocks it: work-task move {row.id} ready"
        case State.READY if row.waiting_for:
            return f"wait for {name_rows(row.waiting_for)}, or take another: work-task take --next"
        case State.READY:
            return f"work-task take {row.id}"
        case State.IN_REVIEW:
            close = (
                f"once merged: work-task move {row.id} done"
                if code
                else f"work-task move {row.id} done --evidence TEXT"
            )
            return f"{close}; for rework: work-task take {row.id}"
    return None
