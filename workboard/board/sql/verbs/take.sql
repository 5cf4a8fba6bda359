-- Claim `args.rows`, all or none, or with no rows the next free one. A row of a change brings the others with it.
create or replace function verb_take(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  wanted bigint[] := ids(args -> 'rows');
  each_id bigint;
  term interval := term_of(args);
  lease leases;
begin
  perform check_repo(args ->> 'repo');
  foreach each_id in array wanted loop
    perform known_row(each_id);
  end loop;
  wanted := whole_changes(wanted);
  if exists (select from leases where seat = actor and ended_at is null) then
    lease := take_again(actor, wanted, args);
    if lease.fence is not null then
      perform confirm_send(actor, wanted, true);
      perform note_probe_taken(actor, wanted);
      return jsonb_build_object('lease', lease_json(lease), 'new', false);
    end if;
  end if;

  if wanted = '{}' then
    wanted := whole_changes(array[next_row(actor, args)]);
  else
    perform check_takeable(actor, wanted, args ->> 'repo');
    perform check_race_not_lost(actor, wanted);
  end if;
  lease.seat := actor;
  lease.unit := coalesce(args ->> 'unit', '');
  lease.instance := args ->> 'instance';
  lease.process := args ->> 'process';
  lease.repo := (select repo from rows where id = wanted[1]);
  lease.term := term;
  lease.worktree_ready := false;
  lease := grant_lease(plan_worktree(lease, wanted, args -> 'plan'), wanted, 'taken');
  return jsonb_build_object('lease', lease_json(lease, wanted), 'new', true, 'skipped', absent_repos(args));
end $$;

-- A take by a seat that has a lease: that lease if it asks for its rows or some of them, all nulls if it starts another unit.
create or replace function take_again(actor text, wanted bigint[], args jsonb) returns leases language plpgsql as $$
declare
  lease leases;
  held bigint[];
begin
  perform refuse_other_instance(l) from leases l where seat = actor and ended_at is null and instance <> args ->> 'instance';

  -- A lead that asks again for a unit's rows need not know its name.
  select * into lease from leases where seat = actor and ended_at is null
    and (unit = coalesce(args ->> 'unit', '') or args ->> 'unit' is null and held_rows(fence) = wanted)
  order by held_rows(fence) = wanted desc limit 1;
  if not found then
    return lease;
  end if;

  held := held_rows(lease.fence);
  -- Asking again is how a take that crashed is repaired. One that crashed under --next never learnt its row.
  if not (case when wanted = '{}' then lease.worktree is not null and not lease.worktree_ready else wanted <@ whole_changes(held) and wanted && held end) then
    perform refuse('one_claim', format('%s already holds %s', actor, name_rows(held)),
                   'Finish that first: work-task release --to STATE', jsonb_build_object('holder', actor));
  end if;
  if lease.worktree is null then
    lease := plan_worktree(lease, held, args -> 'plan');
    update leases set machine = lease.machine, worktree = lease.worktree, branch = lease.branch,
                      base_commit = lease.base_commit, worktree_ready = lease.worktree_ready
    where fence = lease.fence and lease.worktree is not null;
  end if;
  return lease;
end $$;

create or replace function check_takeable(actor text, wanted bigint[], only_repo text) returns void language plpgsql stable as $$
declare
  another constant text := 'Take another: work-task take --next';
  taker seats := (select s from seats s where name = actor);
  first_row rows := known_row(wanted[1]);
  target rows;
  refusal jsonb;
begin
  for target in select * from rows where id = any (wanted) order by id loop
    perform check_not_held(target.id, another);
    perform check_not_merging(change_of(target.id)) where target.head_commit is not null;
    refusal := seat_refusal(taker, target, routed_to(target));
    refusal := case when (refusal -> 'binding')::boolean then refusal else row_refusal(target, '{ready, in_review}') end;
    if refusal is not null then
      perform refuse(refusal ->> 'code', refusal ->> 'message', another);
    elsif target.repo is distinct from coalesce(only_repo, first_row.repo) then
      perform refuse('mixed_repos', format('row %s is not in %s, and a lease covers one repository',
                                           target.id, coalesce(only_repo, 'the repository of row ' || first_row.id)));
    elsif cardinality(wanted) > 1 and exists (select from review_requests where review_id = target.id) then
      perform refuse('review_alone', format('row %s is a review, and needs a worktree at its own commit', target.id),
                     'Take it by itself.');
    end if;
  end loop;
  refusal := capacity_refusal(wanted);
  perform refuse(refusal ->> 'code', refusal ->> 'message', another) where refusal is not null;
end $$;

-- The repositories that a take of the next row passes over: they have ready rows, and its machine has no clone of them.
create or replace function absent_repos(args jsonb) returns text[] language plpgsql stable as $$
begin
  if args -> 'plan' ->> 'machine' is null or args ->> 'repo' is not null or ids(args -> 'rows') <> '{}' then
    return '{}';
  end if;
  return array(select distinct repo from tallies
               where state = 'ready' and count > 0 and repo <> '' and not args -> 'plan' -> 'roots' ? repo order by 1);
end $$;

-- The most urgent row that suits the seat, and of those the oldest. Sorting is ruled out: an index gives this
-- order, and the planner can't tell that its first few entries will do.
create or replace function next_row(actor text, args jsonb) returns bigint language plpgsql stable
set enable_sort = off
as $$
declare
  taker seats := (select s from seats s where name = actor);
  only_repo text := args ->> 'repo';
  passed_over bigint[] := ids(args -> 'skip');
  closed text[] := full_repos();
  absent text[] := absent_repos(args);
  moment timestamptz := clock();
  chosen bigint;
begin
  if only_repo is null then
    select id into chosen from rows_for(taker, passed_over, closed, moment)
    where repo is null or repo <> all (absent) order by priority, id limit 1;
  else
    select id into chosen from rows_for(taker, passed_over, closed, moment) where repo = only_repo order by priority, id limit 1;
  end if;
  if not found then
    perform refuse('nothing_free', format('no free row that %s can do', actor) || coalesce(' in ' || only_repo, '')
                                   || coalesce('; this machine has no clone of ' || nullif(array_to_string(absent, ', '), ''), ''),
                   'Stop here, or see what is waiting: work-task ls');
  end if;
  return chosen;
end $$;

-- Fill in where the lease's worktree will be. `plan` is {machine, tag, roots: {repo: folder}}, or null for none.
create or replace function plan_worktree(lease leases, taken bigint[], plan jsonb) returns leases language plpgsql stable as $$
declare
  last_lease leases;
  folder text;
begin
  if lease.repo is null or plan ->> 'machine' is null then
    return lease;
  elsif plan -> 'roots' ->> lease.repo is null then
    perform reject('unknown_repo', format('repository %s is not in this machine''s roster', lease.repo),
                   'Add it, or take the row with --no-worktree.');
  end if;

  -- A seat that comes back keeps its worktree, if nobody came between and the work in it was not finished.
  select l.* into last_lease from holds h join leases l using (fence)
  where h.row_id = any (taken) and l.fence is distinct from lease.fence and (h.outcome <> 'abandoned' or l.worktree_ready)
  order by fence desc limit 1;
  if (last_lease.seat, last_lease.machine, last_lease.repo) = (lease.seat, plan ->> 'machine', lease.repo)
     and starts_with(last_lease.worktree, (plan -> 'roots' ->> lease.repo) || '/')
     and not exists (select from leases where seat = lease.seat and ended_at is null and worktree = last_lease.worktree)
     and not exists (select from holds h join rows r on r.id = h.row_id where h.fence = last_lease.fence
                     and (h.left_in = 'done' or h.left_in = 'in_review' and (r.head_commit is null or r.id <> all (taken)))) then
    lease.worktree := last_lease.worktree;
    lease.branch := last_lease.branch;
    lease.base_commit := last_lease.base_commit;
    lease.worktree_ready := last_lease.worktree_ready;
  else
    folder := format('%s-%s-%s', taken[1], lease.seat, plan ->> 'tag');
    lease.worktree := format('%s/%s', plan -> 'roots' ->> lease.repo, folder);
    lease.branch := 'wb/' || folder;
  end if;
  lease.machine := plan ->> 'machine';
  return lease;
end $$;
