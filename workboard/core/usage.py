"""What agents used and what they said: tokens and dollars, and the entries of a log."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


@dataclass(frozen=True)
class Usage:
    """Tokens and dollars. None is unknown. `input_tokens` leaves out `cached_tokens`, which were read from a cache."""

    input_tokens: int | None = None
    cached_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None

    @property
    def parts(self) -> tuple[int | None, int | None, int | None, float | None]:
        return self.input_tokens, self.cached_tokens, self.output_tokens, self.cost_usd

    @property
    def tokens(self) -> int:
        return (self.input_tokens or 0) + (self.cached_tokens or 0) + (self.output_tokens or 0)

    def __add__(self, other: "Usage") -> "Usage":
        pairs = zip(self.parts, other.parts, strict=True)
        return Usage(*(a if b is None else b + (a or 0) for a, b in pairs))  # type: ignore[arg-type]

    def __sub__(self, other: "Usage") -> "Usage":
        pairs = zip(self.parts, other.parts, strict=True)
        return Usage(*(a and max(0, a - (b or 0)) for a, b in pairs))  # type: ignore[arg-type]

    def __str__(self) -> str:
        """Say what is known, as in `1,200 in, 9,000 cached, 340 out, $0.02`. Empty if nothing is."""
        counts = {"in": self.input_tokens, "cached": self.cached_tokens, "out": self.output_tokens}
        words = [f"{count:,} {name}" for name, count in counts.items() if count is not None]
        return ", ".join(words + ([] if self.cost_usd is None else [f"${self.cost_usd:,.2f}"]))


class EntryKind(StrEnum):
    PROMPT = "prompt"  # what the agent was told
    SAID = "said"
    RAN = "ran"  # a command, or another tool with its arguments
    OUTPUT = "output"


@dataclass(frozen=True)
class LogEntry:
    """One step of a conversation. Its text is masked, inert and cut to size."""

    at: datetime | None
    kind: EntryKind
    text: str
    subagent: bool = False


@dataclass(frozen=True)
class AttemptLog:
    """One lease on a row. `omitted` entries were left out after the first few; `problem` says what can't be read."""

    fence: int
    seat: str
    started_at: datetime
    ended_at: datetime | None
    outcome: str | None
    left_in: str | None
    models: tuple[str, ...]
    usage: Usage
    entries: tuple[LogEntry, ...] = ()
    omitted: int = 0
    problem: str | None = None


@dataclass(frozen=True)
class RowLog:
    row: int
    attempts: tuple[AttemptLog, ...]
