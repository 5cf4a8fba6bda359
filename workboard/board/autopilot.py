"""Typed calls for the autopilot's records, and the board that it writes through."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from workboard.board.connection import Answer, Board
from workboard.board.intake import ScheduleRecord

# These say how something already begun has ended, which is true whoever is active now.
_UNFENCED = frozenset(("close_dispatch", "end_merge", "finish_deploy"))


class FencedBoard(Board):
    """A board that refuses every write once another autopilot has taken the lease from `holder`."""

    def __init__(self, url: str, holder: str, *, revive: Callable[[], bool]) -> None:
        super().__init__(url, revive=revive)
        self._holder = holder

    def call(self, verb: str, seat: str | None, args: Mapping[str, object]) -> Answer:
        if verb in _UNFENCED:
            return super().call(verb, seat, args)
        return super().call("as_autopilot", seat, {"holder": self._holder, "verb": verb, "args": args})


@dataclass(frozen=True)
class ActiveAutopilot:
    machine: str
    process: str | None
    started_at: datetime
    expires_at: datetime


@dataclass(frozen=True)
class Pause:
    """`repo` is None for the whole board."""

    repo: str | None
    seat: str | None
    since: datetime


@dataclass(frozen=True)
class Retry:
    """The tries at one action on one subject, all on the same `basis`. The last two fields are since the last try."""

    action: str
    subject: str
    count: int
    effect: str
    last_at: datetime
    next_at: datetime
    basis: str = ""
    error: str = ""
    row: int | None = None
    seat: str | None = None
    repo: str | None = None
    row_changed: bool = False
    seat_worked: bool = False


@dataclass(frozen=True)
class Try:
    """A retry as it is written. The next try is due after `wait`."""

    action: str
    subject: str
    count: int
    effect: str
    wait: timedelta
    basis: str
    error: str
    row: int | None
    seat: str | None
    repo: str | None


@dataclass(frozen=True)
class Alert:
    """A need that the autopilot raises and clears."""

    key: str
    kind: str
    message: str
    next: str
    row: int | None = None
    seat: str | None = None
    repo: str | None = None


@dataclass(frozen=True)
class AutopilotRecords:
    now: datetime
    active: ActiveAutopilot | None = None
    pauses: tuple[Pause, ...] = ()
    retries: tuple[Retry, ...] = ()
    alerts: tuple[Alert, ...] = ()

    def is_paused(self, repo: str | None = None) -> bool:
        return any(pause.repo in (None, repo) for pause in self.pauses)


@dataclass(frozen=True)
class Activity:
    """`holders` have a lease, and `awaited` seats have yet to take a row that they were sent.

    By repository: `reviews` is a digest of the rows in review, `issues` one of what issues are to be told, and
    `finished` counts the finished rows.
    """

    last_event: int = 0
    holders: frozenset[str] = frozenset()
    awaited: frozenset[str] = frozenset()
    reviews: Mapping[str, str] = field(default_factory=dict)
    finished: Mapping[str, int] = field(default_factory=dict)
    issues: Mapping[str, str] = field(default_factory=dict)
    schedules: Mapping[str, ScheduleRecord] = field(default_factory=dict)


class PauseChange(NamedTuple):
    """`retried` counts the retries that a resume has started afresh."""

    changed: bool
    retried: int


def records(board: Board) -> AutopilotRecords:
    return board.read_as(AutopilotRecords, "autopilot", None, {})


def activity(board: Board) -> Activity:
    return board.read_as(Activity, "activity", None, {})


def relief(board: Board, row: int) -> list[str]:
    """List the seats of other accounts that could go on with a held row."""
    return board.read_as(list[str], "relief", None, {"id": row}, key="seats")


def keep_lease(board: Board, fence: int, every: timedelta) -> bool:
    """Renew a lease on its holder's behalf, and say whether that was due."""
    return bool(board.call("keep_lease", None, {"fence": fence, "seconds": every})["renewed"])


def start(board: Board, holder: str, machine: str, process: str | None, term: timedelta, *, dead: str | None) -> None:
    args = {"holder": holder, "machine": machine, "process": process, "seconds": term, "dead": dead}
    board.call("start_autopilot", None, args)


def renew(board: Board, holder: str, term: timedelta) -> bool:
    statement = "select workboard.renew_autopilot(%s, %s) as kept"
    return bool(board.query(statement, (holder, term.total_seconds()))[0]["kept"])


def stop(board: Board, holder: str) -> None:
    board.call("stop_autopilot", None, {"holder": holder})


def set_paused(board: Board, seat: str | None, repo: str | None, *, paused: bool) -> PauseChange:
    return board.call_as(PauseChange, "set_paused", seat, {"repo": repo, "paused": paused})


def record(board: Board, actions: Sequence[object], tries: Sequence[Try] = (), settled: Sequence[Retry] = ()) -> None:
    """Log the actions and bring the retries up to date, in one write. With nothing to say it makes none."""
    if actions or tries or settled:
        board.call("record_actions", None, {"actions": actions, "tries": tries, "settled": settled})


def set_alerts(board: Board, alerts: Sequence[Alert]) -> None:
    board.call("set_alerts", None, {"alerts": alerts})


def deploys_of(board: Board, repo: str, rows: Sequence[int]) -> list[str | None]:
    """List how the deploys that carried all these rows have ended, since the last that succeeded. None is not yet."""
    statement = """
        select outcome from workboard.deploys where repo = %(repo)s and rows @> %(rows)s::bigint[]
        and id > (select coalesce(max(id), 0) from workboard.deploys where repo = %(repo)s and outcome = 'deployed')"""
    return [found["outcome"] for found in board.query(statement, {"repo": repo, "rows": list(rows)})]
