-- Apply a staged import. The client merged each record with its row and broke any cycle, judging the board as it stood
-- at event `args.mark`; if what it judged has changed since, it must judge again.
--
-- Many updates of existing rows come in several parts. A later part names the `base` of the new rows, and the event
-- `since` which the board must have held still: the last one of the part before.
create or replace function verb_import(actor text, args jsonb) returns jsonb language plpgsql
set work_mem = '64MB'
as $$
declare
  import uuid := args ->> 'import';
  -- A client that doesn't come through `apply_staged` has it all done under the lock.
  prepared jsonb := coalesce(args -> 'prepared', prepare_import(actor, args));
  base bigint := prepared ->> 'base';
begin
  perform require_unchanged(args);
  perform add_tallies(prepared -> 'tallies');
  perform mark_awaiting_since((prepared ->> 'began')::bigint);
  perform finish_events(import, prepared -> 'events');
  -- Logged first, while the rows still show what they were.
  perform log_imported_updates(actor, import, args ->> 'source');
  perform update_imported_rows(import, base);
  perform write_imported_relations(import, base, args ->> 'format', 1, 9223372036854775807);
  return jsonb_build_object('base', base, 'since', (select last_event from head));
end $$;

-- Insert the new rows. It needs no lock, and changes nothing that the board has.
create or replace function prepare_import(actor text, args jsonb) returns jsonb language plpgsql
set work_mem = '64MB'
as $$
declare
  import uuid := args ->> 'import';
  staged bigint;
  created bigint;
  base bigint := coalesce(args ->> 'base', '0');
  began bigint := (select last_event from head);
begin
  perform check_repo(args ->> 'repo');
  select count(*), count(*) filter (where id < 0) into staged, created from staged_rows where import_id = import;
  if staged <> (args ->> 'rows')::bigint then
    perform refuse_changed();
  end if;
  perform require_unchanged(args);
  if created > 0 then
    base := reserve_ids('rows', 'id', created);
    perform insert_imported_rows(import, base);
    perform write_imported_relations(import, base, args ->> 'format', -created, -1);
    perform stage_imported_events(actor, import, base, args ->> 'source');
  end if;
  return jsonb_build_object('base', base, 'began', began, 'events', start_events(import), 'tallies', (
    select jsonb_agg(t) from (select state, coalesce(repo, '') as repo, kind, count(*) from staged_rows
                              where import_id = import and id < 0 group by 1, 2, 3) t));
end $$;

create or replace function require_unchanged(args jsonb) returns void language plpgsql as $$
begin
  if exists (select from events where seq > coalesce(args ->> 'since', args ->> 'mark')::bigint
               and seq <= (select last_event from head)  -- beyond it are this import's own
               and (kind = 'imported' or kind = 'edited' and (args ->> 'rewires')::boolean))
     or exists (select from staged_rows s where import_id = (args ->> 'import')::uuid and id > 0
                  and (select max(seq) from events where row_id = s.id) > (args ->> 'mark')::bigint) then
    perform refuse_changed();
  end if;
end $$;

create or replace function refuse_changed() returns void language sql as $$
  select refuse('conflict', 'the board kept changing under the import, so it stopped', 'Run it again.')
$$;

-- The id on the board of a staged id. New rows take the ids after `base`, in their order.
create or replace function placed(id bigint, base bigint) returns bigint language sql immutable as $$
  select case when id < 0 then base - id else id end
$$;

create or replace function insert_imported_rows(import uuid, base bigint) returns void language plpgsql as $$
declare
  moment timestamptz := clock();
begin
  perform set_config('workboard.tally_later', 'on', true);
  insert into rows (id, kind, state, priority, repo, labels, parent, reason, evidence, brief_waiver, source_id,
                    not_before, created_by, created_at, updated_at, finished_at)
  select base - id, kind, state, priority, repo, labels, placed(parent, base), reason, evidence, waiver, source_id,
         not_before, created_by, coalesce(created_at, updated_at, moment), coalesce(updated_at, created_at, moment),
         case when state in ('done', 'cancelled') then coalesce(finished_at, updated_at, moment) end
  from staged_rows where import_id = import and id < 0 order by id desc;
  perform set_config('workboard.tally_later', '', true);

  insert into briefs (row_id, title, title_key, body, extra, search)
  select base - id, title, title_key, body, extra, search from staged_rows where import_id = import and id < 0 order by id desc;
end $$;

-- A null body or extra means that the row keeps its own.
create or replace function update_imported_rows(import uuid, base bigint) returns void language plpgsql as $$
declare
  moment timestamptz := clock();
begin
  update rows r set
    kind = s.kind, state = s.state, priority = s.priority, repo = s.repo, labels = s.labels,
    parent = placed(s.parent, base), reason = s.reason, evidence = s.evidence, brief_waiver = s.waiver,
    not_before = s.not_before, revision = r.revision + 1, updated_at = moment,
    finished_at = case when s.state in ('done', 'cancelled') then coalesce(s.finished_at, moment) end
  from staged_rows s where s.import_id = import and s.id > 0 and r.id = s.id and s.changed <> '{notes}';

  update briefs b set
    title = s.title, title_key = s.title_key, body = coalesce(s.body, b.body), extra = coalesce(s.extra, b.extra)
  from staged_rows s where s.import_id = import and s.id > 0 and b.row_id = s.id and s.changed && '{title,body,extra}';
end $$;

-- The notes, dependencies, links and origins of the staged rows whose ids are from `low` to `high`.
create or replace function write_imported_relations(import uuid, base bigint, source_format text, low bigint, high bigint)
returns void language plpgsql as $$
declare
  moment timestamptz := clock();
begin
  insert into notes (row_id, at, author, text)
  select placed(s.id, base), coalesce((note ->> 'at')::timestamptz, moment), note ->> 'author', note ->> 'text'
  from staged_rows s, jsonb_array_elements(s.notes) with ordinality n (note, place)
  where s.import_id = import and s.id between low and high order by 1, place;

  delete from dependencies d using staged_rows s
  where s.import_id = import and s.id between low and high and 'after' = any (s.changed) and d.row_id = s.id;
  insert into dependencies (row_id, after_id)
  select placed(s.id, base), placed(other, base) from staged_rows s, unnest(s.after) other
  where s.import_id = import and s.id between low and high and (s.id < 0 or 'after' = any (s.changed));

  delete from links l using staged_rows s
  where s.import_id = import and s.id between low and high and 'links' = any (s.changed) and l.row_id = s.id;
  insert into links (row_id, kind, target, target_id)
  select placed(s.id, base), l.kind, l.target, placed(l.target_id, base)
  from staged_rows s, jsonb_to_recordset(s.links) l (kind text, target text, target_id bigint)
  where s.import_id = import and s.id between low and high and (s.id < 0 or 'links' = any (s.changed));

  insert into origins (row_id, format, baseline, parent, after)
  select placed(id, base), source_format, baseline, placed(baseline_parent, base),
         array(select placed(other, base) from unnest(baseline_after) other)
  from staged_rows where import_id = import and id between low and high
  on conflict (row_id) do update set baseline = excluded.baseline, parent = excluded.parent, after = excluded.after;
end $$;

-- The new rows' events, as an export would have them. They may be very many, so most are logged off the lock.
create or replace function stage_imported_events(actor text, import uuid, base bigint, source text) returns void
language plpgsql as $$
declare
  moment timestamptz := clock();
begin
  insert into staged_lines (import_id, kind, place, staged_at, line)
  select import, 'event', row_number() over (order by e.place, s.id desc), moment,
         jsonb_build_object('at', moment, 'kind', e.kind, 'row_id', base - s.id, 'seat', actor, 'data', e.data)
  from staged_rows s, lateral (values
    (1, 'imported', true, jsonb_build_object('source', source, 'source_id', s.source_id, 'state', s.state)),
    (2, 'brief_waived', s.waiver is not null, jsonb_build_object('reason', s.waiver))
  ) e (place, kind, happened, data)
  where s.import_id = import and s.id < 0 and e.happened;
end $$;

-- What `log` does, for all the updated rows at once.
create or replace function log_imported_updates(actor text, import uuid, source text) returns void
language plpgsql as $$
declare
  moment timestamptz := clock();
  last_before bigint := (select last_event from head);
  logged bigint;
begin
  insert into events (seq, at, kind, row_id, seat, data)
  select last_before + row_number() over (order by s.id, e.place), moment, e.kind, s.id, actor, jsonb_strip_nulls(e.data)
  from staged_rows s,
  lateral (select state, brief_waiver, title, body from rows join briefs on row_id = id where id = s.id limit 1) was,
  lateral (values
    (1, 'imported', true, jsonb_build_object(
       'source', source, 'source_id', s.source_id, 'state', s.state, 'fields', s.changed,
       'was', case when s.changed && '{title,body}' then jsonb_build_object('title', was.title, 'body', was.body) end)),
    (2, 'brief_waived', s.waiver is not null and (s.waiver is distinct from was.brief_waiver or s.body is not null),
       jsonb_build_object('reason', s.waiver)),
    (3, 'moved', s.state <> was.state, jsonb_build_object(
       'import', source, 'from', was.state, 'to', s.state, 'reason', s.reason, 'evidence', s.evidence))
  ) e (place, kind, happened, data)
  where s.import_id = import and s.id > 0 and e.happened;

  get diagnostics logged = row_count;
  update head set last_event = last_before + logged;
  perform pg_notify('workboard', '');
end $$;
