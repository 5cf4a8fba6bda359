-- What a ready row waits for when nothing of its own is in the way: room in its repository, and a seat. See waits.sql.

-- Each answer is worked out once for all the rows that share it, and looked up in a JSON object.
create or replace function start_waits(startable rows[], seen readings[]) returns table (row_id bigint, wait jsonb)
language plpgsql stable as $$
declare
  repo_names text[] := array(select distinct repo from unnest(startable));
  begun bigint[] := array(select id from unnest(startable) r where exists (select from holds h where h.row_id = r.id offset 0));
  by_demand jsonb;
  by_repo jsonb;
  paused jsonb;
  reserved jsonb;
begin
  if cardinality(startable) = 0 then
    return;
  end if;
  select jsonb_object_agg(demand, seat_wait(one, seen)) into by_demand
  from (select distinct on (1) demand_of(r, begun) as demand, r as one from unnest(startable) r) demands;

  select jsonb_object_agg(name, waiting('cap', 'row', refusal ->> 'message')) into by_repo
  from repos r, repo_refusal(r, 1, '{}', false) refusal where name = any (repo_names) and refusal is not null;

  select jsonb_object_agg(coalesce(name, ''), waiting('paused', 'autopilot', 'new work is paused')) into paused
  from unnest(repo_names) name where is_paused(name);

  reserved := reservations(array(select distinct repo from unnest(startable) where shared or paths <> '{}'));

  return query
  select r.id, coalesce(
    case when seats.wait ->> 'reason' = 'no_seat' then seats.wait end,
    case when r.kind <> 'review' then by_repo -> r.repo end,
    case when r.kind <> 'review' and (r.shared or r.paths <> '{}') then reservation_wait(r, reserved) end,
    paused -> coalesce(r.repo, ''),
    seats.wait)
  from unnest(startable) r, lateral (select by_demand -> demand_of(r, begun) as wait offset 0) seats;
end $$;

-- A key that is the same for rows which the same seats could start. Those that were `begun` may be kept to a family.
create or replace function demand_of(target rows, begun bigint[]) returns text language sql stable as $$
  select case when target.kind = 'review' or target.head_commit is not null or target.id = any (begun) then target.id::text
              when target.labels = '{}' then can_wait(target)::text
              else can_wait(target)::text || unmet_needs(target.labels, '{}')::text end
$$;

-- Free, if some seat could take the row now or when it has finished what it holds. Otherwise, what holds them all back.
create or replace function seat_wait(target rows, seen readings[]) returns jsonb language plpgsql stable as $$
declare
  alive boolean := autopilot_alive();
  routed text[] := routed_to(target);
  has_agents boolean := exists (select from seats where active and vendor <> 'human');
  takers text[] := array(
    select name from seats s
    where active and mismatch(s, target, routed) is null
      and case when alive then vendor <> 'human' and dispatch else vendor <> 'human' or not has_agents end
    order by name);
  needed text := array_to_string(unmet_needs(target.labels, '{}'), ', ');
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

-- `src/api/x.py` gives itself, `src/api`, `src` and `.`.
create or replace function folders_of(path text) returns text[] language plpgsql immutable as $$
declare
  parts text[] := string_to_array(path, '/');
  folders text[] := '{.}';
begin
  for depth in 1 .. cardinality(parts) loop
    folders := folders || array_to_string(parts[:depth], '/');
  end loop;
  return folders;
end $$;

-- The reservations in flight, as an index for `paths_overlap`. For each repository: a row `at` each reserved path,
-- a row `under` each folder of one, and `any` row.
create or replace function reservations(repo_names text[]) returns jsonb language plpgsql stable as $$
begin
  return (
    select jsonb_object_agg(name, (
      with flying as (select id, paths from in_flight(name) order by id desc)
      select jsonb_build_object(
        'any', (select min(id) from flying),
        'at', (select jsonb_object_agg(path, id) from flying, unnest(paths) path),
        'under', (select jsonb_object_agg(folder, id) from flying, unnest(paths) path, unnest(folders_of(path)) folder))))
    from unnest(repo_names) name where name is not null);
end $$;

-- What `reservation_refusal` would say of a row that is not in flight, without comparing it with every row that is.
create or replace function reservation_wait(target rows, reserved jsonb) returns jsonb language plpgsql stable as $$
declare
  path text;
  folder text;
  other bigint;
begin
  if target.shared then
    other := reserved #>> array[target.repo, 'any'];
    return case when other is not null
                then waiting_on('reservation', other, format('it changes shared code and runs alone, so not beside row %s', other)) end;
  end if;
  foreach path in array target.paths loop
    other := reserved #>> array[target.repo, 'under', path];
    foreach folder in array folders_of(path) loop
      other := coalesce(other, (reserved #>> array[target.repo, 'at', folder])::bigint);
    end loop;
    if other is not null then
      return waiting_on('reservation', other, format('it needs %s, where row %s has a reservation', path, other));
    end if;
  end loop;
  return null;
end $$;
