"""What a row is."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple, TypeVar

from workboard.core.errors import InvalidError
from workboard.core.leases import Attempt, Lease
from workboard.core.usage import Usage

MAX_ID = 2**63 - 1  # a bigint

_Choice = TypeVar("_Choice", bound=StrEnum)


def is_id(word: str) -> bool:
    return word.isascii() and word.isdigit() and len(word) < len(str(MAX_ID))


def member(what: str, word: str, choices: type[_Choice]) -> _Choice:
    """Parse a state, a kind or another such word, or refuse it with the choices."""
    try:
        return choices(word)
    except ValueError:
        raise InvalidError("usage", f"{word!r:.80} is not a {what}", f"Use one of {', '.join(choices)}.") from None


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
    not_before: datetime | None = field(default=None, kw_only=True)


class Note(NamedTuple):
    id: int
    at: datetime
    author: str | None
    text: str


class Link(NamedTuple):
    """A relation that holds nothing back. `target` is the name as written, and `target_id` its row if it has one."""

    kind: str
    target: str
    target_id: int | None


@dataclass(frozen=True)
class ChangeLink:
    """The open change that a row belongs to, or that a review row is to read."""

    id: int
    rows: tuple[int, ...]
    review_rows: tuple[int, ...]


@dataclass(frozen=True)
class FullRow(Row):
    """All that a seat needs to start on a row. It comes `after` some rows and `before` others."""

    body: str
    revision: int
    paths: tuple[str, ...]
    shared: bool
    after: tuple[int, ...]
    before: tuple[int, ...]
    children: tuple[int, ...]
    dependencies: tuple[Row, ...]
    links: tuple[Link, ...]
    notes: tuple[Note, ...]
    attempts: tuple[Attempt, ...]
    lease: Lease | None
    evidence: str | None
    branch: str | None
    head_commit: str | None
    pr_url: str | None
    brief_waiver: str | None
    extra: Mapping[str, object]
    created_by: str | None
    created_at: datetime
    finished_at: datetime | None
    change: ChangeLink | None = None
    usage: Usage = field(default_factory=Usage)  # with its reviews and rework


class Listing(NamedTuple):
    """One page of rows, and how many match in all."""

    rows: tuple[Row, ...]
    total: int


class Draft(NamedTuple):
    """A row that is yet to be added. A `not_before` that is a duration counts from the board's present time."""

    title: str
    body: str = ""
    kind: Kind = Kind.FEATURE
    repo: str | None = None
    priority: int = 2
    labels: tuple[str, ...] = ()
    after: tuple[int, ...] = ()
    parent: int | None = None
    paths: tuple[str, ...] = ()
    shared: bool = False
    not_before: datetime | timedelta | None = None


class Proof(NamedTuple):
    """What stands behind a change of state. `waiver` is the reason for skipping the brief check."""

    reason: str | None = None
    evidence: str | None = None
    branch: str | None = None
    head_commit: str | None = None
    pr_url: str | None = None
    waiver: str | None = None
    merge_commit: str | None = None
