-- How a change leaves review: merged under a mark that shuts out every "no", or returned for rework.

-- The merge that is under way, if any: begun and not yet expired, or waiting in the forge's merge queue.
create or replace function merge_under_way(change changes) returns merges language plpgsql stable as $$
declare
  attempt merges;
begin
  select * into attempt from merges
  where change_id = change.id and (outcome is null and expires_at > clock() or outcome = 'queued') order by id desc limit 1;
  return attempt;
end $$;

-- Every write that would have stopped the merge of a change calls this, so it either precedes the mark or is refused.
-- A change that builds on this one takes it into the base too, so its mark counts as well.
create or replace function check_not_merging(change changes) returns void language plpgsql stable as $$
declare
  attempt merges;
begin
  if change.id is null then
    return;
  end if;
  select m.* into attempt from changes c, merge_under_way(c) m
  where c.state = 'open' and c.repo = change.repo and (c.id = change.id or c.reading -> 'carries' ? change.id::text)
    and m.id is not null limit 1;
  if attempt.outcome = 'queued' then
    perform refuse('merging', format('the change of %s is in the merge queue', name_rows(members_of(change))),
                   'To stop it, remove it from the queue on the forge, then: workboard reconcile');
  elsif attempt.id is not null then
    perform refuse('merging', format('the change of %s is being merged', name_rows(members_of(change))),
                   format('If the merge has died, this passes in %s at most. To look: workboard reconcile', time_until(attempt.expires_at)));
  end if;
end $$;

-- The returns that count against these rows: all since one was done, or a person unblocked one.
create or replace function returns_of(members bigint[]) returns setof events language plpgsql stable as $$
begin
  return query
  select * from events
  where row_id = any (members) and kind = 'returned' and data ->> 'to' = 'ready'
    and seq > (select coalesce(max(e.seq), 0) from events e left join seats s on s.name = e.seat
               where e.row_id = any (members) and e.kind = 'moved'
                 and (e.data ->> 'to' = 'done' or e.data ->> 'from' = 'blocked' and not e.data ? 'question' and s.vendor = 'human'));
end $$;

-- Send the change of a row back for rework, or block it if rework has been tried enough. Returns the new state.
create or replace function return_change(actor text, target rows, causes text[]) returns text language plpgsql as $$
declare
  together bigint[] := rows_of_change(target.id);
  allowed integer := coalesce((select (rules ->> 'max_reworks')::integer from repos where name = target.repo), 3);
  why text := array_to_string(causes, ', ');
  why_blocked text;
  new_state text;
  member rows;
begin
  if (select count(*) from returns_of(together)) >= allowed then
    why_blocked := format('sent back again (%s) after %s reworks, which is max_reworks', why, allowed);
  elsif causes <@ '{checks_failed, conflict}' and causes <@ array(
      select unnest(texts(data -> 'causes')) from returns_of(together) where data ->> 'commit' = target.head_commit) then
    why_blocked := format('%s was sent back before for the same cause (%s)', left(target.head_commit, 12), why);
  end if;
  new_state := case when why_blocked is null then 'ready' else 'blocked' end;
  perform log('returned', target.id, actor, jsonb_build_object('causes', causes, 'commit', target.head_commit, 'to', new_state));
  -- A row that is held is being reworked already, and its state is its holder's to set.
  for member in select * from rows where id = any (together) and state = 'in_review' and (lease_on(id)).fence is null order by id loop
    perform change_state(actor, member, new_state, jsonb_build_object('reason', why_blocked));
  end loop;
  perform stop_withdrawn(together);
  return new_state;
end $$;
