-- What counts as an attempt at a row, and which attempts have failed. Dispatch, the runners and the views all ask here.

-- Whether a hold with this outcome was an attempt. An abandoned take was none: it gave the seat nothing to work on.
-- Those have a reason. One that was live when it was exported has none, and its seat may have done much.
create or replace function is_attempt(outcome text, reason text) returns boolean language sql immutable
return outcome is distinct from 'abandoned' or reason is null;

-- Whether a question has held the row back at any time since the lease began.
create or replace function asked_during(h holds, l leases) returns boolean language sql stable as $$
  select exists (select from dependencies d join rows q on q.id = d.after_id
                 where d.row_id = h.row_id and q.kind = 'question' and coalesce(q.finished_at, 'infinity') > l.granted_at)
$$;

-- Why a hold that is ending unfinished is not the row's fault, as far as the board can see; null if it may be.
-- A runner can give two more excuses: 'stopped' and 'reboot'.
create or replace function excuse_for(h holds, l leases) returns text language plpgsql stable as $$
declare
  renewed_at timestamptz := l.expires_at - l.term;
  ran_out boolean := coalesce(h.outcome, 'expired') = 'expired';
begin
  return case when asked_during(h, l) then 'question'
              when ran_out and exists (select from rests where seat = l.seat and until > renewed_at and since < l.expires_at) then 'limit'
              when ran_out and pg_postmaster_start_time() > renewed_at then 'outage' end;
end $$;

create or replace function store_excuse() returns trigger language plpgsql
set search_path = workboard_private, pg_temp as $$
begin
  new.excuse := (select excuse_for(new, l) from leases l where fence = new.fence);
  return new;
end $$;

create or replace trigger store_excuse before update of outcome on holds
for each row when (new.excuse is null and (new.outcome = 'expired' or new.left_in = 'ready')) execute function store_excuse();

-- Whether the lease never got as far as a worktree to work in.
create or replace function never_started(h holds, l leases) returns boolean language sql stable as $$
  select not is_attempt(h.outcome, h.reason) or l.worktree is not null and not l.worktree_ready
$$;

-- Whether a hold ran out, or was handed back, with its row no further on and no excuse.
create or replace function attempt_failed(h holds, l leases) returns boolean language sql stable as $$
  select case when never_started(h, l) or h.excuse is not null then false
              when h.reason = 'its runner stopped before the work was finished' then false  -- a client of schema level 2
              when h.ended_at is null then l.expires_at <= clock() and excuse_for(h, l) is null
              else h.outcome = 'expired' or h.outcome = 'released' and h.left_in = 'ready' end
$$;

-- When the row was last moved, which starts its counts afresh.
create or replace function last_moved(wanted bigint) returns timestamptz language plpgsql stable as $$
begin
  return coalesce((select max(at) from events where row_id = wanted and kind = 'moved'), '-infinity');
end $$;

-- Count the failed holds, and the sends that nobody took up, since the row was last moved.
-- The hold under `except_fence` is left out.
create or replace function failed_attempts(wanted bigint, except_fence bigint) returns bigint language plpgsql stable as $$
declare
  since timestamptz := last_moved(wanted);
begin
  return (select count(*) from holds h join leases l using (fence)
          where h.row_id = wanted and l.granted_at > since and fence is distinct from except_fence and attempt_failed(h, l))
       + (select count(distinct batch) from dispatches d
          where row_id = wanted and at > since and outcome in ('started', 'unknown')
            and taken_at is null and excuse is null and not on_its_way(d));
end $$;

-- The row's last takes, if they all failed before there was a worktree, as when a remote is down or `setup` fails.
-- That spends no attempt, so it has a back-off of its own. The cause may be one machine's, so each host is counted
-- apart, and '' is the dispatcher's own.
create or replace function failed_starts(wanted bigint) returns table (host text, failures bigint, reason text, retry_at timestamptz)
language plpgsql stable as $$
#variable_conflict use_column
begin
  return query
  with earlier as (select fence, coalesce(s.host, '') as host, h.ended_at, h.reason, never_started(h, l) and h.ended_at is not null as failed
                   from holds h join leases l using (fence) join seats s on s.name = l.seat
                   where h.row_id = wanted and l.granted_at > (select last_moved(wanted)))
  select host, count(*), (array_agg(reason order by fence desc))[1],
         max(ended_at) + least(autopilot_setting('interval') * 2 ^ least(count(*), 20), interval '1 hour')
  from earlier where failed and fence > coalesce((select max(fence) from earlier where not failed), 0)
  group by host;
end $$;
