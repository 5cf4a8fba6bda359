-- The lease that a release would act on, with the refusals that it would get, before any slow check of evidence.
create or replace function read_own_lease(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('lease', lease_json(own_lease(actor, args)))
$$;

create or replace function read_seat_lease(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('lease', lease_json(seat_lease(actor, args)))
$$;

-- The live leases, of one seat or of all.
create or replace function read_leases(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('leases', coalesce(jsonb_agg(lease_json(l) order by fence), '[]'))
  from leases l where ended_at is null and expires_at > clock() and seat = coalesce(args ->> 'seat', seat)
$$;

-- Whether a frozen job has lost the lease that it worked under. Unless the job names a fence, that is the last lease
-- its seat held between the launch and the freeze, for the job's unit if it has one. One that the seat had released
-- before the freeze was not lost.
create or replace function read_job_lease(actor text, args jsonb) returns jsonb language plpgsql stable as $$
declare
  frozen_at timestamptz := to_timestamp((args ->> 'frozen_at')::double precision);
  launched_at timestamptz := to_timestamp((args ->> 'launched_at')::double precision);
  lease leases;
begin
  select * into lease from leases
  where seat = args ->> 'seat' and unit = coalesce(args ->> 'unit', unit)
    and coalesce(fence = (args ->> 'fence')::bigint,
                 granted_at <= frozen_at and coalesce(ended_at, expires_at) > launched_at)
  order by fence desc limit 1;
  if not found or (lease.outcome = 'released' and lease.ended_at < frozen_at) then
    return '{"lost": false}';
  end if;
  return jsonb_build_object('lost', lease.ended_at is not null or lease.expires_at <= clock()
    or exists (select from holds where fence = lease.fence and outcome = 'forced' and ended_at > launched_at));
end $$;

-- A row that the caller would strand by going idle now, with its fence; null if all that it holds wait for something.
-- A lead's units work on after its turn has ended, and a seat that is never dispatched to is never nudged.
create or replace function read_unfinished_hold(actor text, args jsonb) returns jsonb language plpgsql stable as $$
begin
  return jsonb_build_object('hold', (
    select jsonb_build_object('row', r.id, 'fence', l.fence)
    from leases l join seats s on s.name = l.seat join rows r on r.id = any (held_rows(l.fence))
    where l.seat = actor and l.ended_at is null and l.expires_at > clock() and l.instance = args ->> 'instance'
      and l.unit = '' and s.dispatch and r.state <> 'blocked' and idle_wait(r, s, 'autopilot') ->> 'reason' = 'idle'
    order by r.id limit 1));
end $$;
