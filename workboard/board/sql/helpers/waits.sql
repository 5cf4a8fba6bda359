-- What each unfinished row waits for, and who can act on it. `why`, `show`, the needs and the autopilot all ask here.
--
-- A wait is a JSON object: see `waiting`. In each function the first case that fits is the answer. A held row is
-- judged in wait_holders.sql, a change in wait_changes.sql, and a row that could start in wait_starts.sql.
-- A case that is added here must also be found by wait_search.sql.
-- `seen` is always the readings to judge by.

create or replace function waiting(reason text, actor text, message text, more jsonb default '{}') returns jsonb
language sql stable as $$
  select jsonb_build_object('reason', reason, 'actor', actor, 'message', message) || more
$$;

create or replace function waiting_on(reason text, awaited bigint, message text) returns jsonb language sql stable as $$
  select jsonb_build_object('reason', reason, 'actor', 'row', 'message', message, 'awaited', awaited)
$$;

create or replace function autopilot_or_operator() returns text language sql stable as $$
  select case when autopilot_alive() then 'autopilot' else 'operator' end
$$;

-- Rows in the inbox are the operator's, but only counted.
create or replace function is_need(wait jsonb) returns boolean language sql immutable as $$
  select wait ->> 'actor' = 'operator' and wait ->> 'reason' <> 'inbox'
$$;

-- The waits of the rows in `wanted`, or of all unfinished rows if it is null. Every step goes by an index, so the time
-- is in proportion to the rows asked about, whatever the planner believes of the tables.
create or replace function waits_of(wanted bigint[], seen readings[]) returns table (row_id bigint, wait jsonb)
language plpgsql stable
set plan_cache_mode = force_generic_plan
set enable_seqscan = off
set jit = off
as $$
declare
  asked rows[];
  raised jsonb := (select coalesce(jsonb_object_agg(a.row_id, jsonb_build_object(
                            'actor', 'operator', 'alert', key, 'message', message, 'next', a.next, 'since', since)), '{}')
                   from standing_alerts() a where a.row_id is not null);
begin
  if wanted is null then
    asked := array(select r from rows r where state = any (unfinished_states()));
  else
    asked := array(select r from rows r where id = any (wanted) and state || '' = any (unfinished_states()));  -- by id, not by state
  end if;
  return query
  with own as materialized (select * from own_waits(asked, seen))
  select id, case when raised ? id::text and found.wait ->> 'actor' in ('autopilot', 'forge')
                  then found.wait || (raised -> id::text) else found.wait end
  from (select (target).id, own.wait from own where own.wait is not null
        union all
        select * from start_waits(array(select target from own where own.wait is null), seen)) found;
end $$;

-- What each row waits for by its own state; null for one that waits only for room and a seat.
create or replace function own_waits(asked rows[], seen readings[]) returns table (target rows, wait jsonb)
language sql stable as $$
  select r, case
    when r.kind in ('question', 'root', 'review') and r.state in ('inbox', 'ready') and awaited.id is null and for_a_person(r)
         and (r.not_before > clock()) is not true
      then person_wait(r)
    when r.id in (select row_id from holds join leases l using (fence)
                  where holds.ended_at is null and l.ended_at is null and l.expires_at > (select clock()))
      then holder_wait(r, seen)
    when r.state = 'inbox' and starts_with(r.reason, triage_reason('')) then waiting('triage', 'operator', 'it is ' || left(r.reason, 500))
    when r.state = 'inbox' then coalesce(
      case when r.updated_at > r.created_at then sent_back_wait(r) end, waiting('inbox', 'operator', 'it is in the inbox'))
    when r.state = 'blocked' and not exists (select from unnest(open_questions(r.id)) q where r.reason = question_reason(q))
      then waiting('blocked', 'operator', 'it is blocked: ' || left(r.reason, 500),
                   jsonb_build_object('seat', (last_progress(r.id)).seat))
    when awaited.state = 'cancelled' then cancelled_dependency_wait(awaited.id)
    when awaited.kind = 'question' then answer_wait(awaited.id)
    when awaited.id is not null then coalesce(
      case when r.state = 'in_review' then review_deadlock(r) end,
      waiting_on('dependency', awaited.id, 'it waits for row ' || awaited.id || case when awaited.others > 0 then format(' and %s more', awaited.others) else '' end))
    when r.repo in (select name from repos where not active)
      then waiting('removed_repo', 'operator', format('its repository, %s, is no longer in the roster', r.repo))
    when r.state = 'in_review' then review_wait(r, seen)
    when r.state <> 'ready' then waiting('unknown', 'operator', format('it is %s, and nothing is known to move it', r.state))
    when r.not_before > clock()
      then waiting('not_before', 'time', 'it ' || not_before_reason(r), jsonb_build_object('until', r.not_before))
    when r.kind = 'campaign' then campaign_wait(r)
    when r.head_commit is not null or r.kind = 'review' and exists (select from outdated_request(r.id) offset 0)
         or exists (select from holds where row_id = r.id offset 0) or exists (select from dispatches where row_id = r.id offset 0)
      then earlier_work_wait(r, seen) end
  from unnest(asked) r
  -- Of the rows that it comes after, the one to name. Those of its own change go with it, and hold nothing back.
  left join lateral (
    select a.id, a.state, a.kind, count(*) over () - 1 as others
    from dependencies d, lateral (select id, state, kind from rows where id = d.after_id offset 0) a
    where d.row_id = r.id and a.state <> 'done' and (r.head_commit is null or a.id <> all (rows_of_change(r.id)))
    order by a.state <> 'cancelled', a.kind <> 'question', a.id limit 1) awaited on true
$$;

create or replace function for_a_person(target rows) returns boolean language plpgsql stable as $$
begin
  return case target.kind
    when 'review' then exists (select from review_requests where review_id = target.id and for_human)
    when 'root' then not exists (select from seats where name = (lease_on(target.id)).seat and vendor <> 'human')
    else true end;
end $$;

create or replace function person_wait(target rows) returns jsonb language plpgsql stable as $$
declare
  asked jsonb := jsonb_build_object('seat', target.created_by, 'since', target.created_at);
begin
  return case target.kind
    when 'question' then waiting('question', 'operator', 'it is a question for a person', asked)
    when 'root' then waiting('root', 'operator', 'it is a job for a person', asked)
    else (select waiting('human_review', 'operator', format('row %s needs a person''s review', q.row_id),
                         asked || jsonb_build_object('reviewed', q.row_id, 'head', q.commit))
          from review_requests q where review_id = target.id) end;
end $$;

create or replace function cancelled_dependency_wait(awaited bigint) returns jsonb language sql stable as $$
  select waiting('cancelled_dependency', 'operator', format('it waits for row %s, which is cancelled', awaited), jsonb_build_object('awaited', awaited))
$$;

create or replace function answer_wait(question bigint) returns jsonb language sql stable as $$
  select waiting_on('answer', question, 'it ' || question_reason(question))
$$;

-- The reason of a row that came by itself, and that a person must read before it can start. Any move clears it.
create or replace function triage_reason(why text) returns text language sql immutable as $$
  select 'to be read by a person: ' || why
$$;

-- Null unless an agent released the row to the inbox, and it has not been moved since.
create or replace function sent_back_wait(target rows) returns jsonb language plpgsql stable as $$
begin
  return (select waiting('sent_back', 'operator', format('%s sent it back to the inbox', l.seat) || coalesce(': ' || left(h.reason, 500), ''),
                         jsonb_build_object('seat', l.seat, 'since', h.ended_at))
          from holds h join leases l using (fence) join seats s on s.name = l.seat
          where h.row_id = target.id and h.outcome = 'released' and h.left_in = 'inbox' and s.vendor <> 'human'
            and h.ended_at >= (last_progress(target.id)).at);
end $$;

create or replace function campaign_wait(campaign rows) returns jsonb language plpgsql stable as $$
declare
  children record;
  circular bigint;
begin
  select count(*) as total, count(*) filter (where state not in ('done', 'cancelled')) as open,
         min(id) filter (where state not in ('done', 'cancelled')) as first, max(finished_at) as finished_at
  into children from rows where parent = campaign.id;
  if children.total = 0 then
    return waiting('empty_campaign', 'operator', 'it is a campaign with no rows');
  elsif children.open = 0 then
    return waiting('to_close', autopilot_or_operator(), 'all its rows are finished',
                   jsonb_build_object('since', greatest(children.finished_at, campaign.updated_at)));
  end if;

  with recursive behind (id) as (
    select campaign.id union select d.row_id from behind b join dependencies d on d.after_id = b.id)
  select min(id) into circular from (select id from behind limit 1000) near join rows using (id)
  where parent = campaign.id and state not in ('done', 'cancelled');
  if circular is not null then
    return waiting('deadlock', 'operator', format('it waits for its row %s, which waits for it', circular),
                   jsonb_build_object('next', format('work-task edit %s --remove-after %s', circular, campaign.id)));
  end if;
  return waiting_on('children', children.first, format('%s of its %s rows are unfinished', children.open, children.total));
end $$;

-- A review row's request, if what it is to read is no longer in review.
create or replace function outdated_request(review bigint) returns setof review_requests language sql stable as $$
  select * from review_requests q
  where review_id = review and not exists (select from rows where id = q.row_id and state || '' = 'in_review' and head_commit = q.commit offset 0)
$$;

-- A ready row with a past: an outdated review, rework, or one that has been taken or sent. Null if it may simply start.
create or replace function earlier_work_wait(target rows, seen readings[]) returns jsonb language plpgsql stable as $$
declare
  failures bigint := failed_attempts(target.id, null);
begin
  return coalesce(
    (select waiting('sent', 'seat', format('it was sent to %s, which has not taken it yet', seat), jsonb_build_object('seat', seat, 'since', at))
     from dispatches d where row_id = target.id and on_its_way(d) order by id desc limit 1),
    (select reconcile_wait(target, format('row %s is no longer in review at the commit that it is to read', row_id))
     from outdated_request(target.id)),
    case when target.head_commit is not null then rework_wait(target) end,
    case when failures >= max_attempts()
         then waiting('attempts', 'operator', format('it has failed on %s attempts, which is max_attempts', failures)) end,
    failed_takes_wait(target),
    case when not autopilot_alive() then stall_wait(target, seen) end);
end $$;

-- Null unless the row's takes keep failing, and no other machine has a seat to try it. After eight failures such a seat
-- counts only if it has been at work lately: an idle one would have been sent the row by now, if it could be.
create or replace function failed_takes_wait(target rows) returns jsonb language plpgsql stable as $$
declare
  failing text[] := array(select host from failed_starts(target.id) where failures >= 5);
begin
  if failing = '{}' or exists (
       select from seats s
       where active and vendor <> 'human' and dispatch and coalesce(host, '') <> all (failing)
         and mismatch(s, target, routed_to(target)) is null
         and ((select max(failures) from failed_starts(target.id)) < 8
              or (select coalesce(ended_at, expires_at) from leases where seat = s.name order by fence desc limit 1)
                 > clock() - interval '1 hour')) then
    return null;
  end if;
  return (select waiting('attempts', 'operator', format('its last %s takes have failed: %s', failures, left(reason, 500)),
                         jsonb_build_object('next', format('workboard dispatch %s', target.id)))
          from failed_starts(target.id) order by failures desc, host limit 1);
end $$;

-- Null unless the row is in flight and has stalled. While readings are being taken, it waits for one of its commits.
create or replace function stall_wait(target rows, seen readings[]) returns jsonb language plpgsql stable as $$
declare
  quiet record;
  commits readings;
  round readings;
begin
  select holder, progress_at into quiet from workboard.stalls where row_id = target.id;
  if not found then
    return null;
  end if;
  commits := reading_in(seen, 'commits', target.id::text);
  round := reading_in(seen, 'round', '');
  if (case when is_recent(commits.read_at) then commits.state = 'moving' else is_recent(round.read_at) and round.state = 'whole' end) then
    return null;
  end if;
  return waiting('stall', 'operator', 'it has made no progress for an hour or more', jsonb_build_object(
    'seat', quiet.holder, 'fence', (lease_on(target.id)).fence, 'commits_unreadable', commits.state = 'unreadable',
    'since', greatest(quiet.progress_at, case when commits.state = 'stalled' then commits.since end)));
end $$;
