-- Punctuation is treated as it is by `search_vector`.
create or replace function search_for(words text) returns tsquery language sql immutable as $$
  select plainto_tsquery('english', translate(words, '/._-<>@', '       '))
$$;

-- These two are inlined and planned with their arguments known, so each filter that is null costs nothing.
create or replace function row_matches(r rows, only_repo text, only_kind text, with_labels text[], among bigint[])
returns boolean language sql stable as $$
  select (only_repo is null or r.repo = only_repo) and (only_kind is null or r.kind = only_kind)
     and has_labels(r.labels, with_labels) and (among is null or r.id = any (among))
$$;

create or replace function filtered_rows(only_repo text, only_kind text, with_labels text[], among bigint[],
                                         free boolean, closed text[], moment timestamptz)
returns setof rows language sql stable as $$
  select * from rows r
  where (not free or id in (select id from free_rows(closed, moment))) and row_matches(r, only_repo, only_kind, with_labels, among)
$$;

create or replace function find_rows(args jsonb, out page bigint[], out total bigint) language plpgsql stable
set plan_cache_mode = force_custom_plan
set work_mem = '64MB'  -- so that the matches on a large board fit in memory
set random_page_cost = 1.1  -- the board is in memory: look a few matches up, and don't read a whole index
as $$
declare
  states text[] := texts(args -> 'states');
  only_repo text := args ->> 'repo';
  only_kind text := args ->> 'kind';
  with_labels text[] := texts(args -> 'labels');
  free boolean := coalesce((args ->> 'free')::boolean, false);
  words text := args ->> 'words';
  most bigint := args ->> 'limit';
  moment timestamptz := clock();
  closed text[] := '{}';
  among bigint[];
  query tsquery;
begin
  if not exists (select from repos where name = only_repo) then
    perform check_repo(only_repo);
  end if;
  if free then
    closed := full_repos();
  end if;
  if args ->> 'holder' is not null then
    among := array(select row_id from leases l join holds h using (fence)
                   where l.seat = args ->> 'holder' and l.ended_at is null and l.expires_at > moment and h.ended_at is null);
  end if;
  if args ->> 'parent' is not null then
    perform known_row((args ->> 'parent')::bigint);
    among := array(select id from rows where parent = (args ->> 'parent')::bigint and (among is null or id = any (among)));
  end if;

  if words is not null then
    query := search_for(words);
    -- Words such as "the" or "C++" may leave nothing to search the index for.
    with hits as (
      select row_id, ts_rank(search, query) as rank from briefs where numnode(query) > 0 and search @@ query
      union all select row_id, 0 from briefs where numnode(query) = 0 and strpos(lower(title), lower(words)) > 0
      union all select id, 2 from rows where source_id is not null and lower(source_id) = lower(words)
      union all select id, 3 from rows where id = substring(words from '^#?([0-9]{1,18})$')::bigint
    ), matches as (
      select r.id, r.priority, h.rank from (select row_id, max(rank) as rank from hits group by 1) h
      join filtered_rows(only_repo, only_kind, with_labels, among, free, closed, moment) r on r.id = h.row_id
      where r.state = any (states))
    select array(select id from matches order by rank desc, priority, id limit most), (select count(*) from matches)
    into page, total;
  elsif free then
    -- One pass in the queue's order, for both the page and the total.
    page := array(select id from free_rows(closed, moment) r
                  where 'ready' = any (states) and row_matches(r, only_repo, only_kind, with_labels, among) order by priority, id);
    total := cardinality(page);
    page := page[:least(most, total)];
  else
    -- The first rows of each state come straight off an index, and are merged.
    page := array(
      select r.id from unnest(states) wanted, lateral (
        select id, priority from filtered_rows(only_repo, only_kind, with_labels, among, free, closed, moment)
        where state = wanted order by priority, id limit most) r
      order by wanted in ('done', 'cancelled'), r.priority, r.id limit most);
    if with_labels = '{}' and among is null then
      select coalesce(sum(count), 0) into total from tallies
      where state = any (states) and repo = coalesce(only_repo, repo) and kind = coalesce(only_kind, kind);
    else
      select count(*) into total from filtered_rows(only_repo, only_kind, with_labels, among, free, closed, moment)
      where state = any (states);
    end if;
  end if;
end $$;

create or replace function read_ls(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('total', total, 'rows', rows_json(page)) from find_rows(args)
$$;

-- Candidates for the near-duplicate check: unfinished rows whose title has any two of `args.words`, or the only one.
create or replace function read_similar_titles(actor text, args jsonb) returns jsonb language plpgsql stable as $$
declare
  lexemes text[] := array(select format('%L:A', lexeme)
                          from unnest(to_tsvector('english', array_to_string((texts(args -> 'words'))[:4], ' '))));
  query tsquery := (select string_agg(a || ' & ' || b, ' | ') from unnest(lexemes) a, unnest(lexemes) b
                    where a < b or cardinality(lexemes) < 3);
begin
  return jsonb_build_object('rows', array(
    select jsonb_build_object('id', r.id, 'title', b.title) from briefs b join rows r on r.id = b.row_id
    where b.search @@ query and r.state not in ('done', 'cancelled')
    order by abs(length(b.title) - (args ->> 'length')::integer), r.id limit 500));
end $$;
