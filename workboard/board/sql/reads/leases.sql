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
