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
