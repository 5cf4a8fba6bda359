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

from benchmarks.commands import LARGE, SMALL
from benchmarks.harness import Bench, Figure, fresh_board, medians, ratio

SEATS = 30

_ROSTER = "\n".join(
    [
        *(f'[repos.repo-{number}]\npath = "repo-{number}"' for number in range(17)),
        '[seats]\noperator = { vendor = "human" }',
        *(f'seat-{number} = {{ vendor = "scripted" }}' for number in range(1, SEATS + 1)),
    ]
)

# Everything grows with the board: half the rows were done in the last 60 days, a tenth have stalled in review, one in
# a hundred is an open question, and each row has been dispatched once. Every seat holds a row.
_FILL = """
set search_path = workboard_private;
insert into rows (kind, state, priority, repo, labels, evidence, reason, created_at, updated_at, finished_at)
select case when n % 100 = 0 then 'question' else 'feature' end, state, n % 7 % 5, 'repo-' || n % 17,
       array['area-' || n % 20], 'merged', 'waits for a vendor', now() - interval '90 days', now(),
       case when state = 'done' then now() - n % 1440 * interval '1 hour' end
from generate_series(1, current_setting('bench.rows')::int) n,
     coalesce((array['ready', 'ready', 'inbox', 'in_review', 'blocked'])[n % 10 + 1], 'done') state;
insert into briefs (row_id, title, title_key, body)
select id, 'Retry the upload in module ' || id, md5(id::text), 'When the upload fails, try it again.' from rows;
insert into dependencies (row_id, after_id) select id, id - 1 from rows where id % 5 = 0;
insert into events (seq, at, kind, row_id, data) select last_event + id, created_at, 'added', id, '{}' from rows, head;
update head set last_event = (select max(seq) from events);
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
            bench = stack.enter_context(fresh_board(_ROSTER))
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
    with psycopg.connect(bench.url, autocommit=True) as connection:
        connection.execute("select set_config('bench.rows', %s, false)", (str(size),))
        connection.execute(_FILL)
        for seat in range(1, SEATS + 1):
            bench.call("work-task", "take", seat * 10 + 1, "--no-worktree", "--as", f"seat-{seat}")
        connection.execute("vacuum analyze")  # or autovacuum would do it in the middle of the timing
        connection.execute("checkpoint")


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
