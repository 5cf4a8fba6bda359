"""Another tracker's backlog, in the board's terms. Each format's reader produces these, and import needs no more."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from typing import Any

from workboard.core.answers import HIDDEN
from workboard.core.rows import Kind, State

UNCHANGED = "unchanged since the last import"


class Role(Enum):
    """What a link does on the board."""

    AFTER = auto()
    PARENT = auto()
    PLAIN = auto()


@dataclass(frozen=True, slots=True)
class SourceLink:
    """A link between records. `kind` is the source's own word for it, and `target` an id in the source.

    A `required` dependency holds its record back in the source even when the target is missing.
    """

    role: Role
    kind: str
    target: str
    required: bool = False


@dataclass(frozen=True, slots=True)
class SourceComment:
    text: str
    author: str | None = None
    at: datetime | None = None


@dataclass(frozen=True, slots=True)
class Record:
    """One future row.

    `where` is its file and line. A `state` of ready still has to pass the brief check. `extra_json`
    holds the fields that the board has no place for, as text because that takes a fraction of the memory.
    `adjustments` says what the reader had to change, and why. `doubt` is a fault of the brief that its text hides.
    `deferred` says that the source has put the record aside, and with it all that is under it; `not_before` does the
    same until a time.
    """

    source_id: str
    where: str
    title: str
    body: str = ""
    kind: Kind = Kind.FEATURE
    state: State = State.READY
    priority: int = 2
    labels: tuple[str, ...] = ()
    repo: str | None = None
    reason: str | None = None
    evidence: str | None = None
    created_by: str | None = None
    created_at: datetime | None = None
    updated_at: datetime | None = None
    finished_at: datetime | None = None
    comments: tuple[SourceComment, ...] = ()
    links: tuple[SourceLink, ...] = ()
    extra_json: str = "{}"
    adjustments: tuple[str, ...] = ()
    doubt: str | None = None
    deferred: bool = False
    not_before: datetime | None = None

    @property
    def extra(self) -> Any:
        return json.loads(self.extra_json)


@dataclass(frozen=True, slots=True)
class Remark:
    """A line of an import's report: why a record was skipped, or how it was changed."""

    source_id: str
    where: str
    reason: str
    unchanged: bool = field(default=False, metadata=HIDDEN)  # skipped only because there was nothing to do
