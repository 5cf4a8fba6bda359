-- Caps and reservations. Each `*_refusal` gives {"code", "message"}, or null if nothing is in the way.
-- Review rows are exempt from all of them, since reviews are what drains the rest.

-- The rows of a repository that have a live lease. The order of the joins is fixed: if no lease was open at the last
-- ANALYZE, the planner would pair every open hold with every open lease.
create or replace function units_in(wanted text) returns setof rows language sql stable as $$
  select r.* from leases l,
       lateral (select row_id from holds where fence = l.fence and ended_at is null offset 0) h,
       lateral (select * from rows where id = h.row_id offset 0) r
  where l.ended_at is null and l.expires_at > clock() and l.repo = wanted and r.kind <> 'review'
$$;

-- The rows whose reservations stand: held, or in review.
create or replace function in_flight(wanted text) returns setof rows language sql stable as $$
  select * from units_in(wanted) where state <> 'in_review'
  union all
  select * from rows where repo = wanted and state = 'in_review' and kind <> 'review'
$$;

create or replace function reviews_in(wanted text) returns bigint language sql stable as $$
  select coalesce(sum(count), 0)::bigint from tallies where state = 'in_review' and repo = wanted and kind <> 'review'
$$;

create or replace function reviews_full(repo repos) returns boolean language sql stable as $$
  select repo.max_reviews is not null and reviews_in(repo.name) >= repo.max_reviews
$$;

create or replace function reviews_full_message(repo repos) returns text language sql stable as $$
  select format('%s allows %s rows in review at once (max_reviews)', repo.name, repo.max_reviews)
$$;

-- Paths are compared by segment: `src/api` covers `src/api/x.py` but not `src/api2`. `.` covers everything.
create or replace function paths_overlap(a text, b text) returns boolean language sql immutable as $$
  select '.' in (a, b) or starts_with(a || '/', b || '/') or starts_with(b || '/', a || '/')
$$;

-- Whether two rows of one repository can't be in flight at once.
create or replace function rows_clash(a rows, b rows) returns boolean language sql immutable as $$
  select a.shared or b.shared or exists (select from unnest(a.paths) mine, unnest(b.paths) theirs where paths_overlap(mine, theirs))
$$;

-- What would stop any `wanted` more rows in a repository. `taking` are those rows, if they are known.
create or replace function repo_refusal(repo repos, wanted integer, taking bigint[], rework boolean) returns jsonb
language plpgsql stable as $$
declare
  alone bigint;
begin
  if repo.max_units is not null and (select count(*) from units_in(repo.name)) + wanted > repo.max_units then
    return jsonb_build_object('code', 'max_units',
      'message', format('%s allows %s rows held at once (max_units)', repo.name, repo.max_units));
  elsif not rework and reviews_full(repo) then
    return jsonb_build_object('code', 'max_reviews', 'message', reviews_full_message(repo));
  end if;
  select r.id into alone from units_in(repo.name) r where r.shared and r.id <> all (taking)
  union all
  select r.id from rows r
  where r.shared and r.state = 'in_review' and r.repo = repo.name and r.kind <> 'review' and r.id <> all (taking)
  limit 1;
  return case when found then jsonb_build_object('code', 'shared',
    'message', format('row %s changes shared code and runs alone in %s', alone, repo.name)) end;
end $$;

-- What would stop this row for its own paths. `taking` are the rows that go with it into one lease. Those may overlap
-- each other, as may rows in review on one branch, since they are worked on in one worktree.
create or replace function reservation_refusal(wanted rows, taking bigint[]) returns jsonb language plpgsql stable as $$
begin
  if wanted.shared then
    return (select jsonb_build_object('code', 'shared', 'message', format(
              'row %s changes shared code and runs alone in %s, so not beside row %s', wanted.id, wanted.repo, other.id))
            from (select id from in_flight(wanted.repo) union all select unnest(taking)) other
            where other.id <> wanted.id limit 1);
  elsif wanted.paths <> '{}' then
    return (select jsonb_build_object('code', 'overlap', 'message', format(
              'row %s needs %s, and row %s has reserved %s', wanted.id, mine, other.id, theirs))
            from (select * from units_in(wanted.repo) where state <> 'in_review'
                  union all select * from overlapping_reviews(wanted)) other,
                 unnest(other.paths) theirs, unnest(wanted.paths) mine
            where other.id <> all (taking) and paths_overlap(mine, theirs)
              and (wanted.state = 'in_review' and other.state = 'in_review' and other.branch = wanted.branch
                   and (lease_on(other.id)).fence is null) is not true
            limit 1);
  end if;
  return null;
end $$;

-- What `reservation_refusal` would say of these rows among themselves, which need not be on the board: a row of `alone`
-- can't run beside another of `members`. Groups, since a plan's thousand rows make half a million pairs.
create or replace function clash_groups(among rows[]) returns table (members bigint[], alone bigint[]) language sql stable as $$
  select array_agg(id), array_agg(id) filter (where shared)
  from unnest(among) where repo is not null and kind <> 'review' group by repo having bool_or(shared)
  union
  select array_agg(f.row_id), array_agg(f.row_id) filter (where f.whole)
  from unnest(among) r, path_folders_of(r) f group by f.folder having bool_or(f.whole) and count(*) > 1
$$;

-- What would stop these rows, of one repository, from being taken together.
create or replace function capacity_refusal(taking bigint[]) returns jsonb language plpgsql stable as $$
declare
  wanted rows[] := array(select r from rows r where id = any (taking) and repo is not null and kind <> 'review');
  each_row rows;
  repo repos;
  refusal jsonb;
begin
  if wanted = '{}' then
    return null;
  end if;
  select * into repo from repos where name = wanted[1].repo;
  refusal := repo_refusal(repo, cardinality(wanted), taking, (select bool_and(state = 'in_review') from unnest(wanted)));
  foreach each_row in array wanted loop
    refusal := coalesce(refusal, reservation_refusal(each_row, taking));
  end loop;
  return refusal;
end $$;

create or replace function check_review_room(target rows) returns void language plpgsql stable as $$
declare
  repo repos := (select r from repos r where name = target.repo);
begin
  if target.kind <> 'review' and reviews_full(repo) then
    perform refuse('max_reviews', reviews_full_message(repo), 'Try again when one of them is merged or returned; extend your lease meanwhile.');
  end if;
end $$;

-- The repositories in which nothing new can start. Worked out once, so that `free_rows` need not ask row by row.
create or replace function full_repos() returns text[] language plpgsql stable as $$
begin
  return array(
    select name from repos r
    where case when not active then true
               when max_units is null and max_reviews is null and not exists (
                 select from rows where repo = r.name and shared and state not in ('done', 'cancelled')) then false
               else repo_refusal(r, 1, '{}', false) is not null end);
end $$;

-- The repositories in which a row that runs alone can't start.
create or replace function busy_repos() returns setof text language plpgsql stable as $$
begin
  return query select name from repos where reviews_in(name) > 0 or exists (select from units_in(name));
end $$;

-- The rows that can be taken now. The planner inlines this, so an ordered, limited query stops at its first match.
create or replace function free_rows(closed text[], moment timestamptz) returns setof rows language sql stable as $$
  select r.* from rows r
  where r.state = 'ready' and not r.awaiting and (r.not_before is null or r.not_before <= moment)
    -- One list of the held and the overlapped, so that passing over such a row costs one look in a hash table.
    and r.id not in (select row_id from holds where ended_at is null and row_id > 0  -- which lets it use its index
                       and fence <> all (array(select fence from leases where ended_at is null and expires_at <= moment))
                     union all select row_id from overlapped_rows(moment) where exists (select from path_folders where state = 'ready' offset 0))
    and (r.head_commit is null or leads_free_change(r))
    and (r.repo <> all (closed) and (not r.shared or r.repo not in (select busy_repos())) or r.repo is null or r.kind = 'review')
$$;
