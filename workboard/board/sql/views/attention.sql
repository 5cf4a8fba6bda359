-- A function in a view runs with the reader's rights, and readers can't see the table that `last_progress` reads.
create or replace function last_progress_at(wanted bigint) returns timestamptz language plpgsql stable security definer
set search_path = workboard_private, pg_temp
as $$
begin
  return (select at from last_progress(wanted));
end $$;

-- In flight as a watcher has it (`watched_row`), but found from the indexes, without asking of every row.
create or replace view workboard.stalls as
with in_flight as (
  select h.row_id as id, r.repo, r.state, r.created_at
  from holds h, lateral (select * from rows where id = h.row_id and state = 'ready' limit 1) r
  where (h.ended_at is null and h.row_id > 0 or h.outcome = 'expired')
    and not exists (select from holds later where later.row_id = h.row_id and later.fence > h.fence)
  union all
  select id, repo, state, created_at from rows where state = 'in_review'
)
select f.id as row_id, (select title from briefs where row_id = f.id) as title, f.repo, f.state,
       (select l.seat from holds h join leases l using (fence)
        where h.row_id = f.id and h.ended_at is null and l.expires_at > clock()) as holder,
       p.progress_at, clock() - p.progress_at as quiet_for
from in_flight f, lateral (select coalesce(last_progress_at(f.id), f.created_at) as progress_at offset 0) p
where p.progress_at <= clock() - interval '60 minutes';

comment on view workboard.stalls is
  'Each row that is held, in review or left by an expired lease, and has made no progress on the board for an hour. '
  'SQL can''t see commits, which count as progress for work-task watch, top and the page.';

create or replace function needs_now()
returns table (need text, row_id bigint, title text, repo text, seat text, since timestamptz) language sql stable security definer
set search_path = workboard_private, pg_temp
as $$
  select kind, row_id, title, repo, seat, since from needs_of(current_readings()) order by holds_up desc, since, row_id
$$;

create or replace view workboard.operator_queue as select * from needs_now();

comment on view workboard.operator_queue is
  'Each thing that waits on the operator, those that hold up the most work first. Seats are as they were last read.';
