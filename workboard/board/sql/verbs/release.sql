-- End the caller's hold on `args.rows`, or on all of its lease, and leave them in the state `args.to`.
-- `args.proofs` has, by row id, what `change_state` needs.
create or replace function verb_release(actor text, args jsonb) returns jsonb language plpgsql as $$
begin
  return release_rows(actor, own_lease(actor, args), 'released', args);
end $$;

-- The same for anyone's lease. The fence is that of the lease which the caller saw and means to break.
create or replace function verb_force_release(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  lease leases;
begin
  if coalesce(args ->> 'reason', '') !~ '\S' then
    perform reject('needs_reason', 'a forced release needs a reason', 'Add --reason TEXT.');
  end if;
  select * into lease from leases where fence = (args ->> 'fence')::bigint and ended_at is null;
  if not found or not ids(args -> 'rows') <@ held_rows(lease.fence) then
    perform refuse('conflict', format('the lease with fence %s does not hold %s', args ->> 'fence', name_rows(ids(args -> 'rows'))),
                   'See who holds what: work-task ls');
  end if;
  return release_rows(actor, lease, 'forced', args);
end $$;

create or replace function release_rows(actor text, lease leases, how text, args jsonb) returns jsonb language plpgsql as $$
declare
  named bigint[] := nullif(ids(args -> 'rows'), '{}');
  freed bigint[] := coalesce(named, held_rows(lease.fence));
  target rows;
begin
  perform end_holds(lease, freed, how, actor, args ->> 'to', args ->> 'reason');
  for target in select * from rows where id = any (freed) order by id loop
    if args ->> 'to' <> target.state or args ->> 'to' = 'in_review' then
      perform check_may_clear(actor, target) where target.kind = 'question' and args ->> 'to' in ('done', 'cancelled');
      perform change_state(actor, target, args ->> 'to', coalesce(args -> 'proofs' -> target.id::text, '{}'));
      perform settle_question(actor, target) where target.kind = 'question';
    end if;
  end loop;
  perform stop_withdrawn(freed);
  return jsonb_build_object('rows', rows_json(freed), 'still_held', case when named is null then '{}' else held_rows(lease.fence) end);
end $$;
