-- Hand the seat's leases from `args.dead`, an instance that the client has proved dead, to the caller: new fences,
-- the same worktrees. Of two processes that resume at once, the second finds the first and is refused.
create or replace function verb_resume(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  lease leases;
  held bigint[];
  resumed jsonb := '[]';
begin
  for lease in select * from leases where seat = actor and ended_at is null order by fence loop
    if lease.instance <> args ->> 'instance' then
      if lease.instance is distinct from args ->> 'dead' then
        perform refuse_other_instance(lease);
      end if;
      held := held_rows(lease.fence);
      perform end_holds(lease, held, 'superseded', actor, null, null);
      lease.instance := args ->> 'instance';
      lease.process := args ->> 'process';
      lease := grant_lease(lease, held, 'resumed');
    end if;
    resumed := resumed || lease_json(lease);
  end loop;
  if resumed = '[]' then
    perform seat_lease(actor, '{}');  -- says what became of the last lease
  end if;
  return jsonb_build_object('leases', resumed);
end $$;
