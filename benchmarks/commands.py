"""The commands that agents call all day, against a bare psycopg script and against themselves on a large board."""

from collections.abc import Callable, Iterator
from functools import partial

import psycopg

from benchmarks.harness import Bench, Figure, fresh_board, medians, ratio

SMALL, LARGE = 3_000, 100_000
TAKEN = 1_504  # a ready row in the middle of the small board

_ROSTER = '[repos.api]\npath = "api"\n\n[seats]\noperator = { vendor = "human" }\n'
_SEAT = ("--as", "operator")
_COMMANDS = {"ls": ("ls",), "show": ("show", TAKEN), "take --no-worktree": ("take", TAKEN, "--no-worktree", *_SEAT)}

# A quarter of the rows are done. Each has a brief of 1 kB, a note and an event, and a fifth have a dependency.
_FILL = """
set search_path = workboard_private;
insert into rows (kind, state, priority, repo, labels, evidence, created_at, updated_at)
select 'feature', (array['ready', 'inbox', 'ready', 'done'])[n % 4 + 1], n % 5, 'api', array['area-' || n % 20],
       case when n % 4 = 3 then 'merged' end, now(), now()
from generate_series(1, current_setting('bench.rows')::int) n;
insert into briefs (row_id, title, title_key, body)
select id, 'Retry the upload in module ' || id, md5(id::text),
       repeat('When the upload fails, try it three more times. Done when the test passes. ', 14) from rows;
insert into notes (row_id, at, author, text) select id, now(), 'operator', 'Seen twice this week.' from rows;
insert into dependencies (row_id, after_id) select id, id - 1 from rows where id % 5 = 0;
insert into events (seq, at, kind, row_id, data) select last_event + id, now(), 'added', id, '{}' from rows, head;
update head set last_event = (select max(seq) from events);
"""


def run() -> Iterator[Figure]:
    with fresh_board(_ROSTER) as small, fresh_board(_ROSTER) as large:
        cases: dict[str, Callable[[], object]] = {"bare": small.bare_script}
        after: dict[str, Callable[[], object]] = {}
        for size, bench in ((SMALL, small), (LARGE, large)):
            _fill(bench, size)
            for name, args in _COMMANDS.items():
                cases[f"{name} {size}"] = partial(bench.call, "work-task", *args)
            after[f"take --no-worktree {size}"] = partial(bench.call, "work-task", "release", "--to", "ready", *_SEAT)
        seconds = medians(cases, after=after)

        for name, args in _COMMANDS.items():
            on_small, on_large = seconds[f"{name} {SMALL}"], seconds[f"{name} {LARGE}"]
            yield ratio(f"{name}, {SMALL:,} rows / bare script", on_small, seconds["bare"], at_most=1.3)
            yield ratio(f"{name}, {LARGE:,} rows / {SMALL:,} rows", on_large, on_small, at_most=1.15)
            yield Figure(f"{name}, peak memory", small.peak_megabytes("work-task", *args), "MB", at_most=60)


def _fill(bench: Bench, size: int) -> None:
    with psycopg.connect(bench.url, autocommit=True) as connection:
        connection.execute("select set_config('bench.rows', %s, false)", (str(size),))
        connection.execute(_FILL)
        connection.execute("vacuum analyze")  # or autovacuum would do it in the middle of the timing
        connection.execute("checkpoint")
