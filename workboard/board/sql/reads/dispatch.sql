-- All that the gates ask of the board about `args.rows` and the seats, from one snapshot. Unknown rows are left out.
create or replace function read_dispatch_facts(actor text, args jsonb) returns jsonb language plpgsql stable as $$
declare
  wanted bigint[] := ids(args -> 'rows');
begin
  return jsonb_build_object(
    'roster_digest', (select roster_digest from head),
    'rows', to_jsonb(array(select row_facts(r, wanted) from rows r where r.id = any (wanted))),
    'seats', to_jsonb(array(
      select jsonb_build_object(
        'name', s.name,
        'holds', array(select unnest(held_rows(fence)) from leases where seat = s.name and ended_at is null and expires_at > clock()),
        'awaits', array(select row_id from dispatches d
                        where seat = s.name and settled_at is null and step = 'submitting' and on_its_way(d)),
        'being_sent', is_being_sent(s.name),
        'worktrees', recent_worktrees(s.name))
      from seats s where s.active)));
end $$;

create or replace function row_facts(r rows, sent_with bigint[]) returns jsonb language plpgsql stable as $$
declare
  routed text[] := routed_to(r);
begin
  return row_json(r.id) || jsonb_build_object(
    'body', (select body from briefs where row_id = r.id), 'brief_waiver', r.brief_waiver,
    'failed_attempts', failed_attempts(r.id, null),
    'not_ready', row_refusal(r, '{ready}') ->> 'message',
    'unsuited', (select coalesce(jsonb_object_agg(s.name, seat_refusal(s, r, routed)), '{}')
                 from seats s where s.active and mismatch(s, r, routed) is not null),
    'preferred', coalesce(nullif(preferred_reworkers(r.id), '{}'), array_remove(array[earlier_holder(r.id)], null)),
    'reviewers', routed,  -- for clients of schema level 2
    'on_its_way_to', array(select seat from dispatches d where row_id = r.id and settled_at is null and on_its_way(d)),
    'no_room', dispatch_capacity_refusal(r, sent_with) ->> 'message',
    'unanswered_by', array(select seat from dispatches where row_id = r.id and settled_at is null and outcome in ('started', 'unknown')),
    'failed_takes', (select coalesce(jsonb_object_agg(s.name, coalesce(f.reason, '')), '{}')
                     from failed_starts(r.id) f join seats s on coalesce(s.host, '') = f.host where f.retry_at > clock()),
    'can_wait', can_wait(r));
end $$;

-- The first `args.most` free rows that suit one of `args.seats`, and have room beside the rows `args.chosen`.
create or replace function read_next_rows(actor text, args jsonb) returns jsonb language plpgsql stable as $$
declare
  takers seats[] := array(select s from seats s where name = any (texts(args -> 'seats')));
  paced text[] := texts(args -> 'paced');
  among text[] := case when args -> 'repos' <> 'null' then texts(args -> 'repos') end;
  paused text[] := array(select repo from pauses where (args ->> 'honour_pauses')::boolean);
  chosen bigint[] := ids(args -> 'chosen');
  underway bigint[] := chosen || rows_being_sent();
  passed_over bigint[] := ids(args -> 'skip') || underway;
  closed text[] := full_repos() || array(
    select name from repos p, lateral (select count(*)::int from rows where id = any (underway) and repo = p.name and kind <> 'review') c
    where max_units is not null and repo_refusal(p, count + 1, '{}', true) is not null);
  moment timestamptz := clock();
  candidate rows;
  routed text[];
  page bigint[] := '{}';
  facts jsonb := '[]';
begin
  for candidate in
    select * from offered_rows(passed_over, closed, moment) r
    where (among is null or repo = any (among)) and not paused && array['', repo]
    order by stage(r), priority, id
  loop
    routed := routed_to(candidate);
    continue when not exists (select from unnest(takers) s
                              where mismatch(s, candidate, routed) is null and not (s.name = any (paced) and can_wait(candidate)));
    continue when dispatch_capacity_refusal(candidate, chosen) is not null;
    facts := facts || row_facts(candidate, chosen || page);
    page := page || candidate.id;
    exit when cardinality(page) >= (args ->> 'most')::int;
  end loop;
  return jsonb_build_object('rows', facts);
end $$;

-- Where a seat's conversation may have left work: its last worktree, and the others since it was last cleared, newest
-- first. The earlier ones were clean at that clear. Each costs a `git status`, hence the limit.
create or replace function recent_worktrees(wanted text) returns jsonb language sql stable as $$
  with newest as (
    select worktree, branch, max(fence) as fence, max(granted_at) as granted_at
    from (select * from leases where seat = wanted and worktree_ready order by fence desc limit 20) l group by 1, 2)
  select coalesce(jsonb_agg(jsonb_build_object('path', worktree, 'branch', branch) order by fence desc), '[]')
  from newest
  where fence = (select max(fence) from newest)
     or granted_at >= coalesce(
          (select at from dispatches where seat = wanted and clear is not null order by id desc limit 1), '-infinity')
$$;

-- What would refuse the take of `target`, once the rows sent with it and those already on their way have been taken.
create or replace function dispatch_capacity_refusal(target rows, sent_with bigint[]) returns jsonb
language plpgsql stable as $$
declare
  underway bigint[] := sent_with || rows_being_sent();
  others rows[] := array(select r from rows r where id = any (underway) and id <> target.id and repo = target.repo and kind <> 'review');
begin
  if target.repo is null or target.kind = 'review' then
    return null;
  end if;
  return coalesce(
    (select jsonb_build_object('message', format('rows %s and %s are one change, which one seat takes whole', target.id, other.id))
     from unnest(others) other where other.id = any (rows_of_change(target.id)) limit 1),
    capacity_refusal(rows_of_change(target.id)),
    (select repo_refusal(r, cardinality(others) + 1, array[target.id], target.state = 'in_review') from repos r where name = target.repo),
    (select jsonb_build_object('message', format('rows %s and %s can''t be worked on at once: %s', target.id, other.id,
              case when target.shared or other.shared then 'one changes shared code' else 'their paths overlap' end))
     from unnest(others) other where rows_clash(target, other) limit 1));
end $$;

-- Sends that no take has answered, and each seat's last send while its hooks may still have something to add.
create or replace function read_open_dispatches(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('dispatches', coalesce(jsonb_agg(
    to_jsonb(d) || jsonb_build_object('on_its_way', on_its_way(d), 'settled', settled_at is not null,
                                      'held_for_it', coalesce(route = 'launch' and (lease_on(row_id)).seat = seat, false),
                                      'age', date_part('epoch', clock() - updated_at)) order by id), '[]'))
  from dispatches d
  where id = any (array(
    select id from dispatches where settled_at is null
    union
    select last.id from seats s, lateral (  -- by a range, as in `last_submitted`
      select * from dispatches where seat between s.name and s.name and step is not null order by seat desc, id desc limit 1) last
    where s.active and step = 'submitting' and outcome <> 'stopped' and (outcome <> 'started' or clear = 'unconfirmed')
      and at > clock() - interval '1 day'))
$$;
