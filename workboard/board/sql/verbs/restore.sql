-- Add the staged lines of an export, whole. The client left out the rows that the board has, and chose ids for the rest,
-- when the board had `args.residents` rows. Every other series of ids continues the board's own, so on an empty board
-- none changes.
create or replace function verb_restore(actor text, args jsonb) returns jsonb language plpgsql
set work_mem = '64MB'
as $$
declare
  -- A client that doesn't come through `apply_staged` has it all done under the lock.
  prepared jsonb := coalesce(args -> 'prepared', prepare_restore(actor, args));
begin
  perform add_tallies(prepared -> 'tallies');
  perform mark_awaiting_since((prepared ->> 'began')::bigint);
  perform finish_events((args ->> 'import')::uuid, prepared -> 'events');
  perform adopt_changes();
  perform log('restored', null, actor, jsonb_build_object('source', args -> 'source', 'rows', prepared -> 'rows'));
  return '{}';
exception when integrity_constraint_violation or data_exception then
  perform reject_export(args, sqlerrm);
end $$;

-- Insert all but the last few events. It needs no lock, and changes nothing that the board has.
create or replace function prepare_restore(actor text, args jsonb) returns jsonb language plpgsql
set work_mem = '64MB'
as $$
declare
  import uuid := args ->> 'import';
  began bigint := (select last_event from head);
  prepared jsonb;
begin
  -- Reserved before the count: a row that is added later can't take one of these ids.
  perform reserve_ids('rows', 'id', (select max((line ->> 'id')::bigint) from staged(import, 'row')), 'select 0');
  if (select count(*) from rows) <> (args ->> 'residents')::bigint
     or (select count(*) from staged_lines where import_id = import) <> (args ->> 'lines')::bigint then
    perform refuse_changed();
  end if;

  perform restore_names(import);
  perform restore_rows(import);
  perform restore_leases(import);
  perform restore_history(import);
  select jsonb_build_object('began', began, 'tallies', jsonb_agg(t), 'rows', coalesce(sum(t.count), 0)) into prepared
  from (select line ->> 'state' as state, coalesce(line ->> 'repo', '') as repo, line ->> 'kind' as kind, count(*)
        from staged(import, 'row') group by 1, 2, 3) t;
  -- An empty board has no work to hold up, so there the events keep their order across rows too.
  return prepared || jsonb_build_object('events', case when (args ->> 'residents')::bigint > 0 then start_events(import) end);
exception when integrity_constraint_violation or data_exception or program_limit_exceeded then
  perform reject_export(args, sqlerrm);
end $$;

create or replace function reject_export(args jsonb, why text) returns void language sql as $$
  select reject('bad_import', format('%s breaks a rule of the board: %s', args ->> 'source', why),
                'Nothing was imported. Was the export edited?')
$$;

-- Reserve ids for the staged lines of one kind, past those that their table has, and return what to add to each.
create or replace function id_shift(import uuid, wanted text, name text, id text default 'id') returns bigint
language sql as $$
  select reserve_ids(name, id, max((line ->> id)::bigint), format('select coalesce(max(%I), 0) from %I', id, name))
  from staged(import, wanted) having count(*) > 0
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
  last_note bigint := id_shift(import, 'note', 'notes');
begin
  perform set_config('workboard.tally_later', 'on', true);
  insert into rows select r.* from staged(import, 'row') s, jsonb_populate_record(null::rows, s.line || '{"awaiting": false}') r;
  perform set_config('workboard.tally_later', '', true);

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
  last_fence bigint := id_shift(import, 'lease', 'leases', 'fence');
begin
  insert into leases select l.* from staged(import, 'lease') s, jsonb_populate_record(null::leases, shifted(s.line, 'fence', last_fence)) l;
  insert into holds select h.* from staged(import, 'hold') s, jsonb_populate_record(null::holds, shifted(s.line, 'fence', last_fence)) h;
  insert into lease_usage
  select u.* from staged(import, 'usage') s, jsonb_populate_record(null::lease_usage, shifted(s.line, 'fence', last_fence)) u;
  insert into cleanups (fence, at)
  select (line ->> 'fence')::bigint + last_fence, (line ->> 'cleaned_at')::timestamptz
  from staged(import, 'lease') where line ->> 'cleaned_at' is not null;
end $$;

-- Deploys and memories belong to no one row, so it is here that those which the board has are left out.
create or replace function restore_history(import uuid) returns void language plpgsql as $$
declare
  last_verdict bigint := id_shift(import, 'verdict', 'verdicts');
  last_dispatch bigint := id_shift(import, 'dispatch', 'dispatches');
  last_deploy bigint := id_shift(import, 'deploy', 'deploys');
  last_memory bigint := id_shift(import, 'memory', 'memories');
begin
  insert into review_requests
  select q.* from staged(import, 'review_request') s, jsonb_populate_record(null::review_requests, s.line) q;
  insert into units select u.* from staged(import, 'unit') s, jsonb_populate_record(null::units, s.line) u;

  insert into verdicts select v.* from staged(import, 'verdict') s,
    jsonb_populate_record(null::verdicts, shifted(s.line, 'id', last_verdict)) v;
  insert into dispatches select d.* from staged(import, 'dispatch') s,
    jsonb_populate_record(null::dispatches, shifted(s.line, 'id', last_dispatch)) d;
  insert into deploys select d.* from staged(import, 'deploy') s,
    jsonb_populate_record(null::deploys, shifted(s.line, 'id', last_deploy)) d
  where not exists (select from deploys where repo = d.repo and started_at = d.started_at);
  insert into memories select m.* from staged(import, 'memory') s,
    jsonb_populate_record(null::memories, shifted(s.line, 'id', last_memory)) m
  where not exists (select from memories where seat = m.seat and text = m.text)
    and not exists (select from events where kind = 'forgotten' and data ->> 'text' = m.text);
end $$;

create or replace function shifted(line jsonb, key text, base bigint) returns jsonb language sql stable as $$
  select line || jsonb_build_object(key, (line ->> key)::bigint + coalesce(base, 0))
$$;
