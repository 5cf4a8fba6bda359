-- The last step of a take: the worktree is whole, and the lease is still the caller's.
create or replace function verb_worktree_ready(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  lease leases := own_lease(actor, args);
begin
  update leases set worktree_ready = true, base_commit = coalesce(base_commit, args ->> 'base_commit')
  where fence = lease.fence returning * into lease;
  perform log('worktree_ready', row_id, actor, jsonb_build_object('fence', lease.fence, 'worktree', lease.worktree, 'branch', lease.branch))
  from unnest(held_rows(lease.fence)) row_id;
  return jsonb_build_object('lease', lease_json(lease));
end $$;

-- The take could not make its worktree: free the rows, and leave their state as it was.
create or replace function verb_abandon(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  lease leases := own_lease(actor, args);
begin
  perform end_holds(lease, held_rows(lease.fence), 'abandoned', actor, null, args ->> 'reason');
  return '{}';
end $$;

-- The worktree of these leases is gone, so cleanup need not look at it again.
create or replace function verb_cleaned(actor text, args jsonb) returns jsonb language plpgsql as $$
begin
  insert into cleanups (fence, at) select fence, clock() from unnest(ids(args -> 'fences')) fence on conflict do nothing;
  perform log('cleaned', row_id, actor, jsonb_build_object('worktree', args -> 'worktree'))
  from unnest(ids(args -> 'rows')) row_id;
  return '{}';
end $$;
