-- Copy the roster to the board. `args.rules` has each repository's review rules, and `args.families` each seat's family.
-- A client of schema level 2 sends neither, and leaves both as they are.
create or replace function verb_sync_roster(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  seats_before text[] := array(select name from seats where active);
  loosened text[] := array(select format('%s.%s', name, unnest(loosened_rules(rules, args -> 'rules' -> name)))
                           from repos where args -> 'rules' ? name order by 1) || recast_seats(args);
  differences jsonb;
begin
  if (select roster_digest from head) = args ->> 'digest' and rule_differences(args) = '{}' then
    return '{"changed": false, "added": [], "removed": []}';
  elsif loosened <> '{}' and not (args ->> 'may_loosen')::boolean then
    perform refuse('loosens_rules', 'this roster asks less of a change than the board does: ' || array_to_string(loosened, ', '),
                   'If it is out of date, copy the present one. Otherwise a person runs: workboard roster sync');
  end if;
  perform record_facts(c) from changes c where state = 'open';
  update changes set local_rules = null where state = 'open' and args ? 'rules';

  update repos set active = false where active;
  insert into repos as r (name, max_units, max_reviews, rules, active)
  select name, max_units, max_reviews, args -> 'rules' -> name, true from jsonb_populate_recordset(null::repos, args -> 'repos')
  on conflict (name) do update set max_units = excluded.max_units, max_reviews = excluded.max_reviews,
                                   rules = coalesce(excluded.rules, r.rules), active = true;

  update seats set active = false where active;
  insert into seats (name, vendor, family, model, effort, host, account, can, active)
  select name, vendor, coalesce(args -> 'families' ->> name, (select min(family) from seats where vendor = given.vendor)),
         model, effort, host, account, coalesce(can, '{}'), true
  from jsonb_populate_recordset(null::seats, args -> 'seats') given
  on conflict (name) do update set vendor = excluded.vendor, family = excluded.family, model = excluded.model, effort = excluded.effort,
                                   host = excluded.host, account = excluded.account, can = excluded.can, active = true;

  perform sync_autopilot(args -> 'autopilot');
  update head set roster_digest = args ->> 'digest';
  differences := jsonb_build_object(
    'added', array(select name from seats where active and name <> all (seats_before) order by name),
    'removed', array(select name from seats where not active and name = any (seats_before) order by name),
    'loosened', loosened);
  perform log('roster_synced', null, actor, differences || jsonb_build_object('rules', args -> 'rules'));
  return differences || '{"changed": true}';
end $$;

-- The seats whose verdicts would count for more under a roster: an agent that becomes a person, or a vendor's new family.
create or replace function recast_seats(args jsonb) returns text[] language sql stable as $$
  select array(
    select format('seats.%s', name) from seats s join jsonb_populate_recordset(null::seats, args -> 'seats') given using (name)
    where args ? 'families' and case when given.vendor = s.vendor then args -> 'families' ->> name <> s.family else given.vendor = 'human' end
    order by 1)
$$;

-- Give rules and families to the repositories and seats that have none, as after an upgrade. Changes nothing else.
create or replace function verb_fill_rules(actor text, args jsonb) returns jsonb language plpgsql as $$
begin
  update repos set rules = args -> 'rules' -> name where rules is null and args -> 'rules' ? name;
  update seats s set family = args -> 'families' ->> given.name
  from jsonb_populate_recordset(null::seats, args -> 'seats') given where s.family is null and s.vendor = given.vendor;
  return '{}';
end $$;

-- The rules, families and autopilot's keys in which a roster differs from the board, as the roster's keys.
create or replace function rule_differences(args jsonb) returns text[] language sql stable as $$
  select array(
    select format('repos.%s.%s', r.name, rule.key) from repos r, jsonb_each(args -> 'rules' -> r.name) rule
    where rule.value is distinct from r.rules -> rule.key
    union all
    select format('the family of %s', name) from seats where args -> 'families' ? name and family is distinct from args -> 'families' ->> name
    union all
    select unnest(autopilot_differences(args -> 'autopilot'))
    order by 1)
$$;
