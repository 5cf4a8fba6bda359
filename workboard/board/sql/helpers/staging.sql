-- An import is sent in batches, off the board's lock, and nothing of it shows until `apply_staged` commits.
-- Search vectors are the dearest part of a row, so they are made here.

create or replace function workboard.stage_import(import uuid, batch jsonb) returns void
language sql security definer set search_path = workboard_private, pg_temp set jit = off as $$
  insert into staged_rows
  select s.* from jsonb_array_elements(batch) staged,
    jsonb_populate_record(null::staged_rows, staged || jsonb_build_object(
      'import_id', import, 'staged_at', clock(), 'search', search_vector(staged ->> 'title', staged ->> 'body'))) s
  on conflict do nothing
$$;

create or replace function workboard.stage_restore(import uuid, batch jsonb) returns void
language sql security definer set search_path = workboard_private, pg_temp set jit = off as $$
  insert into staged_lines (import_id, kind, place, staged_at, line, search)
  select import, kind, place, clock(), line, case when kind = 'row' then search_vector(line ->> 'title', line ->> 'body') end
  from jsonb_to_recordset(batch) staged (kind text, place bigint, line jsonb)
  on conflict do nothing
$$;

-- Apply a staged import or restore. `prepare_<verb>` inserts the new records off the lock, where nobody sees or waits
-- for them. `call` then takes the lock only to confirm them and log their events, and all commits together.
create or replace function workboard.apply_staged(verb text, request uuid, seat text, args jsonb) returns jsonb
language plpgsql security definer
set search_path = workboard_private, pg_temp
-- As in `call`. Custom plans would be made again for each row's check of each foreign key.
set plan_cache_mode = force_generic_plan
set enable_seqscan = off
set jit = off
as $$
declare
  result jsonb;
begin
  perform pg_advisory_xact_lock('staged_rows'::regclass::oid::integer, 0);  -- one import at a time
  select r.answer into result from requests r where r.id = request;
  if found then
    return result;
  end if;
  result := answer('prepare_' || verb, seat, args);
  if (result -> 'ok')::boolean then
    result := workboard.call(verb, request, seat, args || jsonb_build_object('prepared', result));
  end if;
  if not (result -> 'ok')::boolean then
    raise sqlstate 'WB002';  -- undoes the inserts
  end if;
  return result;
exception when sqlstate 'WB002' then
  return result;
end $$;

create or replace function staged(import uuid, wanted text) returns setof staged_lines language sql stable as $$
  select * from staged_lines where import_id = import and kind = wanted
$$;

-- Events are numbered without gaps, and other writers go on drawing numbers. So most are inserted off the lock, some
-- way ahead of the last number, and a few are kept back to fill what the others leave of that room. Those are the whole
-- histories of some rows, so that each row's events stay in order. The room is a fiftieth of the events, and at least
-- 1,000: far more than the board can log while they are inserted.
--
-- Gives the places of the events that are `kept`, and the numbers that were taken: `count` of them `after` some number.
-- Null if there are too few to be worth it.
create or replace function start_events(import uuid) returns jsonb language plpgsql as $$
declare
  room bigint := greatest(1000, (select count(*) / 50 from staged(import, 'event')));
  last_kept bigint;
  kept bigint[];
  after bigint;
  logged bigint;
begin
  select (line ->> 'row_id')::bigint into last_kept from staged(import, 'event') order by 1 offset room limit 1;
  if last_kept is null then
    return null;
  end if;
  kept := array(select place from staged(import, 'event') where coalesce((line ->> 'row_id')::bigint <= last_kept, true) order by place);
  after := (select last_event from head) + cardinality(kept);
  insert into events (seq, at, kind, row_id, seat, data)
  select after + row_number() over (order by s.place), e.at, e.kind, e.row_id, e.seat, e.data
  from staged(import, 'event') s, jsonb_populate_record(null::events, s.line) e where e.row_id > last_kept;
  get diagnostics logged = row_count;
  return jsonb_build_object('kept', kept, 'after', after, 'count', logged);
end $$;

-- Under the lock, log the events that `start_events` kept back: before those that it `started` with, and then after.
create or replace function finish_events(import uuid, started jsonb) returns void language plpgsql as $$
declare
  last_before bigint := (select last_event from head);
  kept bigint[] := coalesce(nullif(ids(started -> 'kept'), '{}'), array(select place from staged(import, 'event') order by 1));
  room bigint := coalesce((started ->> 'after')::bigint - last_before, 0);
  taken bigint := coalesce((started ->> 'count')::bigint, 0);
begin
  perform refuse_changed() where room < 0;
  insert into events (seq, at, kind, row_id, seat, data)
  select last_before + k.number + case when k.number > room then taken else 0 end, e.at, e.kind, e.row_id, e.seat, e.data
  from unnest(kept) with ordinality k (place, number),
       lateral (select line from staged(import, 'event') where place = k.place offset 0) s, jsonb_populate_record(null::events, s.line) e;
  update head set last_event = last_before + cardinality(kept) + taken;
end $$;

-- Set aside the `count` ids of a series that follow a base, and return that base: by default, the last id given out.
-- Other writers draw ids under the board's lock, so this holds it for a moment: a rollback frees it, and spares `setval`.
create or replace function reserve_ids(name text, id text, count bigint, base_query text default null) returns bigint
language plpgsql as $$
declare
  series regclass := pg_get_serial_sequence(name, id);
  base bigint;
  last bigint;
begin
  perform pg_advisory_xact_lock('head'::regclass::oid::integer, 0);
  last := coalesce(pg_sequence_last_value(series), 0);
  execute coalesce(base_query, 'select $1') into base using last;
  if base + count > last then
    perform setval(series, base + count);
  end if;
  raise sqlstate 'WB002';
exception when sqlstate 'WB002' then
  return base;
end $$;

-- Clears away this import's batches, and those of any that was killed. Without fresh statistics, the first queries
-- after a large import would be planned for the empty board.
create or replace function workboard.end_import(import uuid, applied boolean) returns void
language plpgsql security definer set search_path = workboard_private, pg_temp set jit = off as $$
begin
  delete from staged_rows where import_id = import or staged_at < clock() - interval '1 day';
  delete from staged_lines where import_id = import or staged_at < clock() - interval '1 day';
  if applied then
    perform gin_clean_pending_list('briefs_search');
    analyze (skip_locked) rows, briefs, notes, dependencies, links, origins, events;
  end if;
end $$;
