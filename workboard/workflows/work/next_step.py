"""The command that carries a row on, for a seat that remembers nothing."""

from workboard.core.leases import name_rows
from workboard.core.rows import FullRow, Kind, State


def next_step(row: FullRow) -> str | None:
    code = row.kind.changes_code and row.repo is not None
    if row.lease and row.kind is Kind.REVIEW and row.repo:
        return f"{row.holder}: do as the brief says"
    if row.lease:
        close = f"work-task release {row.id} --to "
        steps = f"commit, then {close}in_review --open-pr" if code else f"{close}done --evidence TEXT"
        return f"{row.holder}, when done: {steps}"
    match row.state:
        case State.INBOX:
            return f"once the brief is usable: work-task move {row.id} ready"
        case State.BLOCKED:
            return f"once nothing blocks it: work-task move {row.id} ready"
        case State.READY if row.waiting_for:
            return f"wait for {name_rows(row.waiting_for)}, or take another: work-task take --next"
        case State.READY:
            return f"work-task take {row.id}"
        case State.IN_REVIEW if code:
            review = f"work-task review {row.id} --verdict approve|changes --commit {row.head_commit}"
            return f"another seat: {review}; then: workboard merge {row.id}; for rework: work-task take {row.id}"
        case State.IN_REVIEW:
            return f"work-task move {row.id} done --evidence TEXT; for rework: work-task take {row.id}"
    return None
