-- Who reviews a change and who reworks it, so that the two never run out of each other.

-- The seats whose approval would bring a change nearer to its merge, given its `count_approvals`. A seat that objects
-- comes first, since nobody else can lift that; then other families than the authors', while the roster has any.
create or replace function useful_reviewers(counted jsonb) returns text[] language plpgsql stable as $$
declare
  objectors text[] := texts(counted -> 'objectors');
  families text[] := texts(counted -> 'families');
  ruled_out text[] := texts(counted -> 'authors') || texts(counted -> 'approvers');
  -- The last approval that is lacking must be the one from another family.
  kin_count boolean := (counted ->> 'lacking')::bigint > has_obstacle(counted -> 'obstacles', 'needs_other_vendor')::integer;
begin
  if objectors <> '{}' then
    return objectors;
  end if;
  return array(
    with candidates as (
      select name, vendor = 'human' as human, family_of(s) = any (families) as kin from seats s
      where active and name <> all (ruled_out))
    select name from candidates
    where human or not kin or kin_count and not exists (select from candidates where not human and not kin)
    order by name);
end $$;

-- The seats that a review row is meant for. Null for any other row.
create or replace function reviewers_for(wanted bigint) returns text[] language plpgsql stable as $$
declare
  request review_requests;
  change changes;
begin
  select * into request from review_requests where review_id = wanted;
  if not found then
    return null;
  end if;
  change := change_of(request.row_id);
  if request.for_human then
    return array(select name from seats where active and vendor = 'human' and name <> all (authors_of(request.row_id)) order by 1);
  end if;
  return useful_reviewers(count_approvals(change));
end $$;

-- A key that is the same for review rows whose `reviewers_for` is sure to be the same: before any verdict, it follows from
-- the authors and the rules. There is none for other rows.
create or replace function reviewers_key(wanted bigint) returns setof text language sql stable as $$
  select row(q.for_human, c.repo, c.local_rules, waived_now(c), c.authors, c.families,
             array(select a from authorships(array[q.row_id]) a))::text
  from review_requests q, unjudged_change(q.row_id) c where q.review_id = wanted
$$;

-- The seats that may add to what these families wrote, or null if any may. Under `other_vendor`, the last family that
-- has had no hand in it must stay free to review it.
create or replace function coauthors_for(families text[]) returns text[] language plpgsql stable as $$
begin
  if (select count(distinct family_of(s)) from seats s where active and vendor <> 'human' and family_of(s) <> all (families)) <> 1
     or families = '{}' then
    return null;
  end if;
  return array(select name from seats s where active and (vendor = 'human' or family_of(s) = any (families)) order by 1);
end $$;

-- The seats that may rework a row's change, or null if any may.
create or replace function reworkers_for(wanted bigint) returns text[] language plpgsql stable as $$
declare
  change changes := change_of(wanted);
begin
  if change.id is null or not (rules_for(change) ->> 'other_vendor')::boolean then
    return null;
  end if;
  return coauthors_for(author_families(with_facts(change)));
end $$;

-- The same for a row that has not been in review yet, whose earlier holders will count as its authors.
-- A family that has no seat left to give it to holds nothing back.
create or replace function successors_for(wanted bigint, in_repo text) returns text[] language plpgsql stable as $$
begin
  if not exists (select from holds where row_id = wanted)
     or not exists (select from repos where name = in_repo and (rules ->> 'other_vendor')::boolean) then
    return null;
  end if;
  return coauthors_for(array(
    select distinct family_of(s) from authorships(array[wanted]) a join seats earlier on earlier.name = a.seat
    join seats s on family_of(s) = coalesce(a.family, family_of(earlier)) and s.active and s.dispatch and s.vendor <> 'human'));
end $$;

-- The seats that rework goes to first, in order: its authors, the latest first, then their families. Empty for other rows.
create or replace function preferred_reworkers(wanted bigint) returns text[] language plpgsql stable as $$
declare
  change changes := change_of(wanted);
begin
  if change.id is null then
    return '{}';
  end if;
  change := with_facts(change);
  return array(
    select name from seats s
    where active and vendor <> 'human' and family_of(s) = any (author_families(change))
    order by name <> all (change.authors),
             (select max(fence) from holds join leases using (fence) where row_id = wanted and seat = s.name) desc nulls last, name);
end $$;

create or replace function open_reviews(reviewed bigint[]) returns setof rows language sql stable as $$
  select r.* from rows r
  where r.id = any (array(select review_id from review_requests where row_id = any (reviewed))) and r.state not in ('done', 'cancelled') order by r.id
$$;

-- The review rows that a change should have at its head: `people` for a human, and `others`.
create or replace function reviews_wanted(change changes, out people integer, out others integer) language plpgsql stable as $$
declare
  members bigint[] := members_of(change);
  counted jsonb := count_approvals(change);
  useful text[] := useful_reviewers(counted);
  agents integer := (select count(*) from seats where name = any (useful) and vendor <> 'human');
  has_people boolean := exists (select from seats where active and vendor = 'human' and name <> all (authors_of(members[1])));
  lacking bigint := greatest((counted ->> 'lacking')::bigint, (counted -> 'obstacles' <> '[]')::integer);
  -- Review rows that were closed with no verdict. Agents that keep doing so are not asked for ever.
  fruitless bigint := (select count(*) from review_requests q join rows r on r.id = q.review_id
                       where q.row_id = any (members) and q.commit = change.head and r.state = 'done'
                         and not exists (select from verdicts where row_id = q.row_id and at = r.finished_at));
begin
  if fruitless >= 3 then
    agents := 0;
  end if;
  people := (has_people and lacking > 0 and (has_obstacle(counted -> 'obstacles', 'needs_human') or agents = 0))::integer;
  others := least(greatest(lacking - people, least(jsonb_array_length(counted -> 'objectors'), 1)), agents);
end $$;

-- However a row leaves review or gets a new head, nobody should be sent to read the old one. A review that is
-- under way stays with its holder, and is cancelled by the next reconcile if the holder drops it.
create or replace function cancel_stale_reviews(reviewed rows) returns void language plpgsql as $$
declare
  review rows;
begin
  for review in
    select r.* from open_reviews(array[reviewed.id]) r join review_requests q on q.review_id = r.id
    where (lease_on(r.id)).fence is null and (reviewed.state <> 'in_review' or q.commit is distinct from reviewed.head_commit)
  loop
    perform change_state(null, review, 'cancelled', jsonb_build_object('reason', format('row %s %s', reviewed.id,
      case reviewed.state when 'in_review' then 'has a new head' else 'is ' || reviewed.state end)));
  end loop;
end $$;

create or replace function on_review_outdated() returns trigger language plpgsql
set search_path = workboard_private, pg_temp as $$
begin
  perform cancel_stale_reviews(new);
  return null;
end $$;

create or replace trigger review_outdated after update of state, head_commit on rows for each row
when (old.state = 'in_review' and (new.state, new.head_commit) is distinct from (old.state, old.head_commit))
execute function on_review_outdated();
