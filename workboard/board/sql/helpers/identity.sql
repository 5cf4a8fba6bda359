-- Whose lease is it? Identity is seat, instance and fence, and all three must agree.

create or replace function refuse_other_instance(lease leases) returns void language sql stable as $$
  select refuse('other_instance',
                format('another process in seat %s holds %s', lease.seat, name_rows(held_rows(lease.fence))),
                'If that process has died, carry on its work: work-task resume', jsonb_build_object('holder', lease.seat))
$$;

-- Tell a former holder what became of its lease, or of the row `about` in it.
create or replace function lose_lease(lease leases, about bigint default null) returns void language plpgsql stable as $$
declare
  hold holds;
  successor leases;
begin
  select * into hold from holds where fence = lease.fence and row_id = coalesce(about, row_id) order by row_id limit 1;
  successor := lease_on(hold.row_id);
  perform lose('lease_lost',
    format('your lease on row %s (fence %s) %s', hold.row_id, lease.fence, case hold.outcome
      when 'released' then 'was already released'
      when 'forced' then format('was released by %s: %s', coalesce(hold.ended_by, 'the operator'), hold.reason)
      when 'handed_over' then format('was handed over: %s', hold.reason)
      when 'superseded' then 'was resumed by another process'
      when 'abandoned' then 'ended when its take failed'
      else 'expired' end)
    || coalesce('; ' || successor.seat || ' holds it now', ''),
    concat_ws(' ', 'Your files are untouched in ' || lease.worktree || '.',
              case when successor.fence is null and coalesce(hold.outcome, 'expired') = 'expired'
                   then 'To go on: work-task take ' || hold.row_id || unit_option(lease.unit) end));
end $$;

-- Sorting is ruled out: this is the last entry of an index, however long the seat's history.
create or replace function latest_lease(actor text, only_unit text) returns leases language sql stable
set enable_sort = off
as $$ select * from leases where seat = actor and unit = coalesce(only_unit, unit) order by fence desc limit 1 $$;

-- The seat's live lease that `args` points at: by fence, else by its first row, else by unit, else the only one.
create or replace function seat_lease(actor text, args jsonb) returns leases language plpgsql stable as $$
declare
  first_row bigint := (ids(args -> 'rows'))[1];
  only_unit text := args ->> 'unit';
  moment timestamptz := clock();
  lease leases;
  open_lease leases;
  live integer := 0;
begin
  if args ->> 'fence' is not null then
    select * into lease from leases where fence = (args ->> 'fence')::bigint and seat = actor;
    if not found then
      perform lose('lease_lost', format('fence %s is not a lease of %s', args ->> 'fence', actor));
    end if;
  elsif first_row is not null then
    perform known_row(first_row);
    select l.* into lease from holds h join leases l using (fence)
    where h.row_id = first_row and l.seat = actor order by fence desc limit 1;
    if not found then
      perform check_not_held(first_row, 'Only its holder can do that, short of release --force --reason TEXT.');
      perform refuse('no_lease', format('nobody holds row %s', first_row),
                     format('To change its state: work-task move %s STATE', first_row));
    end if;
  else
    for open_lease in select * from leases where seat = actor and ended_at is null loop
      continue when open_lease.expires_at <= moment or open_lease.unit <> only_unit;
      lease := open_lease;
      live := live + 1;
    end loop;
    if live > 1 then
      perform reject('which_unit', format('%s holds %s units', actor, live), 'Name one: --unit NAME');
    elsif live = 0 then
      lease := latest_lease(actor, only_unit);
    end if;
    if lease.fence is null then
      perform refuse('no_lease', format('%s holds no lease', actor), 'Take a row: work-task take --next');
    end if;
  end if;

  if lease.ended_at is not null or lease.expires_at <= moment then
    perform lose_lease(lease, (select row_id from holds where fence = lease.fence and row_id = first_row));
  end if;
  return lease;
end $$;

-- The same, and it must be this very instance's and still cover all of `args.rows`.
create or replace function own_lease(actor text, args jsonb) returns leases language plpgsql stable as $$
declare
  lease leases := seat_lease(actor, args);
  former leases;
  wanted bigint;
begin
  if lease.instance is distinct from args ->> 'instance' then
    select l.* into former from holds h join leases l using (fence)
    where h.row_id = any (held_rows(lease.fence)) and l.seat = actor and l.instance = args ->> 'instance'
    order by fence desc limit 1;
    if found then
      perform lose_lease(former);
    end if;
    perform refuse_other_instance(lease);
  end if;

  foreach wanted in array ids(args -> 'rows') loop
    continue when exists (select from holds where row_id = wanted and fence = lease.fence and ended_at is null);
    if exists (select from holds where row_id = wanted and fence = lease.fence) then
      perform lose_lease(lease, wanted);
    end if;
    perform known_row(wanted);
    perform refuse('no_lease', format('row %s is not in your lease, which covers %s', wanted, name_rows(held_rows(lease.fence))));
  end loop;
  return lease;
end $$;
