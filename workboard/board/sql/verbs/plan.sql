-- Plans, and the schedules that file them. A plan's rows are known by their source ids: `args.name`, a slash and their key.

-- The name that the board has a plan under. It is an earlier one if the same file, under another title, filed a campaign
-- that is unfinished and most of whose rows it still has: a scratch file that is used for other work is another plan.
create or replace function filed_name(args jsonb) returns text language plpgsql stable as $$
begin
  if args ->> 'origin' is null or exists (select from rows where source_id = args ->> 'name' || '/') then
    return args ->> 'name';
  end if;
  return coalesce((
    select rtrim(c.source_id, '/') from rows c
    where c.kind = 'campaign' and c.state = any (unfinished_states()) and starts_with(c.source_id, 'plan:')
      and (select data ->> 'origin' from events where row_id = c.id and kind = 'planned' order by seq desc limit 1) = args ->> 'origin'
      and (select avg(((substr(r.source_id, length(c.source_id) + 1), b.title_key) in (
                        select step ->> 'key', step ->> 'title_key' from jsonb_array_elements(args -> 'steps') step))::integer)
           from rows r join briefs b on b.row_id = r.id where r.parent = c.id and starts_with(r.source_id, c.source_id)) > 0.5
    order by c.id desc limit 1), args ->> 'name');
end $$;

-- What filing a step would do, as {"id", "action", "state"}. Each write of a row by its plan ends in a `planned` event.
create or replace function plan_outcome(plan text, step jsonb) returns jsonb language plpgsql stable as $$
declare
  target rows := (select r from rows r where source_id = plan || '/' || (step ->> 'key') order by id limit 1);
  planned events := (select e from events e where row_id = target.id and kind = 'planned' order by seq desc limit 1);
  action text := case
    when target.id is null then 'created'
    when planned.data ->> 'digest' = step ->> 'digest' then 'unchanged'
    when target.state not in ('inbox', 'ready') or exists (select from holds where row_id = target.id)
      or exists (select from events where row_id = target.id and seq > planned.seq and kind in ('edited', 'moved')) then 'kept'
    else 'updated' end;
begin
  return jsonb_build_object('id', target.id, 'action', action, 'state', case
    when action in ('unchanged', 'kept') then target.state when step -> 'problems' = '[]' then 'ready' else 'inbox' end);
end $$;

-- The unfinished rows of a plan's campaign that it filed and no longer has, by key.
create or replace function dropped_rows(plan text, outcomes jsonb) returns jsonb language sql stable as $$
  select coalesce(jsonb_object_agg(key, jsonb_build_object('id', id, 'action', 'dropped', 'state', state)), '{}')
  from rows, substr(source_id, length(plan) + 2) key
  where parent = (outcomes #>> '{"", id}')::bigint and starts_with(source_id, plan || '/') and not outcomes ? key
    and state not in ('done', 'cancelled')
$$;

-- File `args.steps`, of which the first is the campaign, whose key is empty.
create or replace function verb_plan(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  plan text := args ->> 'name';
  earlier text := filed_name(args);
  outcomes jsonb;
  campaign bigint;
  steps jsonb[];  -- in order, each with its outcome, and with ids in its draft
  created jsonb[];
  updated jsonb[];
begin
  if earlier <> plan then
    update rows set source_id = plan || substr(source_id, length(earlier) + 1) where starts_with(source_id, earlier || '/');
  end if;
  select jsonb_object_agg(step ->> 'key', outcome || jsonb_build_object(
           'id', coalesce((outcome ->> 'id')::bigint, nextval(pg_get_serial_sequence('rows', 'id')))))
  into outcomes from jsonb_array_elements(args -> 'steps') step, plan_outcome(plan, step) outcome;
  campaign := outcomes #>> '{"", id}';
  steps := array(
    select step || (outcomes -> (step ->> 'key')) || jsonb_build_object('draft', step -> 'draft' || jsonb_build_object(
      'parent', case when place > 1 then campaign end,
      'after', array(select (outcomes -> key ->> 'id')::bigint from unnest(texts(step -> 'after')) key
                     union select unnest(ids(step #> '{draft, after}')) order by 1)))
    from jsonb_array_elements(args -> 'steps') with ordinality listed (step, place) order by place);
  created := array(select step from unnest(steps) step where step ->> 'action' = 'created');
  updated := array(select step from unnest(steps) step where step ->> 'action' = 'updated');

  perform add_steps(actor, plan, created);
  if updated <> '{}' then  -- nothing else waits for a new row, so only an update can close a cycle
    perform edit_steps(actor, updated);
    perform check_order(array(select (step ->> 'id')::bigint from unnest(steps) step));
  end if;
  perform log_each('planned', actor, array(
    select jsonb_build_object('id', step -> 'id', 'key', step -> 'key', 'digest', step -> 'digest',
                              'origin', case when step ->> 'key' = '' then args -> 'origin' end)
    from unnest(created || updated) step));
  perform change_state(actor, r, 'ready', '{}') from rows r where created <> '{}' and id = campaign and state in ('done', 'cancelled');
  return jsonb_build_object('rows', outcomes || dropped_rows(plan, outcomes));
end $$;

-- Add rows as `verb_add` does, but a table at a time: a thousand calls of it would hold the lock for too long.
-- With no actor, nobody is there to read that a brief was refused, so its row becomes a need.
create or replace function add_steps(actor text, plan text, steps jsonb[]) returns void language plpgsql as $$
begin
  perform check_repo(repo) from (select distinct step #>> '{draft, repo}' as repo from unnest(steps) step) named;
  insert into rows (id, kind, state, priority, repo, labels, parent, paths, shared, not_before, source_id, reason,
                    created_by, created_at, updated_at)
  select (step ->> 'id')::bigint, d.kind, step ->> 'state', d.priority, d.repo, d.labels, d.parent, d.paths, d.shared,
         start_time(step #> '{draft, not_before}'), plan || '/' || (step ->> 'key'),
         case when actor is null and step ->> 'state' = 'inbox'
              then triage_reason('a schedule filed it, and ' || array_to_string(texts(step -> 'problems'), '; ')) end,
         actor, clock(), clock()
  from unnest(steps) step,
       jsonb_to_record(step -> 'draft') d (kind text, priority smallint, repo text, labels text[], parent bigint, paths text[], shared boolean);
  insert into briefs (row_id, title, title_key, body)
  select (step ->> 'id')::bigint, step #>> '{draft, title}', step ->> 'title_key', step #>> '{draft, body}' from unnest(steps) step;
  insert into dependencies (row_id, after_id)
  select (step ->> 'id')::bigint, unnest(ids(step #> '{draft, after}')) from unnest(steps) step;
  perform log_each('added', actor, array(
    select jsonb_build_object('id', step -> 'id', 'title', step #> '{draft, title}', 'ready', step ->> 'state' = 'ready') from unnest(steps) step));
end $$;

-- Bring rows up to date. A walk for each would take the square of a chain's length, so the caller looks for cycles.
create or replace function edit_steps(actor text, steps jsonb[]) returns void language plpgsql as $$
declare
  step jsonb;
  target rows;
begin
  perform set_config('workboard.cycles_later', 'on', true);
  foreach step in array steps loop
    target := known_row((step ->> 'id')::bigint);
    perform edit_to(actor, target, step -> 'draft', step ->> 'title_key');
    perform change_state(actor, target, step ->> 'state', '{}') where target.state <> step ->> 'state';
  end loop;
  perform set_config('workboard.cycles_later', 'off', true);
end $$;

-- Refuse a cycle through these rows. Any cycle has a dependency that leaves them or goes against their order.
create or replace function check_order(ordered bigint[]) returns void language plpgsql stable as $$
begin
  perform check_no_cycle(d.row_id, array_agg(d.after_id))
  from unnest(ordered) with ordinality own (id, place) join dependencies d on d.row_id = own.id
  where coalesce(array_position(ordered, d.after_id) >= place, true) and exists (select from dependencies where row_id = d.after_id)
  group by d.row_id;
end $$;

-- Count a schedule's times from now, unless the board has them already.
create or replace function verb_begin_schedule(actor text, args jsonb) returns jsonb language sql as $$
  insert into schedules as s (name, times, since) values (args ->> 'name', args ->> 'times', clock())
  on conflict (name) do update set times = excluded.times, since = excluded.since where s.times <> excluded.times;
  select '{}'::jsonb
$$;

-- File the run for `args.due`. It stands for every time until now, so however many were missed, and however many
-- callers ask, there is one.
create or replace function verb_run_schedule(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  filed bigint;
begin
  if exists (select from schedules s where name = args ->> 'name' and unfinished_run(s) is null
               and since < (args ->> 'due')::timestamptz and (args ->> 'due')::timestamptz <= clock()) then
    filed := verb_plan(actor, args -> 'plan') #>> '{rows, "", id}';
    update schedules set since = clock(), campaign = filed where name = args ->> 'name';
  end if;
  return jsonb_build_object('campaign', filed);
end $$;

create or replace function unfinished_run(schedule schedules) returns bigint language sql stable as $$
  select id from rows where id = schedule.campaign and state not in ('done', 'cancelled')
$$;
