"""What the autopilot can set out to do, and what it reports having done."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from workboard.core.answers import HIDDEN
from workboard.core.roster.model import PlanSchedule
from workboard.core.waits import Wait


class ActionKind(StrEnum):
    SYNC_ROSTER = "sync_roster"
    READ = "read"
    LAUNCH = "launch"
    STOP_AGENT = "stop_agent"
    KEEP_RUNNERS = "keep_runners"
    START_RUNNER = "start_runner"
    STOP_RUNNER = "stop_runner"
    DISPATCH = "dispatch"
    WAKE = "wake"
    REMIND = "remind"
    RESTART = "restart"
    RESUME = "resume"
    HAND_OVER = "hand_over"
    KEEP_LEASE = "keep_lease"
    RECONCILE = "reconcile"
    MERGE = "merge"
    DEPLOY = "deploy"
    CLEAN_UP = "cleanup"
    CLOSE_CAMPAIGN = "close_campaign"
    NOTIFY = "notify"
    SCHEDULE = "schedule"
    ISSUES = "issues"


class Effect(StrEnum):
    """What an action means for the retries of its subject."""

    NONE = "none"
    SETTLED = "settled"  # it worked: the count starts afresh
    TRIED = "tried"  # it was done, and counts, since it may not last
    FAILED = "failed"
    OUTAGE = "outage"  # a failure that may pass by itself: once it is a need, it is still probed, slowly
    HOPELESS = "hopeless"  # a need at once, until its row is edited


@dataclass(frozen=True)
class Subject:
    """What retries are counted for. `name` is its key, and the other fields say what a need is about."""

    name: str
    row: int | None = None
    seat: str | None = None
    repo: str | None = None

    @classmethod
    def of_row(cls, row: int, seat: str | None = None) -> "Subject":
        return cls(f"row {row}", row, seat)

    @classmethod
    def of_seat(cls, seat: str) -> "Subject":
        return cls(f"seat {seat}", seat=seat)

    @classmethod
    def of_repo(cls, repo: str) -> "Subject":
        return cls(f"repository {repo}", repo=repo)

    @classmethod
    def of_schedule(cls, schedule: str) -> "Subject":
        return cls(f"schedule {schedule}")

    @classmethod
    def of_host(cls, host: str | None) -> "Subject":
        return cls(f"host {host}" if host else "this machine")


BOARD = Subject("the board")
IDLE_FLEET = Subject("the idle fleet")


@dataclass(frozen=True)
class Cadence:
    """When a task runs: `gap` after its last run if its `trigger` has changed, and else each `period`.

    An `eager` one runs sooner while its trigger is new, because what it waits for gives no event.
    """

    period: timedelta | None
    trigger: Hashable = None
    gap: timedelta = timedelta(0)
    eager: bool = False


@dataclass(frozen=True)
class Task:
    """One piece of work for a thread. Tasks with the same `slot` take turns, and all others run side by side.

    `seats` and `rows` are those that it may act on; for a dispatch, those that it must leave alone.
    `bases` give, for the subject and each row, what a try at it is made on.
    `due` is the time of the `schedule` to file, or None to begin counting its times.
    """

    kind: ActionKind
    subject: Subject
    slot: str
    cadence: Cadence
    wait: Wait | None = None
    host: str | None = None
    seats: tuple[str, ...] = ()
    rows: tuple[int, ...] = ()
    bases: Mapping[str, str] = field(default_factory=dict)
    schedule: PlanSchedule | None = None
    due: datetime | None = None


@dataclass(frozen=True)
class Action:
    """Something that was done, or would be. One with no `outcome` changed nothing, and only bears on the retries."""

    action: ActionKind
    row: int | None = None
    seat: str | None = None
    outcome: str = ""
    reason: str = ""
    repo: str | None = None
    subject: Subject = field(default=BOARD, metadata=HIDDEN)
    effect: Effect = field(default=Effect.NONE, metadata=HIDDEN)
    basis: str | None = field(default=None, metadata=HIDDEN)

    @classmethod
    def on(cls, subject: Subject, kind: ActionKind, effect: Effect, outcome: str = "", reason: str = "") -> "Action":
        return cls(kind, subject.row, subject.seat, outcome, reason, subject.repo, subject, effect)


WOULD = "would"  # the outcome of every action of a dry run
FAILED = "failed"


def seat_slot(seat: str) -> str:
    return f"seat {seat}"
