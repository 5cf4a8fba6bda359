-- These fire for raw SQL too, which has its own search path, so they name their schema.

create or replace function forbid_rewriting_events() returns trigger language plpgsql as $$
begin
  raise 'the event log is append-only';
end $$;

create or replace trigger append_only before update or delete or truncate on events
for each statement execute function forbid_rewriting_events();

create or replace function keep_tallies() returns trigger language plpgsql as $$
begin
  if tg_op = 'INSERT' then
    insert into workboard_private.tallies as t
    select state, coalesce(repo, ''), kind, count(*) from new_rows group by 1, 2, 3
    on conflict (state, repo, kind) do update set count = t.count + excluded.count;
  elsif tg_op = 'DELETE' then
    insert into workboard_private.tallies as t
    select state, coalesce(repo, ''), kind, -count(*) from old_rows group by 1, 2, 3
    on conflict (state, repo, kind) do update set count = t.count + excluded.count;
  else
    insert into workboard_private.tallies as t
    select state, coalesce(repo, ''), kind, sum(change)
    from (select state, repo, kind, 1 as change from new_rows union all select state, repo, kind, -1 from old_rows) changes
    group by 1, 2, 3 having sum(change) <> 0
    on conflict (state, repo, kind) do update set count = t.count + excluded.count;
  end if;
  return null;
end $$;

-- An import inserts rows off the lock, where it must not hold a tally that the next writer needs. It calls `add_tallies`.
create or replace trigger tally_inserts after insert on rows referencing new table as new_rows for each statement
when (current_setting('workboard.tally_later', true) is distinct from 'on') execute function keep_tallies();

create or replace function add_tallies(counts jsonb) returns void language sql as $$
  insert into tallies as t select * from jsonb_populate_recordset(null::tallies, nullif(counts, 'null'))
  on conflict (state, repo, kind) do update set count = t.count + excluded.count
$$;

create or replace trigger tally_updates after update on rows referencing old table as old_rows new table as new_rows
for each statement execute function keep_tallies();

create or replace trigger tally_deletes after delete on rows referencing old table as old_rows
for each statement execute function keep_tallies();

-- Punctuation becomes spaces so that "auth" finds "src/auth.py". A tsvector holds at most 1 MB, hence the cut.
create or replace function search_vector(title text, body text) returns tsvector language sql immutable
return setweight(to_tsvector('english', translate(title, '/._-<>@', '       ')), 'A')
       || to_tsvector('english', translate(left(body, 100000), '/._-<>@', '       '));

create or replace function keep_search() returns trigger language plpgsql as $$
begin
  new.search := workboard_private.search_vector(new.title, new.body);
  return new;
end $$;

-- Not a generated column, so that an import can bring vectors that it made off the board's lock.
create or replace trigger search_inserts before insert on briefs
for each row when (new.search is null) execute function keep_search();

create or replace trigger search_updates before update of title, body on briefs
for each row execute function keep_search();
