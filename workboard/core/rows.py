"""What a row is."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class State(StrEnum):
    INBOX = "inbox"
    READY = "ready"
    IN_REVIEW = "in_review"
    DONE = "done"
    BLOCKED = "blocked"
    CANCELLED = "cancelled"

    @property
    def finished(self) -> bool:
        return self in (State.DONE, State.CANCELLED)


class Kind(StrEnum):
    FEATURE = "feature"
    FIX = "fix"
    CHORE = "chore"
    REVIEW = "review"
    RESEARCH = "research"
    QUESTION = "question"
    ROOT = "root"
    CAMPAIGN = "campaign"

    @property
    def changes_code(self) -> bool:
        return self in (Kind.FEATURE, Kind.FIX, Kind.CHORE)

    @property
    def for_people(self) -> bool:
        return self in (Kind.QUESTION, Kind.ROOT)


@dataclass(frozen=True)
class Row:
    """A row as a list shows it. `waiting_for` are the rows it comes after that are not done yet."""

    id: int
    title: str
    kind: Kind
    state: State
    priority: int
    repo: str | None
    labels: tuple[str, ...]
    holder: str | None
    source_id: str | None
    parent: int | None
    waiting_for: tuple[int, ...]
    reason: str | None
    updated_at: datetime
