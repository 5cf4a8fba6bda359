-- The board as the lines of an export. One statement, so one snapshot; it takes no lock.
-- What is under way does not travel: a live lease leaves as ended, and a dispatch as settled.
create or replace function workboard.export_lines() returns table (kind text, line text)
language sql stable security definer
set search_path = workboard_private, pg_temp
set timezone = 'UTC'
set intervalstyle = 'iso_8601'
set jit = off
as $$
  with last as (select at from events order by seq desc limit 1)
  select kind, line::text from (
    select 1 as section, row_number() over (order by name collate "C") as place, 'seat' as kind, to_jsonb(s) as line
    from seats s
    where name in (select seat from leases union select seat from memories union select reviewer from verdicts
                   union select seat from events where row_id is not null)
    union all
    select 2, r.id, 'row', to_jsonb(r) - 'awaiting' || jsonb_build_object(
      'title', b.title, 'body', b.body, 'extra', b.extra,
      'after', array(select after_id from dependencies where row_id = r.id order by 1),
      'links', array(select to_jsonb(l) from links l where row_id = r.id order by kind collate "C", target collate "C"),
      'notes', array(select to_jsonb(n) from notes n where row_id = r.id order by id),
      'origin', (select to_jsonb(o) from origins o where row_id = r.id))
    from rows r join briefs b on b.row_id = r.id
    union all
    select 3, l.fence, 'lease', to_jsonb(l) || jsonb_build_object(
      'ended_at', coalesce(l.ended_at, least(l.expires_at, last.at)), 'outcome', coalesce(l.outcome, 'abandoned'),
      'usage', array(select to_jsonb(u) from lease_usage u where fence = l.fence order by conversation collate "C", model collate "C"),
      'cleaned_at', (select at from cleanups where fence = l.fence),
      'holds', array(select to_jsonb(h) || jsonb_build_object(
                       'ended_at', coalesce(h.ended_at, least(l.expires_at, last.at)),
                       'outcome', coalesce(h.outcome, 'abandoned'))
                     from holds h where fence = l.fence order by row_id))
    from leases l left join last on true
    union all select 4, id, 'verdict', to_jsonb(v) from verdicts v
    union all select 5, review_id, 'review_request', to_jsonb(q) from review_requests q
    union all select 6, row_id, 'unit', to_jsonb(u) from units u
    union all select 7, id, 'deploy', to_jsonb(d) from deploys d where outcome is not null
    union all
    select 8, id, 'dispatch', to_jsonb(d) - 'process' || jsonb_build_object(
      'settled_at', coalesce(settled_at, updated_at), 'outcome', replace(outcome, 'sending', 'unknown'))
    from dispatches d where row_id in (select id from rows)
    union all select 9, id, 'memory', to_jsonb(m) from memories m
    union all select 10, seq, 'event', to_jsonb(e) from events e where row_id in (select id from rows)
  ) lines order by section, place
$$;

-- What a restore needs to know of the board: how to recognise each row, and which names are in the roster.
create or replace function read_residents(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object(
    'rows', array(select jsonb_build_array(id, created_at, source_id, updated_at, (select count(*) from notes where row_id = r.id))
                  from rows r order by id),
    'repos', array(select name from repos where active))
$$;
