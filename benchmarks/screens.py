"""The page and `top`, on a large board against a small one."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import httpx
import psycopg

from benchmarks import boards
from benchmarks.commands import LARGE, SEATS, SMALL
from benchmarks.harness import Bench, Figure, fresh_board, medians, ratio

# On top of a board whose done rows were all done today, what else grows with a board and reaches the screens: one row
# in thirty has stalled in review, one in ninety is an open question, and each row has been dispatched once.
_TROUBLE = """
set search_path = workboard_private;
update rows set state = 'in_review', created_at = now() - interval '1 day' where id % 30 = 1;
update rows set kind = 'question' where id % 90 = 0;
insert into dispatches (batch, at, updated_at, settled_at, seat, row_id, outcome, gate)
select gen_random_uuid(), at, at, at, 'seat-1', id, case when id % 10 = 0 then 'refused' else 'started' end,
       case when id % 10 = 0 then 'budget' end
from rows, coalesce(now() - id % 1440 * interval '1 hour') at;
"""


def run() -> Iterator[Figure]:
    with ExitStack() as stack:
        client = stack.enter_context(httpx.Client(trust_env=False, timeout=60))
        cases: dict[str, Callable[[], object]] = {}
        snapshots: dict[str, Callable[[], object]] = {}
        for size in (SMALL, LARGE):
            bench = stack.enter_context(fresh_board(boards.roster(SEATS)))
            bench = replace(bench, env={**bench.env, "WORKBOARD_TMUX_SOCKET": str(bench.home / "no-tmux")})
            _fill(bench, size)
            url = stack.enter_context(_served(bench))
            cases[f"the page {size}"] = partial(_load, client, url)
            cases[f"a row's page {size}"] = partial(_load, client, f"{url}rows/1505")
            snapshots[f"top {size}"] = partial(bench.call, "workboard", "top")
        seconds = medians(cases) | medians(snapshots, rounds=5)
        for name in ("the page", "a row's page", "top"):
            on_small, on_large = seconds[f"{name} {SMALL}"], seconds[f"{name} {LARGE}"]
            yield ratio(f"{name}, {LARGE:,} rows / {SMALL:,} rows", on_large, on_small, at_most=2)


def _fill(bench: Bench, size: int) -> None:
    boards.fill(bench.url, size, seats=SEATS, brief_bytes=100)
    for seat in range(SEATS):
        bench.call("work-task", "take", seat * 15 + 3, "--no-worktree", "--as", f"seat-{seat}")
    with psycopg.connect(bench.url, autocommit=True) as connection:
        connection.execute(_TROUBLE)
        connection.execute("vacuum analyze")


def _load(client: httpx.Client, url: str) -> None:
    client.get(url).raise_for_status()


@contextmanager
def _served(bench: Bench) -> Iterator[str]:
    argv = [str(Path(sys.executable).with_name("workboard")), "web", "--port", "0", "--json"]
    with subprocess.Popen(argv, env=bench.env, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()
