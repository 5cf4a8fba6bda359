-- An import is sent in batches, off the board's lock, and nothing of it shows until `verb_import` applies it whole.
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
