"""What a terminal's screen was seen to show."""

from dataclasses import dataclass
from enum import StrEnum


class ScreenState(StrEnum):
    IDLE = "idle"
    TYPED = "typed"
    BUSY = "busy"
    PROMPT = "prompt"
    EXITED = "exited"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Screen:
    state: ScreenState
    reason: str
    text: str = ""  # the draft in the input box, a line for each row
    background: bool = False
    model: str | None = None
    effort: str | None = None
    fresh: bool = False  # idle, at the start of a conversation
