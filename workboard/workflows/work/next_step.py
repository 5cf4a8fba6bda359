"""The command that carries a row on, for a seat that remembers nothing. Every text that says how to release is here."""

from workboard.core.rows import FullRow, Kind, State
from workboard.core.waits import Reason, Wait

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


_TAKE = "work-task take {row}"
_FOLLOW = "work-task why {awaited}"
_WAIT = "wait for row {awaited}, or take another: work-task take --next"
_RECONCILE = "workboard reconcile"
_RESTART = "workboard fleet restart {row}"
_VERDICT = "work-task review {reviewed} --verdict approve|changes --commit {head}"
_REVIEW = "another seat: " + _VERDICT + "; then: workboard merge {row}; for rework: work-task take {row}"
_FORCE = "work-task release {row} --force --to ready --reason TEXT"

_STEPS = {
    Reason.SENT: _TAKE,
    Reason.DEPENDENCY: _WAIT,
    Reason.ANSWER: "the operator answers: work-task answer {awaited} TEXT",
    Reason.RESERVATION: _WAIT,
    Reason.CAP: "wait for a row in flight to finish: work-task ls --repo {repo}",
    Reason.CHILDREN: "work-task campaign {row}",
    Reason.REVIEW: _REVIEW,
    Reason.CHANGE: _FOLLOW,
    Reason.NOT_BEFORE: "wait, or let it start now: work-task edit {row} --not-before ''",
    Reason.QUOTA: "wait for the quota (workboard budget), or: " + _TAKE,
    Reason.PACE: "wait for the pace (workboard budget), or: " + _TAKE,
    Reason.HOST: "wait for memory (workboard host status), or: " + _TAKE,
    Reason.CHECKS: "once the checks pass: workboard merge {row}",
    Reason.MERGE_QUEUE: "once the queue has merged it: " + _RECONCILE,
    Reason.FORGE_UNREADABLE: "once it can be read: " + _RECONCILE,
    Reason.FREE: _TAKE,
    Reason.PAUSED: "workboard autopilot resume, or: " + _TAKE,
    Reason.IDLE: 'workboard seat tell {seat} "Finish row {row}, or release it."',
    Reason.ANSWERED: 'workboard seat tell {seat} "Row {row} has its answer."',
    Reason.DEAD: _RESTART,
    Reason.SILENT: _RESTART,
    Reason.LIMITED: 'once the limit has reset: workboard seat tell {seat} "Go on with row {row}."',
    Reason.TO_RECONCILE: _RECONCILE,
    Reason.TO_RETURN: _RECONCILE,
    Reason.APPROVED: "workboard merge {row}",
    Reason.MERGING: "if the merge has died: " + _RECONCILE,
    Reason.TO_CLOSE: "work-task move {row} done --evidence TEXT",
    Reason.PROMPT: "answer it in the terminal of {seat}: tmux attach -t {seat}",
    Reason.QUESTION: "work-task answer {row} TEXT",
    Reason.ROOT: "do it, then: work-task move {row} done --evidence TEXT",
    Reason.HUMAN_REVIEW: _VERDICT,
    Reason.STALL: "see where it stopped (work-task show {row}); to have it done afresh: " + _TAKE,
    Reason.BLOCKED: "once nothing blocks it: work-task move {row} ready",
    Reason.ATTEMPTS: "fix the cause, then: work-task move {row} ready",
    Reason.NO_SEAT: "add a seat for it to the roster, or do it yourself: " + _TAKE,
    Reason.NO_BUDGET: "workboard budget",
    Reason.NO_REVIEWER: "add a seat that may review it to the roster, or: workboard waive {row} NEED --reason TEXT",
    Reason.UNREVIEWED: _REVIEW,
    Reason.UNMERGEABLE: "see all that is in its way: workboard merge {row} --dry-run",
    Reason.CANCELLED_DEPENDENCY: "work-task edit {row} --remove-after {awaited}, or cancel it too",
    Reason.EMPTY_CAMPAIGN: "give it rows: work-task add TITLE --parent {row}",
    Reason.REMOVED_SEAT: _FORCE,
    Reason.REMOVED_REPO: "put {repo} back in the roster, or: work-task move {row} cancelled --reason TEXT",
    Reason.SEAT_UNREADABLE: "workboard seat status {seat}",
    Reason.SENT_BACK: "once the brief is usable: work-task move {row} ready",
    Reason.TRIAGE: "read it (work-task show {row}); then: work-task move {row} ready, or cancel it",
    Reason.INBOX: "once the brief is usable: work-task move {row} ready",
}


def holders_step(row: FullRow) -> str:
    """Say how the holder of a row ends its work."""
    return _finishing(row.id, row.kind, row.repo, row.holder)


def step_for(wait: Wait) -> str:
    """Give the command that moves a wait on. An alert, and a few other waits, come with their own."""
    if wait.next:
        return wait.next
    if wait.reason is Reason.PROMPT and wait.seat:
        return prompt_step(wait.seat, wait.request)
    if wait.reason is Reason.WORKING:
        return _finishing(wait.row, wait.kind, wait.repo, wait.seat)
    if wait.reason is Reason.STALL and wait.fence:
        step = "workboard fleet restart {row} --reason TEXT, or free it: " + _FORCE
    elif wait.reason is Reason.STALL and wait.state is State.IN_REVIEW:
        step = _REVIEW
    elif wait.reason is Reason.UNREVIEWED and not wait.head:
        step = "work-task move {row} done --evidence TEXT; for rework: " + _TAKE
    else:
        step = _STEPS.get(wait.reason, "work-task show {row}")
    return step.format_map(vars(wait) | {"reviewed": wait.reviewed or wait.row})


def prompt_step(seat: str, request: str | None = None) -> str:
    if request:
        return f"workboard seat allow {seat} --request {request}, or: workboard seat deny {seat} --request {request}"
    return _STEPS[Reason.PROMPT].format(seat=seat)


def _finishing(row: int, kind: Kind, repo: str | None, holder: str | None) -> str:
    if kind is Kind.REVIEW and repo:
        return f"{holder}: do as the brief says"
    code = kind.changes_code and repo is not None
    steps = f"commit, then {release_command(SUBMIT_CODE, row)}" if code else release_command(FINISH, row)
    return f"{holder}, when done: {steps}"
