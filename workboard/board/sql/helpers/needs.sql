-- What needs the operator: the waits that are theirs, and what is wrong with no row to show for it.

-- Only the autopilot clears its alerts. With none running, one about a row lapses when the row moves on.
create or replace function standing_alerts() returns setof alerts language sql stable as $$
  select a.* from alerts a left join lateral (select * from rows where id = a.row_id offset 0) r on true
  where r.id is null
     or r.state not in ('done', 'cancelled') and (autopilot_alive() or coalesce((last_progress(r.id)).at <= a.since, true))
$$;

-- Every need. `key` stays the same for as long as it is the same need. `wait` is null for those that are no row's wait.
create or replace function needs_of(seen readings[])
returns table (key text, kind text, row_id bigint, seat text, repo text, since timestamptz, title text, message text, next text,
               wait jsonb, holds_up bigint)
language plpgsql stable
set jit = off
as $$
#variable_conflict use_column
begin
  return query
  with waits as materialized (select * from waits_worth_a_look(seen)),
  needs (key, kind, row_id, seat, repo, since, title, message, next, wait) as (
    -- The next dispatch blocks a row that has used up its attempts, which is no further news.
    select coalesce('alert ' || a.key, format('%s row %s', replace(w.wait ->> 'reason', 'attempts', 'blocked'), r.id)),
           coalesce(a.kind, w.wait ->> 'reason'), r.id,
           w.wait ->> 'seat', r.repo, coalesce((w.wait ->> 'since')::timestamptz, r.updated_at),
           (select title from briefs where row_id = r.id)
           || case when w.wait @> '{"commits_unreadable": true}' then ' (its commits can''t be read)' else '' end,
           w.wait ->> 'message', w.wait ->> 'next', w.wait
    from waits w join rows r on r.id = w.row_id
    left join alerts a on a.key = w.wait ->> 'alert'
    where is_need(w.wait) and w.wait ->> 'reason' <> 'prompt'
    union all
    -- Once for each seat, whether it holds no row or several.
    select format('prompt seat %s %s', t.subject, t.token), 'prompt', held.row_id, t.subject, null, t.since, t.detail,
           prompt_wait(t) ->> 'message', null, null
    from unnest(seen) t join seats s on s.name = t.subject and s.active
    cross join lateral (select min(rows[1]) as row_id from workboard.leases where seat = s.name) held
    where t.kind = 'terminal' and t.state = 'prompt'
    union all
    select 'alert ' || a.key, a.kind, a.row_id, a.seat, a.repo, a.since,
           coalesce((select title from briefs where row_id = a.row_id), a.message), a.message, a.next, null
    from standing_alerts() a
    where a.row_id is null or a.key not in (select wait ->> 'alert' from waits where wait ? 'alert')
    union all
    select format('limited %s/%s', r.vendor, r.account), 'limited', null, r.seat, null, r.since, words, words,
           format('workboard budget resume %s', r.vendor) || coalesce(' --account ' || nullif(r.account, 'default'), ''), null
    from failing_rests() r, format('%s has been stopped %s times in a row: %s', r.seat, r.strikes, r.reason) words
    union all
    select 'deploy ' || d.id, 'deploy', null, d.seat, p.name, coalesce(d.finished_at, d.deadline), words, words, 'workboard deploy ' || p.name, null
    from repos p, lateral (select * from deploys where repo = p.name order by id desc limit 1) d,
         format('the deploy of %s at %s did not succeed: %s', p.name, left(d.commit, 12), coalesce(d.outcome, 'nobody saw it end')) words
    where p.active and coalesce(d.outcome <> 'deployed', d.deadline < clock()))
  select n.*, coalesce(h.total, 0)
  from needs n full join rows_held_up((select array_agg(array[row_id, (wait ->> 'awaited')::bigint]) from waits where waits_beside_dependencies(wait)),
                                      array(select row_id from needs where row_id is not null)) h on h.row_id = n.row_id
  where n.key is not null;
end $$;

-- A wait as a client gets it.
create or replace function wait_json(target rows, wait jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('row', target.id, 'kind', target.kind, 'state', target.state, 'repo', target.repo,
                            'priority', target.priority, 'head', target.head_commit, 'since', target.updated_at) || wait
$$;

-- The needs as a client gets them: at most `most` of each kind, those that hold up the most work first.
-- Among equals a prompt leads, since it keeps a seat waiting.
create or replace function needs_json(needs jsonb[], most integer) returns jsonb language sql stable as $$
  with ranked as (
    select need, n.*, row_number() over (partition by kind order by holds_up desc, since desc, row_id desc) as place
    from unnest(needs) need, jsonb_to_record(need) n (kind text, holds_up bigint, since timestamptz, row_id bigint))
  select jsonb_build_object('total', count(*), 'needs', coalesce(
    jsonb_agg(need || jsonb_build_object(
                'row', row_id, 'request', substring(need ->> 'key' from '^prompt seat \S+ request (\w+)$'),
                'wait', (select wait_json(r, nullif(need -> 'wait', 'null')) from rows r where id = row_id))
              order by holds_up desc, array_position('{prompt, question, root, human_review}', kind), since, row_id)
    filter (where place <= most), '[]'))
  from ranked
$$;

-- Claim the needs that nobody has told the operator of, for `seconds`. Like a reading, this stays off the head lock.
create or replace function workboard.claim_needs(token uuid, seconds double precision, most integer) returns jsonb
language plpgsql security definer
set search_path = workboard_private, pg_temp
set timezone = 'UTC'
set lock_timeout = '20s'
as $$
declare
  seen readings[];
  needs jsonb;
  claimed jsonb[];
begin
  perform pg_advisory_xact_lock(hashtext('workboard notices'), 0);
  seen := current_readings();
  needs := (select coalesce(jsonb_object_agg(n.key, to_jsonb(n)), '{}') from needs_of(seen) n);
  -- A prompt may still be showing in a seat that can't be read just now.
  delete from notices where not needs ? key and not exists (
    select from unnest(seen) t
    where t.kind = 'terminal' and t.state in ('unknown', 'unreadable') and starts_with(key, format('prompt seat %s ', t.subject)));
  with won as (
    insert into notices as n (key, sender, expires_at) select jsonb_object_keys(needs), token, clock() + make_interval(secs => seconds)
    on conflict (key) do update set sender = excluded.sender, expires_at = excluded.expires_at
    where n.expires_at < clock() or n.sender = token
    returning key)
  select array_agg(needs -> key) into claimed from won;
  return needs_json(claimed, most);
end $$;

-- Mark a claim's needs as told for good, or give them back for the next try.
create or replace function workboard.settle_needs(token uuid, told boolean) returns void
language plpgsql security definer
set search_path = workboard_private, pg_temp
set lock_timeout = '20s'
as $$
begin
  perform pg_advisory_xact_lock(hashtext('workboard notices'), 0);
  update notices set expires_at = case when told then timestamptz 'infinity' else '-infinity' end where sender = token;
end $$;
