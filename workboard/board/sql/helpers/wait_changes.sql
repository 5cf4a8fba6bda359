-- What a row waits for once it has been released to review. See waits.sql.

create or replace function review_wait(target rows, seen readings[]) returns jsonb language plpgsql stable as $$
declare
  change changes := change_of(target.id);
  alive boolean;
  first jsonb;
  code text;
  words text;
  wait jsonb;
begin
  if change.id is null then
    return waiting('unreviewed', 'operator', 'it is in review with no commit, so only a person can accept it');
  end if;
  alive := autopilot_alive();
  first := change_waits(change, judge_change(change)) -> 0;
  code := first ->> 'code';
  words := first ->> 'message';
  wait := case
    when code = 'merging' then waiting('merging', 'autopilot', words, jsonb_build_object('until', (merge_under_way(change)).expires_at))
    when code = 'queued' then waiting('merge_queue', 'forge', words)
    when code = 'held' or starts_with(code, 'row_') then sibling_wait(target, '{in_review}')
    when code = 'unreadable' then waiting('forge_unreadable', case when alive then 'forge' else 'operator' end, 'its change can''t be read: ' || words)
    when code in ('conflict', 'checks_failed', 'not_open') then waiting('to_return', autopilot_or_operator(), words)
    when code in ('needs_human', 'changes_requested', 'needs_other_vendor', 'needs_approval') then approval_wait(target, change, code, words)
    when code in ('checks_pending', 'checks_absent', 'mergeability_unknown') then case
      when alive or is_recent(change.read_at) then waiting('checks', 'forge', words)
      else waiting('to_reconcile', 'operator', 'nothing has read the forge since this: ' || words, jsonb_build_object('since', change.read_at)) end
    when code = 'carries_other' then waiting_on('change', (
      select min(m.row_id) from change_rows m join changes o on o.id = m.change_id
      where o.id = any (ids(change.reading -> 'carries')) and o.state = 'open'), words)
    when code = 'unread' and alive then reconcile_wait(target, words)
    when code in ('unread', 'ready') and alive and (select auto_merge from repos where name = target.repo)
      then waiting('approved', 'autopilot', 'it is approved, and is to be merged')
    when code in ('unread', 'ready') then waiting('approved', 'operator', 'it is approved, and nothing merges it by itself')
    else waiting('unmergeable', 'operator', words) end;

  -- The forge may never answer; and without an autopilot, nobody may ever be sent to review.
  if wait ->> 'actor' = 'forge'
     or wait ->> 'reason' = 'review' and not alive and (lease_on((wait ->> 'awaited')::bigint)).fence is null
        and not exists (select from review_requests where review_id = (wait ->> 'awaited')::bigint and for_human) then
    wait := coalesce(stall_wait(target, seen) || jsonb_build_object('message', 'no progress for an hour or more: ' || (wait ->> 'message')), wait);
  end if;
  return jsonb_build_object('since', greatest(target.updated_at, (last_progress(target.id)).at)) || wait;
end $$;

-- Everything that an open change waits for, as obstacles, the one to deal with first at the front.
create or replace function change_waits(change changes, judged jsonb) returns jsonb language plpgsql stable as $$
begin
  return (
    select coalesce(jsonb_agg(wait order by coalesce(array_position(
      '{merging, queued, held, row_blocked, row_cancelled, row_inbox, row_waiting, row_ready, unreadable, conflict, checks_failed, not_open,
        wrong_base, draft, needs_human, changes_requested, needs_other_vendor, needs_approval, checks_pending, checks_absent,
        carries_other}', wait ->> 'code'), 100), place), jsonb_build_array(obstacle('ready', 'it is approved, and may be merged')))
    from jsonb_array_elements(judged -> 'obstacles' || to_jsonb(array(
      select case outcome when 'queued' then obstacle('queued', 'it is in the merge queue') else obstacle('merging', 'it is being merged') end
      from merge_under_way(change) where id is not null
      union all select obstacle('unreadable', change.read_error) where change.read_error is not null
      union all select obstacle('unread', 'reconcile has not read this head yet') where change.reading ->> 'head' is distinct from change.head
    ))) with ordinality waits (wait, place));
end $$;

-- A change that lacks a verdict waits for its review row, if it has one or can be given one.
create or replace function approval_wait(target rows, change changes, code text, words text) returns jsonb
language plpgsql stable as $$
declare
  review bigint := (select r.id from open_reviews(members_of(change)) r, lateral (select * from review_requests where review_id = r.id offset 0) q
                    where q.commit = change.head and (q.for_human or code <> 'needs_human') order by q.for_human desc, r.id limit 1);
  wanted record;
begin
  if review is not null then
    return waiting_on('review', review, format('%s; row %s is its review', words, review));
  end if;
  wanted := reviews_wanted(change);
  if wanted.people + (case code when 'needs_human' then 0 else wanted.others end) = 0
     or useful_reviewers(count_approvals(change)) = '{}' then
    return waiting('no_reviewer', 'operator', words || ', and no seat in the roster can give that');
  elsif (select (rules ->> 'review_rows')::boolean from repos where name = target.repo) or (change.local_rules ->> 'review_rows')::boolean then
    return reconcile_wait(target, words || ', and has no review row yet');
  elsif wanted.people > 0 then
    return waiting('human_review', 'operator', words);
  end if;
  return waiting('unreviewed', 'operator', words || ', and nobody is asked, since review_rows is off');
end $$;

-- A release files its own review rows a moment later, so with no autopilot this is the operator's only after a minute.
create or replace function reconcile_wait(target rows, words text) returns jsonb language sql stable as $$
  select waiting('to_reconcile', case when target.updated_at > clock() - interval '1 minute' then 'autopilot' else autopilot_or_operator() end, words)
$$;

-- Null unless another row keeps the change from being all in `states`, and free.
create or replace function sibling_wait(target rows, states text[]) returns jsonb language plpgsql stable as $$
declare
  obstacles jsonb := held_back(change_of(target.id), states);
  -- These two are no need by themselves.
  lasting jsonb := jsonb_path_query_first(obstacles, '$[*] ? (@.code == "row_cancelled" || @.code == "row_inbox")');
begin
  if obstacles = '[]' then
    return null;
  elsif lasting is not null then
    return waiting('unmergeable', 'operator', lasting ->> 'message');
  end if;
  return waiting_on('change', (
    select id from rows where id = any (rows_of_change(target.id)) and id <> target.id
    order by state = any (states), (lease_on(id)).fence is null, waiting_for(id) = '{}', (not_before > clock()) is not true, id
    limit 1), obstacles -> 0 ->> 'message');
end $$;

-- Null if the row, which is back from review, stands for its change among the free rows.
create or replace function rework_wait(target rows) returns jsonb language plpgsql stable as $$
declare
  together bigint[] := rows_of_change(target.id);
  leader bigint := (select min(id) from rows where id = any (together) and state = 'ready' and waiting_for(id) = '{}');
  no_room jsonb := case when cardinality(together) > 1 then capacity_refusal(together) end;
begin
  return coalesce(
    sibling_wait(target, '{ready, in_review}'),
    case when leader <> target.id then waiting_on('change', leader, format('it is reworked together with row %s', leader)) end,
    case when no_room is not null
         then waiting(case no_room ->> 'code' when 'overlap' then 'reservation' else 'cap' end, 'row', no_room ->> 'message') end);
end $$;

-- Null unless a row in review waits for one that can't start until it has merged.
create or replace function review_deadlock(target rows) returns jsonb language plpgsql stable as $$
declare
  cap integer := (select max_reviews from repos where name = target.repo);
  stuck_full boolean := reviews_in(target.repo) >= cap and (
    select count(*) from rows where repo = target.repo and state = 'in_review' and kind <> 'review' and waiting_for(id) <> '{}') >= cap;
  circular bigint;
begin
  with recursive ahead (id) as (
    select target.id
    union select a.id from ahead b join dependencies d on d.row_id = b.id join rows a on a.id = d.after_id where a.state <> 'done')
  select min(r.id) into circular from (select id from ahead limit 100) near join rows r using (id)
  where r.state = 'ready' and r.repo = target.repo and r.kind not in ('review', 'campaign') and (lease_on(r.id)).fence is null
    and (stuck_full or rows_clash(r, target)) and r.id <> all (rows_of_change(target.id));
  return case when circular is not null then waiting(
    'deadlock', 'operator', format('it waits for row %s, which has no room to start while this one is in review', circular),
    jsonb_build_object('next', format('work-task move %s ready', target.id))) end;
end $$;
