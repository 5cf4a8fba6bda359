-- The worktree of these leases is gone, so cleanup need not look at it again.
create or replace function verb_cleaned(actor text, args jsonb) returns jsonb language plpgsql as $$
begin
  insert into cleanups (fence, at) select fence, clock() from unnest(ids(args -> 'fences')) fence on conflict do nothing;
  perform log('cleaned', row_id, actor, jsonb_build_object('worktree', args -> 'worktree'))
  from unnest(ids(args -> 'rows')) row_id;
  return '{}';
end $$;
