-- What counts as an attempt at a row, and which attempts have failed. Dispatch, the runners and the views all ask here.

-- Whether a hold with this outcome was an attempt. An abandoned take was none: it gave the seat nothing to work on.
create or replace function is_attempt(outcome text) returns boolean language sql immutable
return outcome is distinct from 'abandoned';

-- Whether a hold ran out, or was handed back, with its row no further on. What is not the row's fault doesn't count.
create or replace function attempt_failed(h holds, l leases) returns boolean language sql stable as $$
  select case when not is_attempt(h.outcome) then false
              when l.worktree is not null and not l.worktree_ready then false  -- the checkout never finished
              when h.reason = 'its runner stopped before the work was finished' then false  -- stored by every release
              when h.ended_at is null then l.expires_at <= clock()
              else h.outcome = 'expired' or h.outcome = 'released' and h.left_in = 'ready' end
$$;

-- Count the failed holds, and the sends that nobody took up, since the row was last moved.
-- The hold under `except_fence` is left out.
create or replace function failed_attempts(wanted bigint, except_fence bigint) returns bigint language plpgsql stable as $$
declare
  since timestamptz := coalesce((select max(at) from events where row_id = wanted and kind = 'moved'), '-infinity');
begin
  return (select count(*) from holds h join leases l using (fence)
          where h.row_id = wanted and l.granted_at > since and fence is distinct from except_fence and attempt_failed(h, l))
       + (select count(distinct batch) from dispatches d
          where row_id = wanted and at > since and outcome in ('started', 'unknown')
            and taken_at is null and not on_its_way(d));
end $$;
