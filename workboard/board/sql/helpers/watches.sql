-- The watchers' door. A watcher changes no work, so it must not queue for the head lock. Each step is safe to repeat.
create or replace function workboard.watch(step text, seat text, args jsonb) returns jsonb
language plpgsql security definer
set search_path = workboard_private, pg_temp
set lock_timeout = '20s'
set jit = off
as $$
begin
  return answer('watch_' || step, seat, args);
end $$;

-- Become the watch's one watcher. Whoever ran it before finds that out from its next step.
create or replace function watch_arm(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  watch watches;
begin
  perform known_row(wanted) from unnest(ids(args -> 'rows')) wanted;
  delete from watches where id in (select id from watches where seen_at < clock() - interval '30 days' for update skip locked);
  insert into watches (key, seat, arguments, created_at, created_after, token, process, detached, armed_at, seen_at)
  select args ->> 'key', actor, args ->> 'arguments', clock(), last_event, (args ->> 'token')::uuid, args ->> 'process',
         false, clock(), clock()
  from head
  on conflict (key) do update set (arguments, token, process, detached, armed_at, seen_at)
    = (excluded.arguments, excluded.token, excluded.process, false, excluded.armed_at, excluded.seen_at)
  returning * into watch;
  perform pg_notify('workboard', '');
  return jsonb_build_object('watch', to_jsonb(watch), 'unread', unread_count(actor));
end $$;

create or replace function check_watcher(args jsonb) returns void language plpgsql stable as $$
declare
  current_token uuid;
begin
  select token into current_token from watches where id = (args ->> 'id')::bigint;
  if not found then
    perform refuse('stopped', 'this watch was stopped');
  elsif current_token is distinct from (args ->> 'token')::uuid then
    perform refuse('replaced', 'a newer watcher with the same arguments took over', 'There is nothing to do.');
  end if;
end $$;

-- Pass the watch from `args.token` to a detached successor, unless a newer watcher got in first.
create or replace function watch_succeed(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  watch watches;
begin
  update watches set token = (args ->> 'successor')::uuid, process = args ->> 'process', detached = true,
                     armed_at = clock(), seen_at = clock()
  where id = (args ->> 'id')::bigint and token::text in (args ->> 'token', args ->> 'successor') returning * into watch;
  perform check_watcher(args) where not found;
  return jsonb_build_object('watch', to_jsonb(watch), 'unread', unread_count(actor));
end $$;

-- Move the cursors (`marks`) on, and in the same commit keep the event that they now pass over: for the inbox, or until printed.
create or replace function watch_save(actor text, args jsonb) returns jsonb language plpgsql as $$
begin
  update watches set marks = args -> 'marks', saves = (args ->> 'saves')::bigint,
                     undelivered = coalesce(nullif(args -> 'undelivered', 'null'), undelivered)
  where id = (args ->> 'id')::bigint and token = (args ->> 'token')::uuid and saves < (args ->> 'saves')::bigint;
  if not found then
    perform check_watcher(args);
  elsif args ->> 'message' is not null then
    perform put_message(null, actor, 'watch', (args ->> 'row')::bigint, args ->> 'message');
  end if;
  return '{}';
end $$;

-- A watcher is leaving, having printed `args.delivered` if anything. The watch may be its successor's already.
create or replace function watch_leave(actor text, args jsonb) returns jsonb language sql as $$
  update watches set token = nullif(token, (args ->> 'token')::uuid), undelivered = nullif(undelivered, args -> 'delivered')
  where id = (args ->> 'id')::bigint;
  select '{}'::jsonb;
$$;

-- End the watch `args.id`, or with none all of the seat's, and forget where it had got to.
create or replace function watch_stop(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  stopped jsonb;
begin
  with gone as (
    delete from watches
    where case when args ->> 'id' is null then seat is not distinct from actor else id = (args ->> 'id')::bigint end
    returning id)
  select coalesce(jsonb_agg(id order by id), '[]') into stopped from gone;
  perform pg_notify('workboard', '');
  return jsonb_build_object('stopped', stopped);
end $$;

-- The last event that moved a row's work on. Notes, edits and renewals of the lease are only talk.
create or replace function last_progress(wanted bigint) returns events language plpgsql stable as $$
begin
  return (select e from events e where row_id = wanted and kind in ('moved', 'taken', 'verdict') order by seq desc limit 1);
end $$;

-- A row whose holder let the lease run out is still in flight: it is the very one that must be seen to stall.
create or replace function watched_row(target rows, after_event bigint, kinds text[]) returns jsonb language sql stable as $$
  select jsonb_build_object(
    'id', target.id, 'title', (select title from briefs where row_id = target.id), 'state', target.state,
    'why', left(coalesce(target.reason, target.evidence), 500), 'repo', target.repo, 'pr_url', target.pr_url,
    'holder', (lease_on(target.id)).seat,
    'moved', (select max(seq) from events where row_id = target.id and kind = 'moved'),
    'progress_at', coalesce((last_progress(target.id)).at, target.created_at),
    'in_flight', target.state = 'in_review'
                 or target.state = 'ready' and last.fence is not null and coalesce(last.outcome, 'expired') = 'expired',
    'branches', array_remove(array[last.branch, target.branch], null),
    'machine', last.machine, 'worktree', last.worktree, 'base_commit', last.base_commit,
    'news', (select jsonb_build_object('seq', e.seq, 'at', e.at, 'kind', e.kind, 'seat', e.seat, 'text', coalesce(
                      (select left(text, 500) from notes where id = (e.data ->> 'note')::bigint),
                      concat_ws(' at ', e.data ->> 'verdict', left(e.data ->> 'commit', 12))))
             from events e where e.row_id = target.id and e.seq > after_event and e.kind = any (kinds) order by e.seq limit 1))
  from (select) one left join (
    select fence, h.outcome, l.machine, l.base_commit,
           case when l.worktree_ready then l.worktree end as worktree, case when l.worktree_ready then l.branch end as branch
    from holds h join leases l using (fence) where h.row_id = target.id order by fence desc limit 1) last on true
$$;

-- All that a watcher needs of the board. `args.after` has, by row id, the last event that it has dealt with.
create or replace function watch_look(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  wanted bigint[] := array(select jsonb_object_keys(args -> 'after')::bigint);
begin
  perform check_watcher(args);
  update watches set seen_at = clock() where id = (args ->> 'id')::bigint and seen_at < clock() - interval '1 minute';
  if (args ->> 'in_flight')::boolean then
    wanted := wanted || array(select id from rows where state = 'in_review')
                     || array(select unnest(held_rows(fence)) from leases where ended_at is null and expires_at > clock());
  end if;
  return (select jsonb_build_object(
    'now', clock(), 'last_event', last_event,
    'rows', array(select watched_row(r, coalesce((args -> 'after' ->> r.id::text)::bigint, last_event), texts(args -> 'kinds'))
                  from rows r where id = any (wanted) order by id),
    'message', (select to_jsonb(m) || jsonb_build_object('text', left(text, 500)) from messages m
                where (args ->> 'inbox')::boolean and seat = actor and read_at is null order by id desc limit 1))
    from head);
end $$;
