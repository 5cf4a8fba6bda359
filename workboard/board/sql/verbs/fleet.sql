-- The holder writes a row's phase. In review and not held, the seat that last held it does.
create or replace function verb_phase(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  target bigint := (ids(args -> 'rows'))[1];
begin
  if args ->> 'fence' is not null or not exists (select from workboard.ledger where row_id = target and not held and seat = actor) then
    perform own_lease(actor, args);
  elsif args ->> 'phase' not in ('pr', 'drain') then
    perform refuse('state', format('row %s is in review, so its phase is pr or drain', target),
                   format('To rework it: work-task take %s', target)
                   || unit_option((select unit from workboard.ledger where row_id = target)));
  end if;
  perform set_phase(target, actor, args ->> 'phase');
  perform log('phase', target, actor, jsonb_build_object('phase', args -> 'phase'));
  return '{}';
end $$;

-- Say that the caller is alive, on each of its leases, and renew those past half-life.
create or replace function verb_heartbeat(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  lease leases;
  beating bigint[] := '{}';
  renewed jsonb := '[]';
begin
  for lease in select * from leases where seat = actor and ended_at is null order by fence loop
    perform own_lease(actor, args || jsonb_build_object('fence', lease.fence));
    beating := beating || held_rows(lease.fence);
    if lease.expires_at - clock() <= lease.term / 2 then
      renewed := renewed || (verb_extend(actor, args || jsonb_build_object('fence', lease.fence)) -> 'lease');
    end if;
  end loop;
  perform open_units(beating);
  update units set heartbeat_at = clock() where row_id = any (beating);
  perform log('heartbeat', null, actor, jsonb_build_object('rows', beating)) where beating <> '{}';
  return jsonb_build_object('rows', beating, 'renewed', renewed);
end $$;

-- Keep what this tick saw, and give back what the last one did. Each of the `args.overdue` leads gets one ping.
create or replace function verb_tick(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  before jsonb := (select seen from ticks where seat = coalesce(actor, ''));
  pinged text[] := array(select lead from unnest(texts(args -> 'overdue')) lead
                         where not exists (select from messages where seat = lead and kind = 'ping' and read_at is null));
begin
  insert into ticks (seat, seen) values (coalesce(actor, ''), args -> 'seen')
  on conflict (seat) do update set seen = excluded.seen;
  perform send_message(actor, lead, 'ping', null, 'Your heartbeat is overdue. Run: workboard fleet tick') from unnest(pinged) lead;
  return jsonb_build_object('before', coalesce(before, '{}'), 'pinged', pinged, 'unread', unread_count(actor));
end $$;

-- Record a restart of `args.units`, each {row, fence, restarts, phase} as the caller judged it, and renew their leases.
-- With `args.successor`, a new process in the seat, every lease of the seat passes to it under a new fence.
create or replace function verb_restart(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  restarted text := args ->> 'seat';
  of_lead boolean := args -> 'of_lead';
  unit record;
  lease leases;
  renewed jsonb := '[]';
begin
  for unit in select * from jsonb_to_recordset(args -> 'units') as (row bigint, fence bigint, restarts integer, phase text) loop
    if not exists (select from workboard.ledger e
                   where (e.row_id, e.fence, e.restarts + e.lead_restarts) = (unit.row, unit.fence, unit.restarts)) then
      perform refuse('conflict', format('row %s was restarted, resumed or released just now', unit.row),
                     'Look again: workboard fleet status');
    end if;
    perform set_phase(unit.row, restarted, unit.phase);
    update units set restarts = restarts + (not of_lead)::integer, lead_restarts = lead_restarts + of_lead::integer,
                     restart_reason = args ->> 'reason', question = null
    where row_id = unit.row;
    perform log('restarted', unit.row, actor, jsonb_build_object(
      'holder', restarted, 'of_lead', of_lead, 'phase', unit.phase, 'reason', args -> 'reason', 'died', args -> 'died'));
    perform add_note(actor, unit.row, format('Restarted in phase %s: %s', unit.phase, args ->> 'reason'));
  end loop;
  perform send_message(actor, restarted, 'restart', (args -> 'units' -> 0 ->> 'row')::bigint, args ->> 'message');

  if args -> 'successor' <> 'null' then
    return verb_resume(restarted, args -> 'successor');
  end if;
  for lease in select * from leases where fence in (select (value ->> 'fence')::bigint from jsonb_array_elements(args -> 'units')) loop
    renewed := renewed || (verb_extend(restarted, jsonb_build_object('fence', lease.fence, 'instance', lease.instance)) -> 'lease');
  end loop;
  return jsonb_build_object('leases', renewed);
end $$;

-- A restart that the operator must decide on. Once the question is answered, the next restart goes ahead.
create or replace function verb_escalate(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  stuck bigint[] := ids(args -> 'rows');
  asked bigint := file_question(actor, stuck, args);
begin
  perform open_units(stuck);
  update units set question = asked where row_id = any (stuck);
  return jsonb_build_object('question', row_json(asked));
end $$;

-- End the lease on `args.row`, whose seat can't go on through no fault of the row. With `args.fence`, only that lease.
create or replace function verb_hand_over(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  target bigint := (known_row((args ->> 'row')::bigint)).id;
  lease leases := lease_on(target);
  held bigint[] := held_rows(lease.fence);
begin
  if lease.fence is null then
    perform refuse('no_lease', format('nobody holds row %s', target));
  elsif lease.fence <> (args ->> 'fence')::bigint then
    perform refuse('conflict', format('the lease on row %s has fence %s, not %s', target, lease.fence, args ->> 'fence'));
  end if;
  perform end_holds(lease, held, 'handed_over', actor, null, args ->> 'reason');
  return jsonb_build_object('lease', lease_json(lease, held));
end $$;
