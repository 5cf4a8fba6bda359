"""Every gate: its name, its rule in words, and a pure function from readings to an objection.

Dispatch, runners, launch and restart all ask these. Run this module to print the handbook's page about them.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Self, TypeVar

from workboard.board.dispatches import RowFacts, SeatFacts
from workboard.core.dispatches import ABSENT, LaunchOptions, SeatState, Survey, TerminalReading, Waiver
from workboard.core.errors import InvalidError, RefusedError
from workboard.core.leases import name_rows
from workboard.core.roster.model import Seat
from workboard.core.text import MAX_NOTE, checked
from workboard.vendors.program import same_model

Readings = TypeVar("Readings")


class Objection(NamedTuple):
    message: str
    hint: str = ""


@dataclass(frozen=True)
class Gate(Generic[Readings]):
    """A check that must pass before work starts. Its refusal has the gate's name as its code."""

    name: str
    judge: Callable[[Readings], Objection | RefusedError | None]
    rule: str
    waivable: bool = True  # false for those that protect a live terminal

    def refusal(self, readings: Readings) -> RefusedError | None:
        objection = self.judge(readings)
        return RefusedError(self.name, objection.message, objection.hint) if objection else None

    def enforce(self, readings: Readings) -> None:
        if refusal := self.refusal(readings):
            raise refusal


@dataclass(frozen=True)
class Case:
    """The readings about one row and one seat. A launch has no row, and a row that nobody can take has no seat."""

    row: RowFacts | None = None
    seat: Seat | None = None
    seat_facts: SeatFacts = SeatFacts()  # noqa: RUF009  (frozen)
    survey: Survey | None = None
    roster_synced: bool = True
    max_attempts: int = 3
    brief_faults: tuple[str, ...] = ()
    over_budget: RefusedError | None = None

    @property
    def out_of_attempts(self) -> bool:
        """Whether the row is free, and only its failures stand against sending it again."""
        row = self.row
        if row is None or row.holder or row.not_ready or row.on_its_way_to:
            return False
        return row.failed_attempts >= self.max_attempts


@dataclass(frozen=True)
class ModelChoice:
    """The model and effort that a row is to be worked on with. None accepts any."""

    model: str | None = None
    effort: str | None = None

    @classmethod
    def of(cls, row: RowFacts, seat: Seat) -> Self:
        return cls(next(iter(row.tagged("model")), seat.model), next(iter(row.tagged("effort")), seat.effort))


@dataclass(frozen=True)
class TerminalCase:
    """The readings at one seat's terminal, at one moment of a send."""

    look: TerminalReading = ABSENT
    sender_busy: bool = False
    clear_command: str | None = None  # once it has been sent
    wanted: ModelChoice = ModelChoice()
    launch: LaunchOptions | None = None  # if the row goes by launch


ANOTHER_SENDER = "another sender is working on this seat"

_FLAG_VALUE = re.compile(r"\w[\w.:/@+\[\]-]*")
_FOLLOW_UP = "Follow it up: workboard dispatch --pending"
_TERMINAL_HINTS = {
    SeatState.ABSENT: "Start it: workboard seat launch",
    SeatState.EXITED: "Start it again: workboard seat launch",
    SeatState.PROMPT: "Answer it in the seat's terminal.",
    SeatState.TYPED: "Submit or erase it in the seat's terminal.",
}


def _roster(case: Case) -> Objection | None:
    if not case.roster_synced:
        return Objection("the roster file has changed since the board last read it", "Run: workboard roster sync")
    if case.row and case.seat and (why := case.row.unsuited.get(case.seat.name)):
        return Objection(why.message, why.hint)
    return None


def _row(case: Case) -> Objection | None:
    row = case.row
    if row is None:
        return None
    if row.holder:
        return Objection(f"row {row.id} is held by {row.holder}")
    if row.not_ready:
        return Objection(row.not_ready, f"See why: work-task show {row.id}")
    if row.on_its_way_to:
        return Objection(f"row {row.id} is already on its way to {', '.join(row.on_its_way_to)}", _FOLLOW_UP)
    if case.out_of_attempts:
        hint = f"Fix the cause, then: work-task move {row.id} ready"
        return Objection(f"row {row.id} has failed on {row.failed_attempts} attempts", hint)
    return None


def _brief(case: Case) -> Objection | None:
    if case.row and case.brief_faults:
        message = f"the brief of row {case.row.id} is not usable: {'; '.join(case.brief_faults)}"
        return Objection(message, f"Fix it: work-task edit {case.row.id}")
    return None


def _capacity(case: Case) -> Objection | None:
    if case.row and case.row.no_room:
        return Objection(case.row.no_room, "Send it when a row in flight is done.")
    return None


def _host(case: Case) -> RefusedError | None:
    return case.survey.pressure.refusal(case.seat.host or "this machine") if case.seat and case.survey else None


def _seat_free(case: Case) -> Objection | None:
    if case.seat is None:
        return None
    name, facts = case.seat.name, case.seat_facts
    if facts.holds:
        return Objection(f"{name} holds {name_rows(facts.holds)}")
    if facts.awaits:
        return Objection(f"{name} was sent {name_rows(facts.awaits)} and has not taken it yet", _FOLLOW_UP)
    if case.survey and case.survey.unsaved:
        return Objection(f"{name} has {case.survey.unsaved}", "Commit it, or move it away, first.")
    return None


def _sender(case: TerminalCase) -> Objection | None:
    return Objection(ANOTHER_SENDER) if case.sender_busy else None


def _screen(case: TerminalCase) -> Objection | None:
    is_free = case.look.state is SeatState.IDLE or (case.launch and case.look.vacant)
    return None if is_free else not_ready(case.look)


def not_ready(look: TerminalReading) -> Objection:
    """Say what a terminal shows that is not idle, and what to do about it."""
    return Objection(f"{look.state}: {look.reason}", _TERMINAL_HINTS.get(look.state, ""))


def _clear(case: TerminalCase) -> Objection | None:
    if case.clear_command is None or case.look.state is SeatState.IDLE:
        return None
    message, hint = not_ready(case.look)
    if case.look.shows(case.clear_command):
        return Objection(f"{case.clear_command} is still in the input box after two Enters", hint)
    return Objection(f"after the clear it is {message}", hint)


def _effort(case: TerminalCase) -> Objection | None:
    wanted, look = case.wanted, case.look
    if case.launch:
        return _cannot_launch(wanted, case.launch)
    hint = "Change it in the terminal, or start afresh with the roster's: workboard seat relaunch"
    if wanted.model and not (look.model and same_model(wanted.model, look.model)):
        return Objection(f"its model is {look.model or 'unknown'}, and {wanted.model} is wanted", hint)
    if wanted.effort and wanted.effort.lower() != (look.effort or "").lower():
        return Objection(f"its effort is {look.effort or 'unknown'}, and {wanted.effort} is wanted", hint)
    return None


def _cannot_launch(wanted: ModelChoice, launch: LaunchOptions) -> Objection | None:
    """Judge what a row's labels ask. Any seat can write a label, so one that could pass for an option is refused."""
    if (model := wanted.model) and model != launch.model:
        is_known = any(re.search(pattern, model.lower()) for pattern in launch.models)
        if not (_FLAG_VALUE.fullmatch(model) and (is_known or (launch.model and same_model(model, launch.model)))):
            hint = "Correct the row's label, or the vendor's `model_flag` or `models` in the roster."
            return Objection(f"it can't be launched with model {model}", hint)
    effort = wanted.effort
    if not effort or effort.lower() == (launch.effort or "").lower():
        return None
    if launch.sets_effort and _FLAG_VALUE.fullmatch(effort):
        return None
    hint = "Correct the row's label, or the vendor's `effort_flag` in the roster."
    return Objection(f"it can't be launched with effort {effort}", hint)


ROSTER = Gate(
    "roster",
    _roster,
    "The seat exists, the roster is in sync, and the seat's `can` has all that the row's `needs:*` labels ask. "
    "Questions and root jobs go only to people, and a review only to a seat that may take it.",
)
ROW = Gate(
    "row",
    _row,
    "The row is ready, waits for nothing, is not held, is not on its way, and has not failed too often.",
)
BRIEF = Gate(
    "brief",
    _brief,
    "The brief still passes the brief check. A file that it names and that doesn't exist is only a warning.",
)
CAPACITY = Gate(
    "capacity",
    _capacity,
    "No cap or file reservation would refuse the take, counting the rows sent with it and those on their way.",
)
BUDGET = Gate[Case](
    "budget",
    lambda case: case.over_budget,
    "The account is not resting, and fresh data shows its quota above its reserve, with this work counted.",
)
HOST = Gate(
    "host",
    _host,
    "The seat's machine is not under memory load. One that can't be reached stops only its own seats.",
)
SEAT_FREE = Gate(
    "seat-free",
    _seat_free,
    "The seat has no live lease and no row on its way to it. Whatever is uncommitted in its last worktree, or any "
    "other that it has had since its last clear (the newest 20), can be saved for the row's next holder.",
    waivable=False,
)
SENDER = Gate("sender", _sender, "Nobody else is sending to the seat, or restarting it.", waivable=False)
SCREEN = Gate(
    "screen",
    _screen,
    "The screen and the hooks agree that it is idle: no prompt, draft, copy mode, shell, movement, or background task "
    "that would outlive the clear. Looked at again before each Enter, and before the agent is replaced. "
    "By launch, a seat with no agent running passes too.",
    waivable=False,
)
CLEAR = Gate(
    "clear",
    _clear,
    "The clear command left the input box, at the first Enter or, after another look, the second. "
    "It is reported as confirmed or unconfirmed. By launch, the old agent ended and the new one stayed up.",
    waivable=False,
)
EFFORT = Gate(
    "effort",
    _effort,
    "Model and effort are what the row's `model:*` and `effort:*` labels ask, or else what the roster says. "
    "By launch, the vendor's `model_flag`, `models` and `effort_flag` can give them.",
)

BEFORE_ANY_SEAT = (ROSTER, ROW, BRIEF, CAPACITY, BUDGET, HOST, SEAT_FREE)
SEAT_BY_SEAT = (SENDER, SCREEN, CLEAR, EFFORT)
GATES: tuple[Gate[Any], ...] = (*BEFORE_ANY_SEAT, *SEAT_BY_SEAT)
FOR_RUNNERS = (BUDGET, HOST)


def waiver(names: Sequence[str], reason: str | None, among: Sequence[Gate[Any]] = GATES) -> Waiver:
    """Check the gates that a command was told to waive, and its reason."""
    allowed = [gate.name for gate in among if gate.waivable]
    for name in names:
        if name not in allowed:
            why = "protects a live terminal" if name in (gate.name for gate in among) else "is not a gate here"
            raise InvalidError("bad_waiver", f"{name!r} {why}", f"These can be waived: {', '.join(allowed)}.")
    if not names:
        return Waiver()
    if not (reason and reason.strip()):
        raise InvalidError("needs_reason", "a waiver needs a reason", "Add --reason TEXT.")
    return Waiver(tuple(dict.fromkeys(names)), checked("reason", reason, MAX_NOTE))


def handbook_page() -> str:
    def table(gates: Sequence[Gate[Any]]) -> str:
        lines = [
            f"| {GATES.index(gate) + 1} | `{gate.name}` | {gate.rule} | {'yes' if gate.waivable else 'no'} |"
            for gate in gates
        ]
        return "\n".join(["| # | Gate | Passes when | Can be waived |", "|---|---|---|---|", *lines])

    return f"""\
<!-- Generated by: python -m {__spec__.name} > handbook/gates.md -->
# Gates

Every [dispatch](dispatch.md) passes these, in this order. What can't be read does not pass.

## Before any seat is touched

A refusal stops the whole dispatch. Its `code` is the gate's name.

{table(BEFORE_ANY_SEAT)}

## Seat by seat

A stop leaves the other seats going. A seat that is stopped at `clear` or `effort` may already have been cleared.
By launch, a seat whose launcher can't take the row is stopped at `row`.

{table(SEAT_BY_SEAT)}

## Without a dispatch

A [runner](runners.md) passes {" and ".join(f"`{gate.name}`" for gate in FOR_RUNNERS)} before it starts each agent.
`seat launch` and `fleet restart` pass `host` before they start one.

## Waivers

`--waive GATE --reason TEXT` passes over a gate for one command, and logs who did so and why. The gates that protect a
live terminal can't be waived. A waiver doesn't bind the board: a take that breaks a cap is still refused.
"""


if __name__ == "__main__":
    print(handbook_page(), end="")
