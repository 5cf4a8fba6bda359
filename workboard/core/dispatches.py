"""The values of a dispatch: what was read of a seat beforehand, and what came of sending it a row."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from workboard.core.pressure import Pressure


class SeatState(StrEnum):
    """What a terminal shows. Work is sent only to an idle one."""

    IDLE = "idle"
    TYPED = "typed"
    BUSY = "busy"
    PROMPT = "prompt"
    EXITED = "exited"
    UNKNOWN = "unknown"
    ABSENT = "absent"  # it has no pane


VACANT = (SeatState.ABSENT, SeatState.EXITED)  # the states in which no agent shows


@dataclass(frozen=True)
class TerminalReading:
    """What a seat's pane, screen and hooks show together."""

    state: SeatState
    reason: str
    draft: str = ""
    working: bool = False  # the screen itself shows a turn in progress
    fresh: bool = False  # the screen shows no earlier prompt
    dead: bool = False  # the pane's process has ended
    model: str | None = None
    effort: str | None = None
    background: bool = False  # something that a turn started is still running
    vacant: bool = False  # provably no agent runs in the seat, so one can be started with nothing lost

    def shows(self, text: str) -> bool:
        """Whether the input box holds exactly this, however it is wrapped, and Enter would submit it."""
        return self.state is SeatState.TYPED and "".join(self.draft.split()) == "".join(text.split())


ABSENT = TerminalReading(SeatState.ABSENT, "it has no terminal")


NO_REPO = ""  # among the names of repositories, the rows that have none


class Route(StrEnum):
    KEYS = "keys"  # the conversation is cleared, and the line pasted
    LAUNCH = "launch"  # a new process gets the line as its first prompt


@dataclass(frozen=True)
class LaunchOptions:
    """What a seat's agent can be launched for. `model` and `effort` are the roster's for the seat."""

    repos: tuple[str, ...] = ()  # whose rows it gets by launch
    model: str | None = None
    effort: str | None = None
    models: tuple[str, ...] = ()  # patterns of the other models that it can be given
    sets_effort: bool = False

    def covering(self, repo: str | None) -> Self | None:
        return self if (repo or NO_REPO) in self.repos else None


@dataclass(frozen=True)
class Survey:
    """The readings that only a seat's own machine can take."""

    pressure: Pressure
    unsaved: str | None = None  # why one of the seat's worktrees can't be called clean
    sender_busy: bool = False
    look: TerminalReading | None = None
    launches: LaunchOptions = LaunchOptions()


class SendOutcome(StrEnum):
    STARTED = "started"  # a hook, the screen or the agent's own command showed that the seat began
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
