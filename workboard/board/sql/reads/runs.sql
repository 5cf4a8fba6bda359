-- What an unattended runner asks of the board.

-- The most urgent free rows that the seat's agent can do, of the repositories that its machine has.
create or replace function read_runnable(actor text, args jsonb) returns jsonb language plpgsql stable as $$
declare
  can text[] := texts(args -> 'can');
  among text[] := texts(args -> 'repos');
  loose boolean := args ->> 'loose';
  with_labels text[] := texts(args -> 'labels');
  passed_over bigint[] := ids(args -> 'skip');
  closed text[] := full_repos();
  moment timestamptz := clock();
begin
  return jsonb_build_object('rows', array(
    select jsonb_build_object('id', r.id, 'repo', r.repo) from free_rows(closed, moment) r
    where coalesce(r.repo = any (among) or (r.repo is null and loose), false) and r.id <> all (passed_over)
      and r.kind not in ('campaign', 'question', 'root') and r.labels @> with_labels
      and (r.kind <> 'review' or may_review(actor, r.id))
      and not exists (select from unnest(r.labels) label where starts_with(label, 'needs:') and substr(label, 7) <> all (can))
    order by r.priority, r.id limit 200));
end $$;

-- Each row of one lease: how its hold ended, if it has, and how often runners had failed at it before.
-- A runner's attempt has failed if it expired or left the row ready, unless its reason is `args.excuse`.
-- The count starts anew once the row has got anywhere else, `blocked` included.
create or replace function read_run_holds(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('holds', coalesce(jsonb_agg(jsonb_build_object(
    'row', h.row_id,
    'ending', coalesce(h.outcome, case when l.expires_at <= clock() then 'expired' end),
    'left_in', h.left_in, 'ended_by', h.ended_by, 'reason', h.reason,
    'failures', (
      select count(*) from holds past join leases its using (fence)
      where past.row_id = h.row_id and past.fence < h.fence and starts_with(its.instance, args ->> 'runners')
        and (past.outcome = 'expired'
             or past.outcome = 'released' and past.left_in = 'ready' and past.reason is distinct from args ->> 'excuse')
        and not exists (select from holds later where later.row_id = h.row_id and later.fence > past.fence
                        and later.fence < h.fence and later.left_in <> 'ready'))
  ) order by h.row_id), '[]'))
  from holds h join leases l using (fence) where fence = (args ->> 'fence')::bigint
$$;
