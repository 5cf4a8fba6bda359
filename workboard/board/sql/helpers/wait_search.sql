-- Which rows to judge, so that the needs and the autopilot's waits cost little on a large board. Nothing here decides a
-- wait: it only leaves out rows that can't be in the answer, and when in doubt it leaves a row in.

-- The unfinished rows, less the ordinary bulk of a backlog: rows with no past, which ask nothing special of a seat, and
-- wait at most for their turn, a time, a reservation or other work. Any case in `own_waits` beyond those must be found here.
create or replace function unusual_rows() returns bigint[] language plpgsql stable
set plan_cache_mode = force_generic_plan
set enable_seqscan = off
set jit = off
as $$
begin
  return array(
    with special as materialized (
      select id, kind from marked_rows() r
      where state in ('in_review', 'blocked') or kind in ('question', 'root', 'review') or reason is not null
         or head_commit is not null or shared or may_have_needs(labels)
         or kind = 'campaign' and (exists (select from dependencies where after_id = r.id offset 0) or not exists (
              select from rows where parent = r.id and state not in ('done', 'cancelled') offset 0)))
    select id from special
    union select r.id from repos p, lateral (select id from rows where repo = p.name and state = any (unfinished_states()) offset 0) r
          where not p.active
    union select id from rows where state in ('inbox', 'ready') and id in (select row_id from holds)
    union select row_id from alerts where row_id is not null
    union select row_id from dispatches where settled_at is null
    -- A row that was never held needs this many sends to have used up its attempts.
    union select row_id from dispatches where outcome in ('started', 'unknown') and taken_at is null
          group by row_id having count(*) >= (select max_attempts())
    union select d.row_id
          from (select id from rows where state = 'cancelled' union all select id from special where kind = 'question') a,
               lateral (select row_id from dependencies where after_id = a.id offset 0) d);
end $$;

-- The unfinished rows that have anything but paths and dependencies about them. The condition is that of the index `rows_marked`.
create or replace function marked_rows() returns setof rows language sql stable as $$
  select * from rows
  where state not in ('done', 'cancelled')
    and (state in ('in_review', 'blocked') or kind in ('question', 'root', 'review', 'campaign') or reason is not null
         or head_commit is not null or shared or not_before is not null or labels <> '{}')
$$;

-- Rows in review that wait for their `reviews` and for nothing else. Changes that have no verdict and no trouble of their
-- own wait alike if they are alike in their rules, labels and last reading, so one of each sort is judged for all.
create or replace function rows_awaiting_review(seen readings[]) returns table (row_id bigint, reviews bigint[])
language plpgsql stable
set plan_cache_mode = force_generic_plan
set enable_seqscan = off
set jit = off
as $$
#variable_conflict use_column
declare
  with_commits bigint[] := array(select id from rows where state = 'in_review' and head_commit is not null);
  troubled bigint[] := array(select row_id from alerts where row_id is not null
                             union all select row_id from holds where ended_at is null and row_id > 0
                             union all select row_id from workboard.stalls where not autopilot_alive() and row_id = any (with_commits));
begin
  return query
  with untroubled as materialized (
    select r.id, asked.reviews, min(r.id) over (partition by row(
             c.repo, r.repo, c.local_rules, c.labels, r.labels, c.human_paths, waived_now(c), c.reading -> 'obstacles',
             c.reading ->> 'head' = c.head, asked.for_human)::text collate "C") as example
    from rows r, unjudged_change(r.id) c,
      lateral (select array_agg(v.id) as reviews, bool_or(q.for_human) as for_human,
                      bool_or(v.awaiting or v.head_commit is not null or v.id in (select row_id from alerts where row_id is not null)) as held_up
               from review_requests q, lateral (select id, state, awaiting, head_commit from rows where id = q.review_id offset 0) v
               where q.row_id = r.id and q.commit = c.head and v.state not in ('done', 'cancelled')) asked
    where r.id = any (with_commits) and not r.awaiting and r.kind <> 'campaign' and r.id not in (select unnest(troubled))
      and not asked.held_up and c.read_error is null and not exists (select from merges where change_id = c.id offset 0))
  select id, reviews from untroubled where example = any (array(
    select (target).id from own_waits(array(select r from rows r where id = any (array(select distinct example from untroubled))), seen)
    where wait ->> 'reason' = 'review'));
end $$;

-- Enough rows to find the `most` urgent waits of each of the `reasons` among (null: of every reason). They are the unusual
-- ones, and the first of each group of ordinary ones. Those of a group all wait for the same reason.
create or replace function leading_rows(most integer, reasons text[], seen readings[]) returns bigint[] language plpgsql stable
set plan_cache_mode = force_generic_plan
set enable_seqscan = off
set jit = off
as $$
declare
  moment timestamptz := clock();
  unusual bigint[] := unusual_rows();
  in_review bigint[] := array(select row_id from rows_awaiting_review(seen));
  overlapped bigint[] := array(select row_id from overlapped_rows(moment));
begin
  return array(
    with ordinary as not materialized (select * from rows where id not in (select unnest(unusual))),
    queued as not materialized (select * from ordinary where state = 'ready' and not awaiting),
    startable as not materialized (select * from queued where kind <> 'campaign' and (not_before > moment) is not true),
    marked as not materialized (select * from marked_rows() where state || '' = 'ready' and not awaiting and id not in (select unnest(unusual)))
    (select unnest(unusual) except select unnest(in_review))
    union all (select id from rows where coalesce('review' = any (reasons), true) and id = any (in_review) order by priority, id limit most)
    union all (select id from ordinary where coalesce('inbox' = any (reasons), true) and state = 'inbox' order by priority, id limit most)
    union all (select id from ordinary where coalesce('dependency' = any (reasons), true) and state = 'ready' and awaiting
               order by priority, id limit most)
    union all (select id from marked where not_before > moment order by priority + 0, id limit most)
    union all (select id from marked where coalesce('children' = any (reasons), true) and kind = 'campaign' and (not_before > moment) is not true
               order by priority + 0, id limit most)
    -- Whether the rest can start depends on their repository. Those that `can_wait` may have to, where the most urgent need not.
    union all
    select id from (select name from repos union all select null) repo,
                   (select false union all select true where coalesce(reasons && '{pace, quota, host}', true)) paced (only_those), lateral (
      (select id from startable r where repo = name and (not only_those or can_wait(r)) and id not in (select unnest(overlapped))
       order by priority, id limit most)
      union all (select id from startable r where name is null and repo is null and (not only_those or can_wait(r))
                 order by repo, priority, id limit most)
      union all (select id from startable where coalesce(reasons && '{reservation, cap, no_seat}', true) and not only_those
                   and repo = name and id in (select unnest(overlapped)) order by priority, id limit most)) firsts);
end $$;

-- The waits that the needs depend on: those of the unusual rows, and of the rows that a need may hold up by a review or
-- a reservation. Those of all rows, if even an ordinary row would be a need for want of a seat.
create or replace function waits_worth_a_look(seen readings[]) returns table (row_id bigint, wait jsonb)
language plpgsql stable
set jit = off
as $$
#variable_conflict use_column
declare
  ordinary rows := jsonb_populate_record(null::rows, '{"kind": "feature", "labels": [], "priority": 0}');
  unusual bigint[];
begin
  if is_need(seat_wait(ordinary, null, seen)) then
    return query select * from waits_of(null, seen);
    return;
  end if;
  unusual := unusual_rows();  -- not inside `unnest`, where the planner would run it twice more to estimate its length
  return query
  with in_review as materialized (select * from rows_awaiting_review(seen)),
  judged as materialized (select * from waits_of(array(select unnest(unusual) except select row_id from in_review), seen)),
  -- No need holds these up, so it doesn't matter what they hold up in turn.
  untroubled as (select row_id from in_review
                 except select row_id from in_review, unnest(reviews) review where review in (select row_id from judged where is_need(wait)))
  select * from judged
  union all
  select * from waits_of(array(
    (select row_id from in_review where row_id not in (select * from untroubled)
     union select row_id from overlapped_rows(clock()) where reserver not in (select * from untroubled))
    except select row_id from judged), seen);
end $$;
