-- A probe is the row that `doctor --live` sends to one seat. It lives in `inbox`, where no autopilot or `take --next`
-- looks, and only that seat may take it from there. It can only end as cancelled, so it is never reviewed or merged.

-- The seat that a probe is for; null for any other row. It is kept in `source_id`, which no edit can change.
create or replace function probed_seat(wanted rows) returns text language sql immutable as $$
  select case when starts_with(wanted.source_id, 'workboard-doctor:') then substr(wanted.source_id, 18) end
$$;

create or replace function verb_add_probe(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  added bigint := verb_add(actor, args || '{"ready": false, "allow_duplicate": true}') -> 'row' ->> 'id';
begin
  update rows set source_id = 'workboard-doctor:' || (args ->> 'seat') where id = added;
  return jsonb_build_object('row', row_json(added));
end $$;

-- A launcher takes the row for its agent, so only a second take shows that the agent's own commands reach the board.
create or replace function note_probe_taken(actor text, taken bigint[]) returns void language sql as $$
  insert into notes (row_id, at, author, text)
  select id, clock(), actor, 'Its agent has taken it.' from rows r where id = any (taken) and probed_seat(r) is not null
$$;

-- Cancel a seat's open probes, held or not, and any question that one has asked. Answers with all that it has had.
create or replace function verb_close_probes(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  probes bigint[] := array(select id from rows where source_id = 'workboard-doctor:' || (args ->> 'seat') order by id);
  proof jsonb := jsonb_build_object('reason', args -> 'reason');
  target rows;
begin
  for target in select * from rows where id = any (probes) and state = 'inbox' loop
    perform end_holds(l, array[target.id], 'released', actor, 'cancelled', args ->> 'reason')
    from lease_on(target.id) l where l.fence is not null;
    perform change_state(actor, target, 'cancelled', proof);
  end loop;
  perform change_state(actor, r, 'cancelled', proof) from rows r join dependencies d on d.after_id = r.id
  where d.row_id = any (probes) and r.kind = 'question' and r.state in ('inbox', 'ready');
  return jsonb_build_object('rows', probes);
end $$;

create or replace function keep_probe_apart() returns trigger language plpgsql as $$
begin
  perform workboard_private.refuse('probe', format('row %s only tests a seat, and can''t be %s', new.id, new.state),
                                   format('To be rid of it: work-task move %s cancelled --reason TEXT', new.id));
  return null;
end $$;

create or replace trigger probes_stay_apart before update on rows for each row
when (probed_seat(new) is not null and new.state not in ('inbox', 'cancelled')) execute function keep_probe_apart();
