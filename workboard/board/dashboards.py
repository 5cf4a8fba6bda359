"""Typed calls for the dashboards: the board's summary, its columns, a row's surroundings and the report."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from enum import StrEnum
from typing import LiteralString, NamedTuple

from psycopg.rows import DictRow

from workboard.board.connection import Board
from workboard.board.rows import Filter
from workboard.core.answers import HIDDEN
from workboard.core.decoding import convert
from workboard.core.rows import Row, State

MOST_LISTED = 200  # children
_GRAPH_STEPS = 2
_GRAPH_WIDTH = 12


@dataclass(frozen=True)
class LiveLease:
    """A live lease. `title` is its first row's."""

    seat: str
    unit: str | None
    fence: int
    rows: tuple[int, ...]
    title: str
    repo: str | None
    expires_at: datetime
    extensions: int
    term: timedelta = field(metadata=HIDDEN)

    def overdue(self, now: datetime) -> bool:
        """Whether under a quarter of the term is left. A seat that is at work extends at about half."""
        return self.expires_at - now < self.term / 4


class Queue(NamedTuple):
    """One repository's rows by state. The `held` ones are counted under their states too."""

    repo: str | None
    held: int
    inbox: int = 0
    ready: int = 0
    in_review: int = 0
    blocked: int = 0
    done: int = 0
    cancelled: int = 0


class SyncedSeat(NamedTuple):
    seat: str
    vendor: str
    model: str | None
    host: str | None


class BoardSummary(NamedTuple):
    """What `top` and the page lead with, as far as the board knows it."""

    now: datetime
    seats: tuple[SyncedSeat, ...]
    leases: tuple[LiveLease, ...]
    queues: tuple[Queue, ...]


class Day(NamedTuple):
    day: date
    done: int


class GateCount(NamedTuple):
    gate: str
    refused: int
    stopped: int

    @property
    def total(self) -> int:
        return self.refused + self.stopped


class Trends(NamedTuple):
    days: tuple[Day, ...]
    gates: tuple[GateCount, ...]


class Lane(StrEnum):
    """A state; or `HELD`, the ready rows that have a live lease, which `READY` then leaves out."""

    INBOX = "inbox"
    READY = "ready"
    HELD = "held"
    IN_REVIEW = "in_review"
    BLOCKED = "blocked"
    DONE = "done"
    CANCELLED = "cancelled"


class Column(NamedTuple):
    """A page of a lane's rows. The lane of those in review also says since when each has been."""

    lane: Lane
    rows: tuple[Row, ...]
    total: int
    in_review_since: tuple[datetime, ...]


class Surroundings(NamedTuple):
    """A row, and the `rows` near it. In each of `edges` the second row waits for the first."""

    now: datetime
    rows: tuple[Row, ...]
    edges: tuple[tuple[int, int], ...]
    parent: Row | None
    children: tuple[Row, ...]
    in_review_since: datetime | None


def summary(board: Board) -> BoardSummary:
    answer = board.read("overview", None, {})
    held = Counter(lease["repo"] for lease in answer["leases"] for _ in lease["rows"])
    queues = [{"repo": each["repo"], "held": held[each["repo"]], **each["counts"]} for each in answer["counts"]]
    return convert({**answer, "queues": queues}, BoardSummary)


def trends(board: Board, days: int) -> Trends:
    answer = board.read("trends", None, {"days": days})
    return convert({**answer, "days": [(each["day"], each["rows"]) for each in answer["done"]]}, Trends)


def columns(board: Board, lanes: Sequence[Lane], wanted: Filter, *, skip: int = 0) -> list[Column]:
    """List each lane's rows, up to the filter's limit. With nothing to match, finished rows come newest first."""
    filters = {"words": wanted.words, "repo": wanted.repo, "kind": wanted.kind, "labels": wanted.labels}
    paging = {"states": list(State), "columns": lanes, "most": wanted.limit, "skip": skip}
    answer = board.read("columns", None, filters | paging)
    return [convert({**each, "lane": each["name"]}, Column) for each in answer["columns"]]


def surroundings(board: Board, row: int) -> Surroundings:
    limits = {"most": MOST_LISTED, "steps": _GRAPH_STEPS, "width": _GRAPH_WIDTH}
    return board.read_as(Surroundings, "surroundings", None, {"id": row, **limits})


class ReportSection(StrEnum):
    OPERATOR = "operator"
    ROWS = "rows"
    THROUGHPUT = "throughput"
    CYCLE_TIME = "cycle_time"
    REVIEW_WAIT = "review_wait"
    STALLS = "stalls"
    LEASES = "leases"
    EXTENSIONS = "extensions"
    FORCED_RELEASES = "forced_releases"
    GATES = "gates"
    SENDS = "sends"
    BUDGETS = "budgets"


# Each is one query on the public views, so that a dashboard can give the same figures.
_QUERIES: dict[ReportSection, LiteralString] = {
    ReportSection.OPERATOR: """
        select need, row_id, seat, since, title from workboard.operator_queue""",
    ReportSection.ROWS: """
        select repo,
               coalesce(sum(rows) filter (where state = 'inbox'), 0)::bigint as inbox,
               coalesce(sum(rows) filter (where state = 'ready'), 0)::bigint as ready,
               coalesce(sum(rows) filter (where state = 'in_review'), 0)::bigint as in_review,
               coalesce(sum(rows) filter (where state = 'blocked'), 0)::bigint as blocked,
               coalesce(sum(rows) filter (where state = 'done'), 0)::bigint as done,
               coalesce(sum(rows) filter (where state = 'cancelled'), 0)::bigint as cancelled
        from workboard.row_counts group by repo order by repo""",
    ReportSection.THROUGHPUT: """
        select day::text, sum(done)::bigint as done from workboard.throughput
        where day >= %(day)s group by day order by day""",
    ReportSection.CYCLE_TIME: """
        select repo, count(*) as done,
               percentile_cont(0.5) within group (order by cycle_time) as median_cycle_time,
               percentile_cont(0.9) within group (order by cycle_time) as p90_cycle_time,
               percentile_cont(0.5) within group (order by lead_time) as median_lead_time
        from workboard.cycle_times where finished_at >= %(since)s group by repo order by repo""",
    ReportSection.REVIEW_WAIT: """
        select repo, count(answered_at) as answered,
               percentile_cont(0.5) within group (order by waited)
                 filter (where answered_at is not null) as median_wait,
               count(*) - count(answered_at) as waiting,
               max(waited) filter (where answered_at is null) as longest_waiting
        from workboard.review_waits where answered_at is null or answered_at >= %(since)s
        group by repo order by repo""",
    ReportSection.STALLS: """
        select row_id, state, holder, quiet_for, title from workboard.stalls order by progress_at, row_id""",
    ReportSection.LEASES: "select seat, rows, repo, expires_at, extensions from workboard.leases order by expires_at",
    ReportSection.EXTENSIONS: """
        select vendor, count(*) as leases, sum(extensions) as extensions,
               count(*) filter (where outcome = 'expired') as expired,
               count(*) filter (where outcome = 'forced') as forced
        from workboard.lease_history where ended_at is null or ended_at >= %(since)s group by vendor order by vendor""",
    ReportSection.FORCED_RELEASES: """
        select at, row_id, holder, forced_by, reason from workboard.forced_releases
        where at >= %(since)s order by at, row_id""",
    ReportSection.GATES: """
        select gate, sum(refused)::bigint as refused, sum(stopped)::bigint as stopped from workboard.gate_refusals
        where day >= %(day)s group by gate order by sum(refused + stopped) desc, gate""",
    ReportSection.SENDS: """
        select vendor, sum(sends)::bigint as sends, sum(started)::bigint as started,
               sum(not_started)::bigint as not_started, sum(unknown)::bigint as unknown, sum(stopped)::bigint as stopped
        from workboard.send_outcomes where day >= %(day)s group by vendor order by vendor""",
    ReportSection.BUDGETS: """
        select vendor, account, window_minutes, left_percent::float, resets_at, data_at from workboard.budgets
        order by vendor, account, window_minutes""",
}


def start_of_period(board: Board, days: int) -> datetime:
    """Midnight in UTC, by the board's clock. Today is the last of the `days`."""
    now = datetime.fromisoformat(board.read("board_time", None, {})["now"]).astimezone(UTC)
    return now.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=days - 1)


def lines(board: Board, section: ReportSection, since: datetime) -> list[DictRow]:
    return board.query(_QUERIES[section], {"since": since, "day": since.date()})
