-- Apply a staged import, whole. The client merged each record with its row and broke any cycle, judging the board as
-- it stood at event `args.mark`; if what it judged has changed since, it must judge again.
-- Every step is one statement over all the rows, so the time under the lock is linear in their number.
-- It keeps `call`'s generic plans: custom ones would be made again for each row's check of each foreign key.
create or replace function verb_import(actor text, args jsonb) returns jsonb language plpgsql
set work_mem = '64MB'
-- Leaves most of the work on the full-text index to `end_import`, which holds no lock.
set gin_pending_list_limit = '256MB'
as $$
declare
  import uuid := args ->> 'import';
  row_ids regclass := pg_get_serial_sequence('rows', 'id');
  staged bigint;
  created bigint;
  base bigint := 0;
begin
  perform check_repo(args ->> 'repo');
  select count(*), count(*) filter (where id < 0) into staged, created from staged_rows where import_id = import;
  if staged <> (args ->> 'rows')::bigint or exists (
    select from events e
    where seq > (args ->> 'mark')::bigint
      and (e.kind = 'imported' or e.kind = 'edited' and (args ->> 'rewires')::boolean
           or (select true from staged_rows where import_id = import and id = e.row_id))
  ) then
    perform refuse('conflict', 'the board kept changing under the import, so nothing was imported', 'Run it again.');
  end if;

  if created > 0 then
    base := nextval(row_ids) - 1;
    perform setval(row_ids, base + created);
  end if;
  -- Logged first, while the rows still show what they were.
  perform log_import(actor, import, base, args ->> 'source');
  perform write_imported_rows(import, base);
  perform write_imported_relations(import, base);

  insert into origins (row_id, format, baseline, parent, after)
  select placed(id, base), args ->> 'format', baseline, placed(baseline_parent, base),
         array(select placed(other, base) from unnest(baseline_after) other)
  from staged_rows where import_id = import
  on conflict (row_id) do update set baseline = excluded.baseline, parent = excluded.parent, after = excluded.after;
  return '{}';
end $$;

-- The id on the board of a staged id. New rows take the ids after `base`, in their order.
create or replace function placed(id bigint, base bigint) returns bigint language sql immutable as $$
  select case when id < 0 then base - id else id end
$$;

-- A null body or extra means that the row keeps its own.
create or replace function write_imported_rows(import uuid, base bigint) returns void language plpgsql as $$
declare
  moment timestamptz := clock();
begin
  insert into rows (id, kind, state, priority, repo, labels, parent, reason, evidence, brief_waiver, source_id,
                    created_by, created_at, updated_at, finished_at)
  select base - id, kind, state, priority, repo, labels, placed(parent, base), reason, evidence, waiver, source_id,
         created_by, coalesce(created_at, updated_at, moment), coalesce(updated_at, created_at, moment),
         case when state in ('done', 'cancelled') then coalesce(finished_at, updated_at, moment) end
  from staged_rows where import_id = import and id < 0 order by id desc;

  insert into briefs (row_id, title, title_key, body, extra, search)
  select base - id, title, title_key, body, extra, search from staged_rows where import_id = import and id < 0 order by id desc;

  update rows r set
    kind = s.kind, state = s.state, priority = s.priority, repo = s.repo, labels = s.labels,
    parent = placed(s.parent, base), reason = s.reason, evidence = s.evidence, brief_waiver = s.waiver,
    revision = r.revision + 1, updated_at = moment,
    finished_at = case when s.state in ('done', 'cancelled') then coalesce(s.finished_at, moment) end
  from staged_rows s where s.import_id = import and s.id > 0 and r.id = s.id and s.changed <> '{notes}';

  update briefs b set
    title = s.title, title_key = s.title_key, body = coalesce(s.body, b.body), extra = coalesce(s.extra, b.extra)
  from staged_rows s where s.import_id = import and s.id > 0 and b.row_id = s.id and s.changed && '{title,body,extra}';
end $$;

create or replace function write_imported_relations(import uuid, base bigint) returns void language plpgsql as $$
declare
  moment timestamptz := clock();
begin
  insert into notes (row_id, at, author, text)
  select placed(s.id, base), coalesce((note ->> 'at')::timestamptz, moment), note ->> 'author', note ->> 'text'
  from staged_rows s, jsonb_array_elements(s.notes) with ordinality n (note, place)
  where s.import_id = import order by 1, place;

  delete from dependencies d using staged_rows s
  where s.import_id = import and s.id > 0 and 'after' = any (s.changed) and d.row_id = s.id;
  insert into dependencies (row_id, after_id)
  select placed(s.id, base), placed(other, base) from staged_rows s, unnest(s.after) other
  where s.import_id = import and (s.id < 0 or 'after' = any (s.changed));

  delete from links l using staged_rows s
  where s.import_id = import and s.id > 0 and 'links' = any (s.changed) and l.row_id = s.id;
  insert into links (row_id, kind, target, target_id)
  select placed(s.id, base), l.kind, l.target, placed(l.target_id, base)
  from staged_rows s, jsonb_to_recordset(s.links) l (kind text, target text, target_id bigint)
  where s.import_id = import and (s.id < 0 or 'links' = any (s.changed));
end $$;

-- What `log` does, for all the rows at once.
create or replace function log_import(actor text, import uuid, base bigint, source text) returns void
language plpgsql as $$
declare
  moment timestamptz := clock();
  last_before bigint := (select last_event from head);
  logged bigint;
begin
  insert into events (seq, at, kind, row_id, seat, data)
  select last_before + row_number() over (order by placed(s.id, base), e.place), moment, e.kind, placed(s.id, base), actor,
         jsonb_strip_nulls(e.data)
  from staged_rows s
  left join lateral (select state, brief_waiver, title, body from rows join briefs on row_id = id
                     where s.id > 0 and id = s.id limit 1) was on true,
  lateral (values
    (1, 'imported', true, jsonb_build_object(
       'source', source, 'source_id', s.source_id, 'state', s.state, 'fields', nullif(s.changed, '{}'),
       'was', case when s.changed && '{title,body}' then jsonb_build_object('title', was.title, 'body', was.body) end)),
    (2, 'brief_waived', s.waiver is not null and (s.waiver is distinct from was.brief_waiver or s.body is not null),
       jsonb_build_object('reason', s.waiver)),
    (3, 'moved', s.state <> was.state, jsonb_build_object(
       'import', source, 'from', was.state, 'to', s.state, 'reason', s.reason, 'evidence', s.evidence))
  ) e (place, kind, happened, data)
  where s.import_id = import and e.happened;

  get diagnostics logged = row_count;
  update head set last_event = last_before + logged;
  perform pg_notify('workboard', '');
end $$;
