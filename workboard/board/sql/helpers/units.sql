-- A unit is a lease with a name. Its lead is the one writer of its rows; a person may still correct them.
create or replace function check_unit_writer(actor text, target bigint) returns void language plpgsql stable as $$
declare
  lease leases := lease_on(target);
begin
  if lease.unit <> '' and lease.seat <> actor and not is_person(actor) then
    perform refuse('held', format('row %s is unit %s, and only its lead %s writes it', target, lease.unit, lease.seat),
                   format('Ask it: work-task inbox --to %s --send TEXT', lease.seat), jsonb_build_object('holder', lease.seat));
  end if;
end $$;

create or replace function open_units(wanted bigint[]) returns void language sql as $$
  insert into units (row_id) select unnest(wanted) on conflict do nothing
$$;

create or replace function set_phase(target bigint, lead text, new_phase text) returns void language plpgsql as $$
begin
  perform open_units(array[target]);
  update units set phase = new_phase, phase_seat = lead, phase_at = clock(), heartbeat_at = clock() where row_id = target;
  -- The unit has moved on, so an earlier answer no longer stands for its next death.
  update units u set question = null from rows q where u.row_id = target and q.id = u.question and q.state = 'done';
end $$;

-- For a command in a hint. It gets pasted into a shell, so only a plain name is spelled out.
create or replace function unit_option(unit text) returns text language sql immutable as $$
  select case when unit ~ '^\w[\w./-]*$' then ' --unit ' || unit when unit <> '' then ' --unit NAME' else '' end
$$;
