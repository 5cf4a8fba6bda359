"""The command that carries a row on, for a seat that remembers nothing. Every text that says how to release is here."""

from workboard.core.leases import name_rows
from workboard.core.rows import FullRow, Kind, State

SUBMIT_CODE = "--to in_review --open-pr"
FINISH = "--to done --evidence TEXT"
SEND_BACK = "--to inbox --reason WHAT_IS_MISSING"
GIVE_UP = "--to blocked --reason TEXT"


def release_command(ending: str, row: int | str = "ID") -> str:
    return f"work-task release {row} {ending}"


HOW_TO_RELEASE = (
    f"For code: commit, then `{release_command(SUBMIT_CODE)}`. For other work: `{release_command(FINISH)}`."
    f" If you can't go on: `{release_command(GIVE_UP)}`."
    f" If the brief is too unclear to act on, don't guess: `{release_command(SEND_BACK)}`. That is no failure."
)


def next_step(row: FullRow) -> str | None:
    code = row.kind.changes_code and row.repo is not None
    if row.lease and row.kind is Kind.REVIEW and row.repo:
        return f"{row.holder}: do as the brief says"
    if row.lease:
        steps = f"commit, then {release_command(SUBMIT_CODE, row.id)}" if code else release_command(FINISH, row.id)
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
