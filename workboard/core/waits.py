"""What an unfinished row waits for, and who can act on it. The rules are the board's, in `sql/helpers/waits.sql`."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from workboard.core.rows import Kind, State


class Actor(StrEnum):
    SEAT = "seat"
    ROW = "row"
    TIME = "time"
    FORGE = "forge"
    AUTOPILOT = "autopilot"
    OPERATOR = "operator"


class Reason(StrEnum):
    """Grouped by the usual actor. What no autopilot is there to do falls to the operator, under the same reason."""

    # A seat's.
    WORKING = "working"
    SENT = "sent"

    # Another row's, which is the wait's `awaited` where there is just one.
    DEPENDENCY = "dependency"
    ANSWER = "answer"
    RESERVATION = "reservation"
    CAP = "cap"
    CHILDREN = "children"
    REVIEW = "review"
    CHANGE = "change"  # another row on its branch, or under it

    # Time's. But for the first, every seat that could take the row is held back.
    NOT_BEFORE = "not_before"
    QUOTA = "quota"
    PACE = "pace"
    HOST = "host"

    # The forge's.
    CHECKS = "checks"
    MERGE_QUEUE = "merge_queue"
    FORGE_UNREADABLE = "forge_unreadable"

    # The autopilot's.
    FREE = "free"  # dispatch it; never a need
    PAUSED = "paused"  # never a need
    IDLE = "idle"  # remind its holder
    ANSWERED = "answered"  # wake its holder
    DEAD = "dead"  # restart its holder, whose process has ended
    SILENT = "silent"  # restart its holder, which shows no sign of life
    LIMITED = "limited"  # rest the account, then resume or hand on the row; time's until the reset
    TO_RECONCILE = "to_reconcile"  # read the forge, and file or cancel review rows
    TO_RETURN = "to_return"  # reconcile, which sends it back
    APPROVED = "approved"  # merge it; the operator's without `auto_merge`
    MERGING = "merging"  # never a need
    TO_CLOSE = "to_close"  # a campaign whose rows are all finished

    # The operator's.
    PROMPT = "prompt"
    QUESTION = "question"
    ROOT = "root"
    HUMAN_REVIEW = "human_review"
    STALL = "stall"
    BLOCKED = "blocked"
    ATTEMPTS = "attempts"
    NO_SEAT = "no_seat"
    NO_BUDGET = "no_budget"
    NO_REVIEWER = "no_reviewer"
    UNREVIEWED = "unreviewed"
    UNMERGEABLE = "unmergeable"
    CANCELLED_DEPENDENCY = "cancelled_dependency"
    DEADLOCK = "deadlock"
    EMPTY_CAMPAIGN = "empty_campaign"
    REMOVED_SEAT = "removed_seat"
    REMOVED_REPO = "removed_repo"
    SEAT_UNREADABLE = "seat_unreadable"
    SENT_BACK = "sent_back"
    TRIAGE = "triage"  # it came from an issue or a schedule, and can't start by itself
    INBOX = "inbox"  # counted, and no need
    UNKNOWN = "unknown"

    @classmethod
    def _missing_(cls, value: object) -> "Reason":
        """Take a reason that only a later release knows as unknown."""
        return cls.UNKNOWN


@dataclass(frozen=True)
class Wait:
    """One row's wait. `next` is the command that moves it, and `until` when it changes by itself, if that is known.

    `seat` is the one that holds the row, or else the one that the wait is about. `alert` is the key of the autopilot's
    alert that has made the wait the operator's. `reviewed` is the row that a person's review row is to read.
    """

    row: int
    reason: Reason
    actor: Actor
    since: datetime
    message: str
    next: str | None = None
    seat: str | None = None
    repo: str | None = None
    awaited: int | None = None
    until: datetime | None = None
    fence: int | None = None
    head: str | None = None
    reviewed: int | None = None
    kind: Kind = Kind.FEATURE
    state: State = State.READY
    priority: int = 2
    alert: str | None = None
    request: str | None = None  # the id of a permission request that `seat allow|deny` can answer


@dataclass(frozen=True)
class Need:
    """Something that waits on the operator. `kind` is a `Reason`, `deploy`, or the kind of an autopilot's alert."""

    kind: str
    title: str
    row: int | None = None
    seat: str | None = None
    since: datetime | None = None
    repo: str | None = None
    holds_up: int = 0
    message: str = ""
    next: str | None = None
    request: str | None = None  # as a wait's

    @property
    def detail(self) -> str | None:
        """The message, where it says more than the kind and the title do."""
        plain = self.kind in (Reason.PROMPT, Reason.QUESTION, Reason.ROOT) or self.message == self.title
        return None if plain else self.message

    @property
    def subject(self) -> str:
        if self.row and self.kind != Reason.PROMPT:
            return f"row {self.row}"
        return f"seat {self.seat}" if self.seat else f"repository {self.repo}" if self.repo else "the board"
