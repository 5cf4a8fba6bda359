"""The report's figures. Each is one query on the public views, so a dashboard can give the same."""

from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import LiteralString

from psycopg.rows import DictRow

from workboard.board.connection import Board


class Section(StrEnum):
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


_QUERIES: dict[Section, LiteralString] = {
    Section.OPERATOR: "select need, row_id, seat, since, title from workboard.operator_queue order by since, row_id",
    Section.ROWS: """
        select repo,
               coalesce(sum(rows) filter (where state = 'inbox'), 0)::bigint as inbox,
               coalesce(sum(rows) filter (where state = 'ready'), 0)::bigint as ready,
               coalesce(sum(rows) filter (where state = 'in_review'), 0)::bigint as in_review,
               coalesce(sum(rows) filter (where state = 'blocked'), 0)::bigint as blocked,
               coalesce(sum(rows) filter (where state = 'done'), 0)::bigint as done,
               coalesce(sum(rows) filter (where state = 'cancelled'), 0)::bigint as cancelled
        from workboard.row_counts group by repo order by repo""",
    Section.THROUGHPUT: """
        select day::text, sum(done)::bigint as done from workboard.throughput
        where day >= %(day)s group by day order by day""",
    Section.CYCLE_TIME: """
        select repo, count(*) as done,
               percentile_cont(0.5) within group (order by cycle_time) as median_cycle_time,
               percentile_cont(0.9) within group (order by cycle_time) as p90_cycle_time,
               percentile_cont(0.5) within group (order by lead_time) as median_lead_time
        from workboard.cycle_times where finished_at >= %(since)s group by repo order by repo""",
    Section.REVIEW_WAIT: """
        select repo, count(answered_at) as answered,
               percentile_cont(0.5) within group (order by waited)
                 filter (where answered_at is not null) as median_wait,
               count(*) - count(answered_at) as waiting,
               max(waited) filter (where answered_at is null) as longest_waiting
        from workboard.review_waits where answered_at is null or answered_at >= %(since)s
        group by repo order by repo""",
    Section.STALLS: "select row_id, state, holder, quiet_for, title from workboard.stalls order by progress_at, row_id",
    Section.LEASES: "select seat, rows, repo, expires_at, extensions from workboard.leases order by expires_at",
    Section.EXTENSIONS: """
        select vendor, count(*) as leases, sum(extensions) as extensions,
               count(*) filter (where outcome = 'expired') as expired,
               count(*) filter (where outcome = 'forced') as forced
        from workboard.lease_history where ended_at is null or ended_at >= %(since)s group by vendor order by vendor""",
    Section.FORCED_RELEASES: """
        select at, row_id, holder, forced_by, reason from workboard.forced_releases
        where at >= %(since)s order by at, row_id""",
    Section.GATES: """
        select gate, sum(refused)::bigint as refused, sum(stopped)::bigint as stopped from workboard.gate_refusals
        where day >= %(day)s group by gate order by sum(refused + stopped) desc, gate""",
    Section.SENDS: """
        select vendor, sum(sends)::bigint as sends, sum(started)::bigint as started,
               sum(not_started)::bigint as not_started, sum(unknown)::bigint as unknown, sum(stopped)::bigint as stopped
        from workboard.send_outcomes where day >= %(day)s group by vendor order by vendor""",
    Section.BUDGETS: """
        select vendor, account, window_minutes, left_percent::float, resets_at, data_at from workboard.budgets
        order by vendor, account, window_minutes""",
}


def start_of_period(board: Board, days: int) -> datetime:
    """Midnight in UTC, by the board's clock. Today is the last of the `days`."""
    now = datetime.fromisoformat(board.read("board_time", None, {})["now"]).astimezone(UTC)
    return now.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=days - 1)


def lines(board: Board, section: Section, since: datetime) -> list[DictRow]:
    return board.query(_QUERIES[section], {"since": since, "day": since.date()})
