-- Become the active autopilot, if there is none. `args.dead` is a process that the caller has seen to be gone.
create or replace function verb_start_autopilot(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  earlier autopilot;
begin
  insert into autopilot default values on conflict do nothing;
  select * into earlier from autopilot for update; -- a renewal doesn't queue for the head lock
  if earlier.expires_at > clock() and earlier.process is distinct from args ->> 'dead' then
    perform refuse('autopilot_active', format('an autopilot is active on %s', earlier.machine));
  end if;
  update autopilot set holder = (args ->> 'holder')::uuid, machine = args ->> 'machine', process = args ->> 'process',
                       started_at = clock(), expires_at = clock() + make_interval(secs => (args ->> 'seconds')::float8);
  perform log('autopilot_started', null, actor, jsonb_build_object(
    'machine', args -> 'machine', 'replaces', case when earlier.holder is not null then earlier.machine end));
  return '{}';
end $$;

create or replace function verb_stop_autopilot(actor text, args jsonb) returns jsonb language plpgsql as $$
begin
  update autopilot set holder = null, expires_at = clock() where holder = (args ->> 'holder')::uuid;
  if found then
    perform log('autopilot_stopped', null, actor);
  end if;
  return '{}';
end $$;

-- The fence: run `args.verb`, unless another autopilot has taken over. A takeover is a write, so it comes wholly before or after.
create or replace function verb_as_autopilot(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  result jsonb;
begin
  if not exists (select from autopilot where holder = (args ->> 'holder')::uuid) then
    perform lose('autopilot_deposed', 'this autopilot is no longer the active one');
  end if;
  execute format('select workboard_private.%I($1, $2)', 'verb_' || (args ->> 'verb')) into result using actor, args -> 'args';
  return result;
end $$;

-- Pause or resume new work in `args.repo`, or with none on the whole board. Resuming also allows what has used up its retries.
create or replace function verb_set_paused(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  scope text := coalesce(args ->> 'repo', '');
  changed boolean;
  retried bigint := 0;
begin
  perform check_repo(scope) where scope <> '';
  if (args ->> 'paused')::boolean then
    insert into pauses (repo, seat, since) values (scope, actor, clock()) on conflict do nothing;
    changed := found;
  else
    delete from pauses where repo = scope;
    changed := found;
    delete from retries where scope in ('', repo);
    get diagnostics retried = row_count;
  end if;
  if changed or retried > 0 then
    perform log(case when (args ->> 'paused')::boolean then 'autopilot_paused' else 'autopilot_resumed' end, null, actor,
                jsonb_build_object('repo', args -> 'repo'));
  end if;
  return jsonb_build_object('changed', changed, 'retried', retried);
end $$;

-- Log `args.actions`, count `args.tries`, and forget the retries in `args.settled` and those of finished rows.
create or replace function verb_record_actions(actor text, args jsonb) returns jsonb language plpgsql as $$
begin
  perform log('autopilot', (done ->> 'row')::bigint, done ->> 'seat', done - 'row' - 'seat')
  from jsonb_array_elements(args -> 'actions') done;

  delete from retries
  where (action, subject) in (select action, subject from jsonb_populate_recordset(null::retries, args -> 'settled'))
     or (select state from rows where id = row_id) in ('done', 'cancelled');

  insert into retries (action, subject, row_id, seat, repo, basis, effect, count, last_at, next_at, error)
  select action, subject, "row", seat, coalesce(repo, (select repo from rows where id = "row")), basis, effect, count,
         clock(), clock() + make_interval(secs => wait), error
  from jsonb_to_recordset(args -> 'tries')
       t (action text, subject text, "row" bigint, seat text, repo text, basis text, effect text, count integer, wait float8, error text)
  on conflict (action, subject) do update
  set (seat, basis, effect, count, last_at, next_at, error)
    = (excluded.seat, excluded.basis, excluded.effect, excluded.count, excluded.last_at, excluded.next_at, excluded.error);
  return '{}';
end $$;

-- Make the alerts exactly `args.alerts`. One that stays keeps its date.
create or replace function verb_set_alerts(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  alert alerts;
begin
  for alert in delete from alerts where key not in (select a ->> 'key' from jsonb_array_elements(args -> 'alerts') a) returning * loop
    perform log('alert_cleared', alert.row_id, alert.seat, jsonb_build_object('kind', alert.kind, 'repo', alert.repo));
  end loop;
  for alert in select a.* from jsonb_array_elements(args -> 'alerts') given,
                 jsonb_populate_record(null::alerts, given || jsonb_build_object('row_id', given -> 'row', 'since', clock())) a loop
    update alerts set (kind, row_id, seat, repo, message, next) = (alert.kind, alert.row_id, alert.seat, alert.repo, alert.message, alert.next)
    where key = alert.key;
    continue when found;
    insert into alerts select alert.*;
    perform log('alert_raised', alert.row_id, alert.seat, jsonb_build_object('kind', alert.kind, 'repo', alert.repo, 'reason', alert.message));
  end loop;
  return '{}';
end $$;
