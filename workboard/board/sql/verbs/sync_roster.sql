create or replace function verb_sync_roster(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  seats_before text[] := array(select name from seats where active);
  changes jsonb;
begin
  if (select roster_digest from head) = args ->> 'digest' then
    return '{"changed": false, "added": [], "removed": []}';
  end if;

  update repos set active = false where active;
  insert into repos (name, max_units, max_reviews, active)
  select name, max_units, max_reviews, true from jsonb_populate_recordset(null::repos, args -> 'repos')
  on conflict (name) do update set max_units = excluded.max_units, max_reviews = excluded.max_reviews, active = true;

  update seats set active = false where active;
  insert into seats (name, vendor, model, effort, host, account, can, active)
  select name, vendor, model, effort, host, account, coalesce(can, '{}'), true from jsonb_populate_recordset(null::seats, args -> 'seats')
  on conflict (name) do update set vendor = excluded.vendor, model = excluded.model, effort = excluded.effort,
                                   host = excluded.host, account = excluded.account, can = excluded.can, active = true;

  update head set roster_digest = args ->> 'digest';
  changes := jsonb_build_object(
    'added', array(select name from seats where active and name <> all (seats_before) order by name),
    'removed', array(select name from seats where not active and name = any (seats_before) order by name));
  perform log('roster_synced', null, actor, changes);
  return changes || '{"changed": true}';
end $$;
