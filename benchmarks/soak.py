"""Whether a board slows down with use: latency before and after a million writes."""

import statistics
from collections.abc import Iterator

import psycopg

from benchmarks import boards
from benchmarks.harness import Figure, fresh_board, ratio
from benchmarks.throughput import CONNECTIONS, TAKE_AND_RELEASE, per_second, prepare, require_no_refusal

LONG = True
WRITES, STRETCHES = 1_000_000, 20

_AN_HOUR_PASSES = (
    "update workboard_private.requests set at = at - interval '1 hour' where at > now() - interval '1 hour'"
)


def run() -> Iterator[Figure]:
    with fresh_board(boards.roster(CONNECTIONS)) as worn, fresh_board(boards.roster(CONNECTIONS)) as new:
        prepare(worn)
        prepare(new)
        with psycopg.connect(worn.url, autocommit=True) as connection:
            # Only the wearing is hurried. The hours pass between stretches, as they would for a busy fleet.
            connection.execute("alter role current_user set synchronous_commit = off")
            for _ in range(STRETCHES):
                connection.execute(_AN_HOUR_PASSES)
                per_second(worn, TAKE_AND_RELEASE, "--client=2", f"--transactions={WRITES // STRETCHES // 4}")
            connection.execute("alter role current_user reset synchronous_commit")
            connection.execute("checkpoint")
            [[kept]] = connection.execute("select count(*) from workboard_private.requests")
        require_no_refusal(worn)
        # The start is a new board beside it, so that both are timed in the same minutes.
        rounds = [
            [1 / per_second(bench, TAKE_AND_RELEASE, "--client=1", "-T2") for bench in (worn, new)] for _ in range(9)
        ]
    after, before = (statistics.median(times) for times in zip(*rounds, strict=True))
    yield ratio(f"a call after {WRITES:,} writes / on a new board", after, before, at_most=1.2)
    yield Figure("answers still stored / writes in the last hour", kept / (WRITES / STRETCHES), "x", at_most=1.1)
