-- Plans, and the schedules that file them. A plan's rows are known by their source ids: `args.name`, a slash and their
-- key. Each is written by `verb_add` or `verb_edit`, so a plan can do nothing that those can't.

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

-- File `args.steps`, of which the first is the campaign, whose key is empty. With no actor, nobody is there to read
-- that a brief was refused, so its row becomes a need.
create or replace function verb_plan(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  plan text := args ->> 'name';
  earlier text := filed_name(args);
  step jsonb;
  outcome jsonb;
  outcomes jsonb[] := '{}';
  keys text[] := '{}';
  filed bigint[] := '{}';
  draft jsonb;
  target rows;
  has_grown boolean := false;
  has_changed boolean := false;
begin
  if earlier <> plan then
    update rows set source_id = plan || substr(source_id, length(earlier) + 1) where starts_with(source_id, earlier || '/');
  end if;
  perform set_config('workboard.cycles_later', 'on', true);
  for step in select jsonb_array_elements(args -> 'steps') loop
    outcome := plan_outcome(plan, step);
    target := (select r from rows r where id = (outcome ->> 'id')::bigint);
    draft := step -> 'draft' || jsonb_build_object('parent', filed[1], 'after', array(
      select filed[array_position(keys, key)] from unnest(texts(step -> 'after')) key
      union select unnest(ids(step #> '{draft, after}')) order by 1));

    if outcome ->> 'action' = 'created' then
      target.id := verb_add(actor, draft || jsonb_build_object(
        'title_key', step -> 'title_key', 'ready', outcome ->> 'state' = 'ready', 'allow_duplicate', true)) #>> '{row, id}';
      update rows set source_id = plan || '/' || (step ->> 'key'), reason = case when actor is null and state = 'inbox' then
        triage_reason('a schedule filed it, and ' || array_to_string(texts(step -> 'problems'), '; ')) end
      where id = target.id;
      has_grown := true;
    elsif outcome ->> 'action' = 'updated' then
      perform edit_to(actor, target, draft, step ->> 'title_key');
      perform change_state(actor, target, outcome ->> 'state', '{}') where target.state <> outcome ->> 'state';
      has_changed := true;
    end if;
    perform log('planned', target.id, actor, jsonb_build_object('key', step -> 'key', 'digest', step -> 'digest', 'origin', args -> 'origin'))
    where outcome ->> 'action' in ('created', 'updated');

    keys := keys || (step ->> 'key');
    filed := filed || target.id;
    outcomes := outcomes || (outcome || jsonb_build_object('id', target.id));
  end loop;

  -- A walk for each row would take the square of a chain's length. The steps are in order, so a cycle has a dependency
  -- that leaves the plan or goes against its order. Nothing else waits for a new row, so only an update can close one.
  perform set_config('workboard.cycles_later', 'off', true);
  perform check_no_cycle(d.row_id, array_agg(d.after_id))
  from unnest(filed) with ordinality own (id, place) join dependencies d on d.row_id = own.id
  where has_changed and coalesce(array_position(filed, d.after_id) >= place, true) and exists (select from dependencies where row_id = d.after_id)
  group by d.row_id;

  perform change_state(actor, r, 'ready', '{}') from rows r where has_grown and id = filed[1] and state in ('done', 'cancelled');
  return (select jsonb_build_object('rows', by_key || dropped_rows(plan, by_key))
          from (select jsonb_object_agg(key, value) as by_key from unnest(keys, outcomes) pairs (key, value)) gathered);
end $$;

-- Edit those of a row's fields that differ from `wanted`, if any do.
create or replace function edit_to(actor text, target rows, wanted jsonb, new_title_key text) returns void language plpgsql as $$
begin
  perform verb_edit(actor, jsonb_build_object('id', target.id, 'title_key', new_title_key, 'set', jsonb_object_agg(key, value)))
  from jsonb_each(wanted), (
    select to_jsonb(target) || jsonb_build_object(
      'title', title, 'body', body, 'after', array(select after_id from dependencies where row_id = target.id order by 1)) as present
    from briefs where row_id = target.id) now
  where value <> present -> key having count(*) > 0;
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
