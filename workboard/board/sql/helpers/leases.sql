-- A lease is open until a writer ends it, and live while it is open and unexpired. Inside a verb the two are the same,
-- because `call` has just closed the expired ones. Readers must test for themselves.

create or replace function held_rows(lease_fence bigint) returns bigint[] language plpgsql stable as $$
begin
  return array(select row_id from holds where fence = lease_fence and ended_at is null order by row_id);
end $$;

-- The live lease on a row; all nulls if there is none.
create or replace function lease_on(wanted bigint) returns leases language plpgsql stable as $$
declare
  held_under bigint := (select fence from holds where row_id = wanted and ended_at is null);
  lease leases;
begin
  if held_under is not null then
    select * into lease from leases where fence = held_under and expires_at > clock();
  end if;
  return lease;
end $$;

-- The seat that last got to work on the row, and so has its files; null if none has.
create or replace function earlier_holder(wanted bigint) returns text language plpgsql stable as $$
begin
  return (select l.seat from holds h join leases l using (fence)
          where h.row_id = wanted and (l.worktree_ready or l.worktree is null) and is_attempt(h.outcome, h.reason) order by fence desc limit 1);
end $$;

create or replace function check_not_held(wanted bigint, hint text) returns void language plpgsql stable as $$
declare
  lease leases := lease_on(wanted);
begin
  if lease.fence is not null then
    perform refuse('held', format('row %s is held by %s for %s more', wanted, lease.seat, time_until(lease.expires_at)),
                   hint, jsonb_build_object('holder', lease.seat));
  end if;
end $$;

create or replace function lease_json(lease leases, held bigint[] default null) returns jsonb language plpgsql stable as $$
begin
  return jsonb_build_object(
    'fence', lease.fence, 'seat', lease.seat, 'unit', lease.unit, 'instance', lease.instance, 'process', lease.process,
    'rows', coalesce(held, held_rows(lease.fence)), 'repo', lease.repo, 'machine', lease.machine,
    'worktree', lease.worktree, 'branch', lease.branch, 'base_commit', lease.base_commit, 'worktree_ready', lease.worktree_ready,
    'expires_at', lease.expires_at, 'term', date_part('epoch', lease.term),
    'seconds_left', date_part('epoch', lease.expires_at - clock()));
end $$;

create or replace function term_of(args jsonb) returns interval language plpgsql stable as $$
declare
  seconds double precision := args ->> 'term';
begin
  if seconds not between 1 and 86400 then
    perform reject('bad_term', 'a term runs from 1s to 24h');
  end if;
  return make_interval(secs => seconds);
end $$;

-- Start `lease`, whose identity, term and worktree the caller has filled in, under a new fence.
create or replace function grant_lease(lease leases, taken bigint[], event text) returns leases language plpgsql as $$
declare
  moment timestamptz := clock();
  taken_id bigint;
begin
  insert into leases (seat, family, unit, instance, process, repo, term, granted_at, expires_at,
                      machine, worktree, branch, base_commit, worktree_ready)
  values (lease.seat, (select family from seats where name = lease.seat),
          lease.unit, lease.instance, lease.process, lease.repo, lease.term, moment, moment + lease.term,
          lease.machine, lease.worktree, lease.branch, lease.base_commit, coalesce(lease.worktree_ready, false))
  returning fence, expires_at into lease.fence, lease.expires_at;
  foreach taken_id in array taken loop
    insert into holds (row_id, fence) values (taken_id, lease.fence);
    perform note_receipt(lease.seat, taken_id) where exists (select from dispatches where row_id = taken_id);
    perform log(event, taken_id, lease.seat, jsonb_build_object(
      'fence', lease.fence, 'instance', lease.instance, 'expires_at', lease.expires_at, 'unit', nullif(lease.unit, '')));
  end loop;
  return lease;
end $$;

-- Free some rows of a lease, and end the lease with its last row. `how` names both the outcome and the event.
create or replace function end_holds(lease leases, freed bigint[], how text, actor text, new_state text, why text)
returns void language plpgsql as $$
declare
  moment timestamptz := least(clock(), lease.expires_at);
  freed_id bigint;
begin
  foreach freed_id in array freed loop
    update holds set ended_at = moment, outcome = how, ended_by = actor, left_in = new_state, reason = why
    where row_id = freed_id and fence = lease.fence;
    perform log(how, freed_id, coalesce(actor, lease.seat), jsonb_build_object(
      'fence', lease.fence, 'holder', lease.seat, 'to', new_state, 'reason', why));
  end loop;
  update leases set ended_at = moment, outcome = how
  where fence = lease.fence and not exists (select from holds where fence = lease.fence and ended_at is null);
  if how in ('expired', 'handed_over') then  -- a release sets the rows' state first
    perform stop_withdrawn(freed);
  end if;
end $$;
