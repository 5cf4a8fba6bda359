-- Add the staged lines of an export, whole. The client left out the rows that the board has, and chose ids for the rest,
-- when the board had `args.residents` rows. Every other series of ids continues the board's own, so on an empty board
-- none changes.
create or replace function verb_restore(actor text, args jsonb) returns jsonb language plpgsql
set work_mem = '64MB'
set gin_pending_list_limit = '256MB'
as $$
declare
  import uuid := args ->> 'import';
  series record;
begin
  if (select count(*) from rows) <> (args ->> 'residents')::bigint
     or (select count(*) from staged_lines where import_id = import) <> (args ->> 'lines')::bigint then
    perform refuse('conflict', 'the board kept changing under the import, so nothing was imported', 'Run it again.');
  end if;

  perform restore_names(import);
  perform restore_rows(import);
  perform restore_leases(import);
  perform restore_history(import);
  perform adopt_changes();
  perform log('restored', null, actor, jsonb_build_object(
    'source', args -> 'source', 'rows', (select count(*) from staged(import, 'row'))));

  for series in select * from (values ('rows', 'id'), ('notes', 'id'), ('leases', 'fence'), ('verdicts', 'id'),
                                      ('deploys', 'id'), ('dispatches', 'id'), ('memories', 'id')) s (name, id) loop
    execute format('select setval($1, max(%I)) from %I having max(%1$I) > coalesce(pg_sequence_last_value($1), 0)',
                   series.id, series.name)
    using pg_get_serial_sequence(series.name, series.id)::regclass;
  end loop;
  return '{}';
exception when integrity_constraint_violation or data_exception or program_limit_exceeded then
  perform reject('bad_import', format('%s breaks a rule of the board: %s', args ->> 'source', sqlerrm),
                 'Nothing was imported. Was the export edited?');
end $$;

create or replace function staged(import uuid, wanted text) returns setof staged_lines language sql stable as $$
  select * from staged_lines where import_id = import and kind = wanted
$$;

-- A name that the roster lacks stands as one that has left it, and `roster sync` can bring it back.
create or replace function restore_names(import uuid) returns void language sql as $$
  insert into repos (name, active)
  select distinct line ->> 'repo', false from staged_lines
  where import_id = import and kind in ('row', 'deploy') and line ->> 'repo' is not null
  on conflict do nothing;

  insert into seats (name, vendor, model, can, active)
  select line ->> 'name', line ->> 'vendor', line ->> 'model', '{}', false from staged(import, 'seat')
  on conflict do nothing;
$$;

create or replace function restore_rows(import uuid) returns void language plpgsql as $$
declare
  last_note bigint := (select coalesce(max(id), 0) from notes);
begin
  insert into rows select r.* from staged(import, 'row') s, jsonb_populate_record(null::rows, s.line) r;

  insert into briefs (row_id, title, title_key, body, extra, search)
  select b.id, b.title, b.title_key, b.body, b.extra, s.search
  from staged(import, 'row') s, jsonb_to_record(s.line) b (id bigint, title text, title_key text, body text, extra jsonb);

  insert into dependencies select d.* from staged(import, 'dependency') s, jsonb_populate_record(null::dependencies, s.line) d;
  insert into links select l.* from staged(import, 'link') s, jsonb_populate_record(null::links, s.line) l;
  insert into origins select o.* from staged(import, 'origin') s, jsonb_populate_record(null::origins, s.line) o;
  insert into notes select n.* from staged(import, 'note') s, jsonb_populate_record(null::notes, shifted(s.line, 'id', last_note)) n;
end $$;

create or replace function restore_leases(import uuid) returns void language plpgsql as $$
declare
  last_fence bigint := (select coalesce(max(fence), 0) from leases);
begin
  insert into leases select l.* from staged(import, 'lease') s, jsonb_populate_record(null::leases, shifted(s.line, 'fence', last_fence)) l;
  insert into holds select h.* from staged(import, 'hold') s, jsonb_populate_record(null::holds, shifted(s.line, 'fence', last_fence)) h;
  insert into cleanups (fence, at)
  select (line ->> 'fence')::bigint + last_fence, (line ->> 'cleaned_at')::timestamptz
  from staged(import, 'lease') where line ->> 'cleaned_at' is not null;
end $$;

-- Deploys and memories belong to no one row, so it is here that those which the board has are left out.
create or replace function restore_history(import uuid) returns void language plpgsql as $$
declare
  last_before bigint := (select last_event from head);
  logged bigint;
begin
  insert into review_requests
  select q.* from staged(import, 'review_request') s, jsonb_populate_record(null::review_requests, s.line) q;
  insert into units select u.* from staged(import, 'unit') s, jsonb_populate_record(null::units, s.line) u;

  insert into verdicts select v.* from staged(import, 'verdict') s,
    jsonb_populate_record(null::verdicts, shifted(s.line, 'id', (select max(id) from verdicts))) v;
  insert into dispatches select d.* from staged(import, 'dispatch') s,
    jsonb_populate_record(null::dispatches, shifted(s.line, 'id', (select max(id) from dispatches))) d;
  insert into deploys select d.* from staged(import, 'deploy') s,
    jsonb_populate_record(null::deploys, shifted(s.line, 'id', (select max(id) from deploys))) d
  where not exists (select from deploys where repo = d.repo and started_at = d.started_at);
  insert into memories select m.* from staged(import, 'memory') s,
    jsonb_populate_record(null::memories, shifted(s.line, 'id', (select max(id) from memories))) m
  where not exists (select from memories where seat = m.seat and text = m.text)
    and not exists (select from events where kind = 'forgotten' and data ->> 'text' = m.text);

  insert into events (seq, at, kind, row_id, seat, data)
  select last_before + row_number() over (order by s.place), e.at, e.kind, e.row_id, e.seat, e.data
  from staged(import, 'event') s, jsonb_populate_record(null::events, s.line) e;
  get diagnostics logged = row_count;
  update head set last_event = last_before + logged;
end $$;

create or replace function shifted(line jsonb, key text, base bigint) returns jsonb language sql stable as $$
  select line || jsonb_build_object(key, (line ->> key)::bigint + coalesce(base, 0))
$$;
