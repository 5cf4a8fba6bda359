-- The term runs from now, so extensions don't pile up. With no term given, the lease's own is used again.
create or replace function verb_extend(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  new_term interval := term_of(args);
  lease leases := own_lease(actor, args);
begin
  update leases set term = coalesce(new_term, term), expires_at = clock() + coalesce(new_term, term), extensions = extensions + 1
  where fence = lease.fence returning * into lease;
  perform log('extended', row_id, actor, jsonb_build_object('fence', lease.fence, 'expires_at', lease.expires_at))
  from unnest(held_rows(lease.fence)) row_id;
  return jsonb_build_object('lease', lease_json(lease));
end $$;
