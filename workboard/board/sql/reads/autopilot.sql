-- The autopilot's own records: its lease, if that is live, and its pauses, retries and alerts.
create or replace function read_autopilot(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object(
    'now', clock(),
    'active', (select jsonb_build_object('machine', machine, 'process', process, 'started_at', started_at, 'expires_at', expires_at)
               from autopilot where expires_at > clock()),
    'pauses', array(select jsonb_build_object('repo', nullif(repo, ''), 'seat', seat, 'since', since) from pauses order by repo),
    'retries', array(
      select to_jsonb(t) || jsonb_build_object(
        'row', row_id,
        'row_changed', exists (select from rows where id = t.row_id and updated_at > t.last_at),
        'seat_worked', coalesce((latest_lease(t.seat, null)).granted_at > t.last_at, false))
      from retries t order by action, subject),
    'alerts', array(select to_jsonb(a) || jsonb_build_object('row', row_id) from alerts a order by key));
$$;

-- The seats of other accounts that could go on with a held row. Saved files stay on the holder's machine, so these do too.
create or replace function read_relief(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('seats', array(
    select s.name from rows r, seats holder, seats s
    where r.id = (args ->> 'id')::bigint and holder.name = (lease_on(r.id)).seat
      and s.active and s.dispatch and s.vendor <> 'human' and s.host is not distinct from holder.host
      and (s.vendor, account_of(s)) <> (holder.vendor, account_of(holder))
      and mismatch(s, r, routed_to(r)) is null
      and not exists (select from readings where subject = s.name
                      and (kind, state) in (('admission', 'quota'), ('admission', 'no_budget'), ('terminal', 'limited')))
    order by 1))
$$;

-- What the autopilot goes by beside the waits. `reviews` changes whenever a repository's rows in review do.
create or replace function read_activity(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object(
    'last_event', (select last_event from head),
    'holders', array(select distinct seat from leases where ended_at is null and expires_at > clock()),
    'awaited', array(select name from seats where active and is_being_sent(name)),
    'issues', issue_digests(),
    'schedules', (select coalesce(jsonb_object_agg(name, to_jsonb(s) || jsonb_build_object('unfinished', unfinished_run(s))), '{}') from schedules s),
    'reviews', (select coalesce(jsonb_object_agg(repo, digest), '{}') from (
      select repo, md5(string_agg(concat_ws(' ', id, head_commit, (lease_on(id)).fence), ',' order by id)) as digest
      from rows where state = 'in_review' and head_commit is not null and repo is not null group by repo) listed),
    'finished', (select coalesce(jsonb_object_agg(repo, total), '{}') from (
      select repo, sum(count) as total from tallies where state in ('done', 'cancelled') and repo <> '' group by repo) counted))
$$;
