-- What an unattended runner asks of the board.

-- Names what a row's worktree would start from: the commit to review, pushed work or an earlier worktree. Null for the base.
create or replace function starting_point(target rows) returns text language plpgsql stable as $$
begin
  return coalesce(
    case when target.kind = 'review' then 'review ' || target.id end, target.branch, target.head_commit,
    (select l.worktree from holds h join leases l using (fence)
     where h.row_id = target.id and l.worktree is not null order by fence desc limit 1));
end $$;

-- The first free rows that the seat's agent can do, of the repositories that its machine has, less those that are
-- paused or on their way to a terminal.
create or replace function read_runnable(actor text, args jsonb) returns jsonb language plpgsql stable
set plan_cache_mode = force_generic_plan
as $$
declare
  taker seats := (select s from seats s where name = actor);
  among text[] := texts(args -> 'repos');
  loose boolean := args ->> 'loose';
  with_labels text[] := texts(args -> 'labels');
  passed_over bigint[] := ids(args -> 'skip') || rows_being_sent();
  paused text[] := array(select repo from pauses);
  closed text[] := full_repos();
  moment timestamptz := clock();
begin
  taker.vendor := 'runner';  -- an agent does the work, even in a person's seat
  return jsonb_build_object('rows', array(
    select jsonb_build_object('id', (r).id, 'repo', (r).repo, 'can_wait', can_wait(r), 'start', starting_point(r)) from (
      select r from offered_rows(passed_over, closed, moment) r
      where (r.repo = any (among) or r.repo is null and loose) and has_labels(r.labels, with_labels) and not paused && array['', r.repo]
      order by stage(r), r.priority, r.id offset 0) sorted  -- first, since whether a row suits the seat is dear to ask
    where mismatch(taker, r, routed_to(r)) is null limit 200));
end $$;

-- Each row of one lease: how its hold ended, if it has, and how many other attempts at the row have failed.
create or replace function read_run_holds(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('holds', coalesce(jsonb_agg(jsonb_build_object(
    'row', h.row_id,
    'ending', coalesce(h.outcome, case when l.expires_at <= clock() then 'expired' end),
    'left_in', h.left_in, 'ended_by', h.ended_by, 'reason', h.reason, 'failures', failed_attempts(h.row_id, fence),
    'asked', asked_during(h, l)
  ) order by h.row_id), '[]'))
  from holds h join leases l using (fence) where fence = (args ->> 'fence')::bigint
$$;
