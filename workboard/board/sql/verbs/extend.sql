-- The term runs from now, so extensions don't pile up. With no term given, the lease's own is used again.
create or replace function verb_extend(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  new_term interval := term_of(args);
  lease leases := own_lease(actor, args);
begin
  return jsonb_build_object('lease', lease_json(renew(actor, lease, coalesce(new_term, lease.term))));
end $$;

-- Renew a lease for a holder that can't, since its agent is waiting for a person. That is due at half its term, or
-- after `args.seconds` if sooner: a renewal is also the sign of life that the agent will go on from.
create or replace function verb_keep_lease(actor text, args jsonb) returns jsonb language plpgsql as $$
begin
  perform renew(actor, l, term) from leases l
  where fence = (args ->> 'fence')::bigint and ended_at is null
    and expires_at - term + least(term / 2, make_interval(secs => (args ->> 'seconds')::float8)) <= clock();
  return jsonb_build_object('renewed', found);
end $$;

create or replace function renew(actor text, lease leases, new_term interval) returns leases language plpgsql as $$
begin
  update leases set term = new_term, expires_at = clock() + new_term, extensions = extensions + 1
  where fence = lease.fence returning * into lease;
  perform log('extended', row_id, actor, jsonb_build_object('fence', lease.fence, 'expires_at', lease.expires_at))
  from unnest(held_rows(lease.fence)) row_id;
  return lease;
end $$;
