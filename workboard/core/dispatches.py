"""What a dispatch is: one row on its way to one seat."""

from dataclasses import dataclass
from enum import StrEnum


class SeatState(StrEnum):
    """What a terminal shows. Work is sent only to an idle one."""

    IDLE = "idle"
    TYPED = "typed"
    BUSY = "busy"
    PROMPT = "prompt"
    EXITED = "exited"
    UNKNOWN = "unknown"
    ABSENT = "absent"  # it has no pane


class SendOutcome(StrEnum):
    STARTED = "started"  # a hook, the screen or a take showed that the seat began
    NOT_STARTED = "not_started"  # Enter was pressed, and the line is still in the input box
    UNKNOWN = "unknown"  # the line may have been submitted, and nothing shows what came of it
    STOPPED = "stopped"  # a gate stopped this seat before the row id was submitted
    SENDING = "sending"  # only in the log: the sender is at work, or died
    WOULD_SEND = "would_send"  # only in a dry run


class SendStep(StrEnum):
    CLEARING = "clearing"
    PASTING = "pasting"
    SUBMITTING = "submitting"


class Clear(StrEnum):
    CONFIRMED = "confirmed"
    UNCONFIRMED = "unconfirmed"


@dataclass(frozen=True)
class Send:
    """What came of one seat. `gate` is the one that stopped it."""

    seat: str
    row: int
    outcome: SendOutcome
    gate: str | None = None
    detail: str = ""
    clear: Clear | None = None


@dataclass(frozen=True)
class Waiver:
    gates: tuple[str, ...] = ()
    reason: str | None = None
