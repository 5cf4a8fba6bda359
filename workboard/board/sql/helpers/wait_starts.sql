-- What a ready row waits for when nothing of its own is in the way: room in its repository, and a seat. See waits.sql.

-- Each answer is worked out once for all the rows that share it, and looked up in a JSON object.
create or replace function start_waits(startable rows[], seen readings[]) returns table (row_id bigint, wait jsonb)
language plpgsql stable as $$
declare
  repo_names text[] := array(select distinct repo from unnest(startable));
  with_paths bigint[] := array(select id from unnest(startable) where paths <> '{}');
  routes jsonb;
  by_demand jsonb;
  by_repo jsonb;
  paused jsonb;
  overlapped jsonb;
  flying jsonb;
begin
  if cardinality(startable) = 0 then
    return;
  end if;
  -- Only a row with a past may be kept to some seats.
  select jsonb_object_agg(id, route) into routes
  from (select array_agg(id) as ids, to_jsonb(routed_to((array_agg(r))[1])) as route from unnest(startable) r
        where kind = 'review' or head_commit is not null or exists (select from holds h where h.row_id = r.id offset 0)
        group by coalesce((select * from reviewers_key(id) where kind = 'review'), id::text) collate "C") alike, unnest(ids) id;

  select jsonb_object_agg(demand, seat_wait(one, case when jsonb_typeof(route) = 'array' then texts(route) end, seen)) into by_demand
  from (select distinct on (1) demand_of(r, routes) as demand, r as one, routes -> r.id::text as route from unnest(startable) r) demands;

  select jsonb_object_agg(name, waiting('cap', 'row', refusal ->> 'message')) into by_repo
  from repos r, repo_refusal(r, 1, '{}', false) refusal where name = any (repo_names) and refusal is not null;

  select jsonb_object_agg(coalesce(name, ''), waiting('paused', 'autopilot', 'new work is paused')) into paused
  from unnest(repo_names) name where is_paused(name);

  select jsonb_object_agg(o.row_id, o.first) into overlapped
  from (select o.row_id, min(array[place, reserver]) as first from overlapped_rows(clock(), with_paths) o group by 1) o
  where with_paths <> '{}';

  select jsonb_object_agg(repo, (select min(id) from in_flight(repo))) into flying
  from (select distinct repo from unnest(startable) where shared and repo is not null) alone;

  return query
  select r.id, coalesce(
    case when seats.wait ->> 'reason' = 'no_seat' then seats.wait end,
    case when r.kind <> 'review' then by_repo -> r.repo end,
    case when r.kind <> 'review' then reservation_wait(r, overlapped -> r.id::text, (flying ->> r.repo)::bigint) end,
    paused -> coalesce(r.repo, ''),
    seats.wait)
  from unnest(startable) r, lateral (select by_demand -> demand_of(r, routes) as wait offset 0) seats;
end $$;

-- A key that is the same for rows which the same seats could start. `routes` has their `routed_to`, by id.
create or replace function demand_of(target rows, routes jsonb) returns text language sql stable as $$
  select concat(can_wait(target), target.kind = 'review', target.kind in ('question', 'root'), routes ->> target.id::text,
                case when taken_labels(target) <> '{}' then unmet_needs(taken_labels(target), '{}') end)
$$;

-- Free, if some seat could take the row now or when it has finished what it holds. Otherwise, what holds them all back.
create or replace function seat_wait(target rows, routed text[], seen readings[]) returns jsonb language plpgsql stable as $$
declare
  alive boolean := autopilot_alive();
  has_agents boolean := exists (select from seats where active and vendor <> 'human');
  takers text[] := array(
    select name from seats s
    where active and mismatch(s, target, routed) is null
      and case when alive then vendor <> 'human' and dispatch else vendor <> 'human' or not has_agents end
    order by name);
  needed text := array_to_string(unmet_needs(taken_labels(target), '{}'), ', ');
  unusable_after interval := greatest(autopilot_setting('nudge_after'), interval '1 minute');
  soonest record;
begin
  if takers = '{}' then
    return waiting('no_seat', 'operator', case
      when routed is not null and target.kind = 'review' then 'no agent that is independent of the authors can be given this review'
      when needed <> '' then format('it needs %s, and no seat that can be given it has that in its `can`', needed)
      else 'the roster has no seat that can be given it' end);
  end if;

  -- What passes by itself comes before what needs a person.
  select * into soonest from (
    select taker, r.* from unnest(takers) taker left join lateral (
      select * from unnest(seen) r
      where r.subject = taker and case r.kind
        when 'admission' then r.state <> 'open' and (r.state <> 'pace' or alive and can_wait(target))
                              and (r.state <> 'no_budget' or alive) and coalesce(r.until > clock(), is_recent(r.read_at))
        when 'terminal' then alive and r.state in ('typed', 'unknown', 'unreadable') and r.read_at - r.since >= unusable_after
                             and not exists (select from seats where name = taker and headless)
                             and not exists (select from leases where seat = taker and ended_at is null and expires_at > clock()) end
      order by r.kind desc limit 1) r on true
    order by r.kind is not null, r.kind = 'terminal' or r.state = 'no_budget', r.until, taker limit 1) best;

  if soonest.kind is null then
    return waiting('free', 'autopilot', case when alive then 'it is free, and goes to the next idle seat'
                                             else 'it is free, and no autopilot is running to send it' end);
  elsif soonest.kind = 'terminal' then
    return waiting('no_seat', 'operator', format('no seat can be sent it; %s is %s: %s', soonest.taker, soonest.state, soonest.detail),
                   jsonb_build_object('seat', soonest.taker, 'since', soonest.since, 'next', 'workboard seat status'));
  end if;
  return waiting(soonest.state, case soonest.state when 'no_budget' then 'operator' else 'time' end, soonest.detail,
                 jsonb_build_object('since', soonest.since, 'until', soonest.until));
end $$;

-- What `reservation_refusal` would say of a row that is not in flight. `overlap` is its first line of `overlapped_rows`,
-- as [place, reserver], and `flying` is a row that is in flight in its repository.
create or replace function reservation_wait(target rows, overlap jsonb, flying bigint) returns jsonb language sql stable as $$
  select case
    when target.shared and flying is not null
      then waiting_on('reservation', flying, format('it changes shared code and runs alone, so not beside row %s', flying))
    when overlap is not null
      then waiting_on('reservation', (overlap -> 1)::bigint,
                      format('it needs %s, where row %s has a reservation', target.paths[(overlap -> 0)::integer], overlap -> 1)) end
$$;
