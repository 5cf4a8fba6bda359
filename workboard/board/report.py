"""The sections of `workboard report`, as the board gives them."""

from dataclasses import asdict
from datetime import UTC, datetime
from enum import StrEnum
from typing import LiteralString

from psycopg.rows import DictRow

from workboard.board import usage
from workboard.board.connection import Board


class ReportSection(StrEnum):
    MERGED = "merged"
    RETURNED = "returned"
    USAGE = "usage"
    SCORECARD = "scorecard"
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
    ReportSection.RETURNED: """
        select r.at, r.row_id, array_agg(r.cause order by r.cause) as causes, r.left_in,
               (select title from workboard.board where id = r.row_id),
               left(coalesce(
                 (select nullif(substr(n.text, strpos(n.text || E'\\n\\n', E'\\n\\n') + 2), '')
                  from workboard.verdicts v join workboard.notes n on (n.row_id, n.at) = (v.row_id, v.at)
                  where v.row_id = r.row_id and v.commit = r.commit and v.verdict = 'changes' and v.at <= r.at
                  order by v.at desc limit 1),
                 (select min(text) from workboard.notes n where (n.row_id, n.at) = (r.row_id, r.at))), 300) as reason
        from workboard.returns r where r.at >= %(since)s group by r.at, r.row_id, r.commit, r.left_in order by r.at""",
    ReportSection.USAGE: """
        select vendor, model, count(distinct fence) as attempts, sum(input_tokens)::bigint as input_tokens,
               sum(cached_tokens)::bigint as cached_tokens, sum(output_tokens)::bigint as output_tokens,
               sum(cost_usd)::float as cost_usd
        from workboard.usage where ended_at is null or ended_at >= %(since)s group by 1, 2 order by 1, 2""",
    ReportSection.OPERATOR: """
        select need, row_id, seat, since, title,
               (select left(reason, 300) from workboard.board where id = q.row_id) as reason
        from workboard.operator_queue q""",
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
        select (finished_at at time zone 'UTC')::date::text as day, count(*) as done from workboard.cycle_times
        where finished_at >= %(since)s group by 1 order by 1""",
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


def now(board: Board) -> datetime:
    return datetime.fromisoformat(board.read("board_time", None, {})["now"]).astimezone(UTC)


def lines(board: Board, section: ReportSection, since: datetime) -> list[DictRow]:
    if section is ReportSection.MERGED:
        return [asdict(change) for change in usage.merged(board, since)]
    if section is ReportSection.SCORECARD:
        return [asdict(score) for score in usage.scorecard(board, since)]
    return board.query(_QUERIES[section], {"since": since, "day": since.date()})
