-- What keeps a search for free rows short on a crowded board. Triggers derive two things from the rows:
--
--   rows.awaiting  whether the row comes after one that is not done. Such rows are not in the queue's indexes.
--   path_folders   an index of the unfinished rows' paths, which leads from a reservation to the rows that it holds back.
--
-- Reservations are looked up, and not marked on the rows: one folder may hold back thousands, and changes hands often.

create or replace function has_open_dependency(waiter bigint) returns boolean language sql stable as $$
  select exists (select from dependencies d
                 where d.row_id = waiter and (select state from rows a where a.id = d.after_id) <> 'done' offset 0)
$$;

create or replace function mark_awaiting(waiters bigint[]) returns void language plpgsql as $$
begin
  if waiters <> '{}' then
    update rows r set awaiting = not awaiting where id = any (waiters) and awaiting <> has_open_dependency(r.id);
  end if;
end $$;

create or replace function on_dependencies_changed() returns trigger language plpgsql
set search_path = workboard_private, pg_temp as $$
begin
  perform mark_awaiting(array(select distinct row_id from changed));
  return null;
end $$;

create or replace trigger dependencies_added after insert on dependencies referencing new table as changed
for each statement execute function on_dependencies_changed();

create or replace trigger dependencies_removed after delete on dependencies referencing old table as changed
for each statement execute function on_dependencies_changed();

-- No verb updates a dependency, but a repair by hand may.
create or replace function on_dependency_updated() returns trigger language plpgsql
set search_path = workboard_private, pg_temp as $$
begin
  perform mark_awaiting(array[old.row_id, new.row_id]);
  return null;
end $$;

create or replace trigger dependency_updated after update on dependencies for each row execute function on_dependency_updated();

create or replace function on_done_changed() returns trigger language plpgsql
set search_path = workboard_private, pg_temp as $$
begin
  perform mark_awaiting(array(select row_id from dependencies where after_id = new.id));
  return null;
end $$;

create or replace trigger done_changed after update of state on rows for each row
when ((old.state = 'done') <> (new.state = 'done')) execute function on_done_changed();

-- An import adds its rows off the lock, where the writes since event `mark` could not see them. This catches them up.
create or replace function mark_awaiting_since(mark bigint) returns void language sql as $$
  select mark_awaiting(array(
    select d.row_id from (select distinct row_id from events
                          where seq > mark and seq <= (select last_event from head) and kind = 'moved') moved
    join dependencies d on d.after_id = moved.row_id))
$$;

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

-- A row's lines in `path_folders`. Two rows overlap, as by `paths_overlap`, if they have a folder in common that is a
-- `whole` path of either. A folder is stored as a hash, since a path may be too long for an index.
create or replace function path_folders_of(target rows) returns setof path_folders language sql stable as $$
  select target.id, hashtextextended(target.repo || ' ' || name, 0), bool_or(name = path), min(place)::integer, target.state
  from unnest(target.paths) with ordinality listed (path, place), unnest(folders_of(path)) name
  where target.repo is not null and target.kind <> 'review' and target.state not in ('done', 'cancelled')
  group by name
$$;

create or replace function keep_path_folders() returns trigger language plpgsql
set search_path = workboard_private, pg_temp
set enable_seqscan = off
as $$
begin
  delete from path_folders where row_id = new.id;
  insert into path_folders select * from path_folders_of(new);
  return null;
end $$;

create or replace trigger paths_added after insert on rows for each row
when (new.paths <> '{}') execute function keep_path_folders();

create or replace trigger paths_changed after update of paths, state, repo, kind on rows for each row
when (old.paths || new.paths <> '{}'
      and (old.paths, old.state, old.repo, old.kind) is distinct from (new.paths, new.state, new.repo, new.kind))
execute function keep_path_folders();

-- The rows in review whose paths overlap those of `wanted`.
create or replace function overlapping_reviews(wanted rows) returns setof rows language plpgsql stable
set plan_cache_mode = force_generic_plan
set enable_seqscan = off
as $$
begin
  return query select * from rows where id = any (array(
    select f.row_id from path_folders_of(wanted) own,
      lateral (select row_id from path_folders where state = 'in_review' and folder = own.folder and whole >= (not own.whole) offset 0) f));
end $$;

-- The ready rows that a reservation holds back, each perhaps several times: with a row that has the reservation, and
-- the place among its own paths of one that overlaps. It is what `reservation_refusal` says of one row at a time.
-- `among` spares the search of folders that those rows don't touch.
create or replace function overlapped_rows(moment timestamptz, among bigint[] default null)
returns table (row_id bigint, place integer, reserver bigint)
language plpgsql stable
set plan_cache_mode = force_generic_plan
set enable_seqscan = off
set enable_bitmapscan = off
as $$
#variable_conflict use_column
begin
  return query
  with reserved as (
    select folder, min(row_id) as inside, min(row_id) filter (where whole) as around from (
      select folder, whole, row_id from path_folders where state = 'in_review'
      union all
      select f.* from leases l, unnest(held_rows(l.fence)) held,
        lateral (select folder, whole, row_id from path_folders where row_id = held offset 0) f
      where l.ended_at is null and l.expires_at > moment) lines
    where among is null or folder in (select folder from path_folders where row_id = any (among))
    group by folder)
  select w.row_id, w.place, case when w.whole then r.inside else r.around end
  from reserved r, lateral (select row_id, place, whole from path_folders
                            where state = 'ready' and folder = r.folder and whole >= (r.around is null) offset 0) w;
end $$;

-- Derive both afresh, for the board of an earlier release.
create or replace function rebuild_queue() returns void language plpgsql as $$
begin
  perform mark_awaiting(array(select row_id from dependencies union select id from rows where awaiting));
  delete from path_folders;
  insert into path_folders select f.* from rows r, path_folders_of(r) f where r.paths <> '{}';
end $$;

select rebuild_queue();
