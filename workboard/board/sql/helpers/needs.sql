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
  with waits as materialized (select * from waits_of(null, seen)),
  needs (key, kind, row_id, seat, repo, since, title, message, next, wait) as (
    select coalesce('alert ' || a.key, format('%s row %s', w.wait ->> 'reason', r.id)), coalesce(a.kind, w.wait ->> 'reason'), r.id,
           w.wait ->> 'seat', r.repo, coalesce((w.wait ->> 'since')::timestamptz, r.updated_at),
           (select title from briefs where row_id = r.id)
           || case when w.wait @> '{"commits_unreadable": true}' then ' (its commits can''t be read)' else '' end,
           w.wait ->> 'message', w.wait ->> 'next', wait_json(r, w.wait)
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

create or replace function waits_beside_dependencies(wait jsonb) returns boolean language sql immutable as $$
  select wait ->> 'reason' in ('reservation', 'review', 'change') and wait ->> 'awaited' is not null
$$;

-- How many unfinished rows wait for each of `wanted` (null: for every row), directly or not. `more` are the pairs
-- {waiter, awaited} that are no dependencies. Rows that nothing waits for are left out.
--
-- A walk from every row would be quadratic on a chain. This is one pass from the last waiter upwards, in which each row
-- hands those that it waits for a bit string of the rows behind it, so that a row reached by two paths counts once.
create or replace function rows_held_up(more bigint[], wanted bigint[]) returns table (row_id bigint, total bigint)
language plpgsql stable
set plan_cache_mode = force_generic_plan
set enable_seqscan = off
set jit = off
as $$
declare
  waiters bigint[];
  awaiteds bigint[];
  nodes bigint[];
  size integer;
  first_edge integer[];
  next_edge integer[];
  pending integer[];
  behind bit varying[];
  totals bigint[];
  nobody bit varying;
  handed bit varying;
  stack integer[];
  top integer;
  node integer;
  ahead integer;
  edge integer;
begin
  if wanted = '{}' then
    return;
  end if;
  with unfinished as materialized (select id, kind from rows where state in ('inbox', 'ready', 'in_review', 'blocked')),
  edges (waiter, awaited) as materialized (
    select d.row_id, d.after_id from unfinished r, lateral (select * from dependencies where dependencies.row_id = r.id offset 0) d
    where (select state from rows where id = d.after_id) not in ('done', 'cancelled')
    union all
    select more[place][1], more[place][2] from generate_subscripts(more, 1) place
    union all
    -- A campaign is no work of its own, and counts only where other work comes after it.
    select r.id, child.id from unfinished r, lateral (select id from rows where parent = r.id and state not in ('done', 'cancelled') offset 0) child
    where r.kind = 'campaign' and exists (select from dependencies where after_id = r.id offset 0))
  select array_agg(waiter), array_agg(awaited), array(select waiter from edges union select awaited from edges order by 1)
  into waiters, awaiteds, nodes from edges;
  if waiters is null then
    return;
  end if;

  size := cardinality(nodes);
  nobody := repeat('0', size)::bit varying;
  first_edge := array_fill(0, array[size]);
  pending := array_fill(0, array[size]);
  totals := array_fill(0, array[size]);
  behind := array_fill(null::bit varying, array[size]);
  for each_edge in 1 .. cardinality(waiters) loop
    node := width_bucket(waiters[each_edge], nodes);
    ahead := width_bucket(awaiteds[each_edge], nodes);
    next_edge[each_edge] := first_edge[node];
    first_edge[node] := each_edge;
    pending[ahead] := pending[ahead] + 1;
  end loop;

  stack := array(select place from unnest(pending) with ordinality p (count, place) where count = 0);
  top := cardinality(stack);
  while top > 0 loop
    node := stack[top];
    top := top - 1;
    totals[node] := bit_count(coalesce(behind[node], ''));
    handed := set_bit(coalesce(behind[node], nobody), node - 1, 1);
    behind[node] := null;
    edge := first_edge[node];
    while edge > 0 loop
      ahead := width_bucket(awaiteds[edge], nodes);
      behind[ahead] := coalesce(behind[ahead] | handed, handed);
      pending[ahead] := pending[ahead] - 1;
      if pending[ahead] = 0 then
        top := top + 1;
        stack[top] := ahead;
      end if;
      edge := next_edge[edge];
    end loop;
  end loop;

  -- Rows on a cycle were never reached, and count those that had been handed to them, and their other waiters.
  return query select id, counted from (
    select id, counted + unreached + bit_count(coalesce(bits, '')) as counted
    from unnest(nodes, totals, pending, behind) u (id, counted, unreached, bits)) all_nodes
  where counted > 0 and (wanted is null or id in (select unnest(wanted)));
end $$;

-- At most `most` needs of each kind, those that hold up the most work first. Among equals a prompt leads, since it keeps a seat waiting.
create or replace function needs_json(needs jsonb[], most integer) returns jsonb language sql stable as $$
  with ranked as (
    select need, n.*, row_number() over (partition by kind order by holds_up desc, since desc, row_id desc) as place
    from unnest(needs) need, jsonb_to_record(need) n (kind text, holds_up bigint, since timestamptz, row_id bigint))
  select jsonb_build_object('total', count(*), 'needs', coalesce(
    jsonb_agg(need || jsonb_build_object('row', row_id)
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
