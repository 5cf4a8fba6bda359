"""Large boards, filled in SQL because the verbs would take hours."""

import psycopg
from psycopg.sql import SQL

# One row in `every` is ready and one is in the inbox; the rest are done. Each has a brief and a note, a fifth have a
# dependency, and each done row has the lease that finished it.
_FILL = """
set search_path = workboard_private;
set synchronous_commit = off;
set maintenance_work_mem = '256MB';
insert into rows (kind, state, priority, repo, labels, evidence, created_at, updated_at, finished_at)
select 'feature', state, n / 7 % 5, 'api', array['area-' || n % 20], case state when 'done' then 'merged' end,
       now(), now(), case state when 'done' then now() end
from generate_series(1, {rows}) n,
     coalesce(case n % {every} when 0 then 'ready' when 1 then 'inbox' end, 'done') state;
insert into briefs (row_id, title, title_key, body)
select id, 'Retry the upload in module ' || id, md5(id::text),
       repeat('When the upload fails, try it three more times. Done when the test passes. ', {sentences}) from rows;
insert into notes (row_id, at, author, text) select id, now(), 'operator', 'Seen twice this week.' from rows;
insert into dependencies (row_id, after_id) select id, id - 2 from rows where id % 5 = 0 and id > 2;
insert into leases (fence, seat, instance, repo, term, granted_at, expires_at, ended_at, outcome)
select id, 'seat-' || id % {seats}, 'gone', 'api', '2h', now(), now(), now(), 'released' from rows where state = 'done';
insert into holds (row_id, fence, ended_at, outcome, left_in)
select fence, fence, now(), 'released', 'done' from leases;
select setval(pg_get_serial_sequence('leases', 'fence'), {rows});
insert into events (seq, at, kind, row_id, data)
select last_event + n, now(), 'noted', 1 + n % {rows}, '{{}}' from generate_series(1, {events}) n, head;
update head set last_event = (select max(seq) from events);
"""


def roster(seats: int) -> str:
    lines = "".join(f'seat-{number} = {{ vendor = "scripted" }}\n' for number in range(seats))
    return f'[repos.api]\npath = "api"\n\n[seats]\noperator = {{ vendor = "human" }}\n{lines}'


def fill(url: str, rows: int, *, seats: int, ready_every: int = 3, events: int = 0, brief_bytes: int = 1000) -> None:
    """For a board whose roster is `roster(seats)`. Every row whose id is a multiple of `ready_every` is ready."""
    sizes = {"rows": rows, "seats": seats, "every": ready_every, "events": events or rows}
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(SQL(_FILL).format(**sizes, sentences=max(1, brief_bytes // 75)))
        connection.execute("vacuum analyze")  # or autovacuum would do it in the middle of the timing
        connection.execute("checkpoint")


def occupy(url: str, seats: range) -> None:
    """Have each of these seats take a row."""
    take = """select workboard.call('take', gen_random_uuid(), %s, '{"instance": "bench", "term": 7200}')"""
    with psycopg.connect(url, autocommit=True) as connection:
        for number in seats:
            [[answer]] = connection.execute(take, (f"seat-{number}",))
            if not answer["ok"]:
                raise RuntimeError(answer["message"])


# A backlog with much in the way, in hundredths of its rows:
#    1 campaigns, of which the first holds the others, and those all the work
#    1 in review, each reserving a folder; a tenth are approved, and the rest have a review row
#   10 ready and most urgent, with a path in one of those folders
#   20 in one chain, and 10 in chains of ten, all as urgent, and each after a row in review
#   10 in the inbox, and 10 done
#   38 free, half of them with a path of their own
_CROWD = """
set search_path = workboard_private;
set synchronous_commit = off;
set maintenance_work_mem = '256MB';
create temp table layout as
select n, case when n <= {unit} then 'campaign' when n <= 2 * {unit} then 'review' when n <= 12 * {unit} then 'overlap'
               when n <= 32 * {unit} then 'chain' when n <= 42 * {unit} then 'chains' when n <= 52 * {unit} then 'inbox'
               when n <= 62 * {unit} then 'done' else 'free' end as part
from generate_series(1, 100 * {unit}) n;
insert into rows (kind, state, priority, repo, parent, paths, branch, head_commit, evidence,
                  created_at, updated_at, finished_at)
select case part when 'campaign' then part else 'feature' end,
       case when part = 'review' then 'in_review' when part in ('inbox', 'done') then part else 'ready' end,
       case when part in ('overlap', 'chain', 'chains') then 0 when part = 'free' then 1 + n % 4 else 2 end, 'api',
       case when part <> 'campaign' then 1 + n % {unit} when n > 1 then 1 end,
       case when part = 'review' then array['src/module_' || n % {unit}]
            when part = 'overlap' then array[format('src/module_%s/file_%s.py', n % {unit}, n)]
            when part = 'free' and n % 8 < 4 then array[format('lib/file_%s.py', n)] else '{{}}' end,
       case part when 'review' then 'wb/' || n end, case part when 'review' then md5(n::text) || '00000000' end,
       case part when 'done' then 'merged' end, now(), now(), case part when 'done' then now() end
from layout order by n;
insert into dependencies (row_id, after_id)
select n, case when n = 12 * {unit} + 1 or part = 'chains' and n % 10 = 1 then {unit} + 1 + n % {unit} else n - 1 end
from layout where part in ('chain', 'chains');

insert into leases (fence, seat, instance, repo, term, granted_at, expires_at, ended_at, outcome)
select id, 'seat-' || id % {seats}, 'gone', 'api', '2h', now(), now(), now(), 'released'
from rows where state in ('in_review', 'done');
insert into holds (row_id, fence, ended_at, outcome, left_in) select fence, fence, now(), 'released', state
from leases join rows on id = fence;
select setval(pg_get_serial_sequence('leases', 'fence'), 100 * {unit});
select adopt_changes();
insert into verdicts (row_id, at, reviewer, family, decision, commit)
select id, now(), 'operator', 'human', 'approve', head_commit from rows where state = 'in_review' and id % 10 = 0;
with asked as (select *, nextval(pg_get_serial_sequence('rows', 'id')) as review from rows
               where state = 'in_review' and id % 10 > 0),
filed as (insert into rows (id, kind, state, priority, repo, created_at, updated_at)
          select review, 'review', 'ready', priority, repo, now(), now() from asked)
insert into review_requests (review_id, row_id, commit, for_human) select review, id, head_commit, false from asked;

with bodies as materialized (
  select size, body, search_vector('', body) as search from generate_series(2, 5) size,
    repeat('When the upload fails, try it three more times. Done when the test passes. ', size * {sentences}) body)
insert into briefs (row_id, title, title_key, body, search)
select id, title, md5(id::text), body, search_vector(title, '') || search
from rows join bodies on size = 2 + id % 4, format('Retry the upload in module %s', id) title;
insert into events (seq, at, kind, row_id, data) select last_event + id, now(), 'added', id, '{{}}' from rows, head;
update head set last_event = (select max(seq) from events);
"""


def crowd(url: str, rows: int, *, seats: int, short_briefs: bool = False) -> None:
    """Fill a board whose roster is `roster(seats)` with rows that are in each other's way. Briefs are 2 to 5 KB."""
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(SQL(_CROWD).format(unit=rows // 100, seats=seats, sentences=0 if short_briefs else 14))
        connection.execute("vacuum analyze")
