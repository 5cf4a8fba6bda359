-- The page's columns are the states, with the held rows apart from the ready ones. The filters are those of `ls`.
-- With no words or label to match, each column's first rows come straight off an index, and its total from the tallies.
create or replace function whole_columns(args jsonb, held bigint[]) returns table (lane text, page bigint[], total bigint)
language plpgsql stable
set plan_cache_mode = force_custom_plan
as $$
declare
  only_repo text := args ->> 'repo';
  only_kind text := args ->> 'kind';
  most integer := args ->> 'most';
  skip integer := args ->> 'skip';
begin
  held := array(select id from filtered_rows(only_repo, only_kind, '{}', held, false, '{}', null) order by priority, id);
  foreach lane in array texts(args -> 'columns') loop
    select coalesce(sum(count), 0) into total from tallies
    where state = lane and repo = coalesce(only_repo, repo) and kind = coalesce(only_kind, kind);
    total := case lane when 'held' then cardinality(held) when 'ready' then total - cardinality(held) else total end;
    if lane = 'held' then
      page := held[skip + 1 : skip + most];
    elsif lane in ('done', 'cancelled') then
      page := array(select id from filtered_rows(only_repo, only_kind, '{}', null, false, '{}', null)
                    where state = lane order by finished_at desc, id desc offset skip limit most);
    else
      page := array(select id from filtered_rows(only_repo, only_kind, '{}', null, false, '{}', null)
                    where state = lane and id <> all (held) order by priority, id offset skip limit most);
    end if;
    return next;
  end loop;
end $$;

-- One search, dealt out among the columns in the order that `ls` would give.
create or replace function matching_columns(args jsonb, held bigint[]) returns table (lane text, page bigint[], total bigint)
language sql stable as $$
  select case when id = any (held) then 'held' else r.state end,
         (array_agg(id order by place))[(args ->> 'skip')::integer + 1 : (args ->> 'skip')::integer + (args ->> 'most')::integer],
         count(*)
  from find_rows(args) found, unnest(found.page) with ordinality matched (id, place) join rows r using (id)
  group by 1
$$;

-- When a row last went into review. One that was imported in review has no such event.
create or replace function in_review_since(wanted bigint) returns timestamptz language plpgsql stable as $$
begin
  return (select coalesce((select max(entered_at) from workboard.review_waits where row_id = wanted), updated_at)
          from rows where id = wanted and state = 'in_review');
end $$;

create or replace function read_columns(actor text, args jsonb) returns jsonb language plpgsql stable as $$
declare
  held bigint[] := array(select id from rows where id = any (array(select unnest(l.rows) from workboard.leases l)) and state = 'ready');
  matching boolean := args ->> 'words' is not null or texts(args -> 'labels') <> '{}';
begin
  if not exists (select from repos where name = args ->> 'repo') then
    perform check_repo(args ->> 'repo');
  end if;
  return jsonb_build_object('columns', array(
    select jsonb_build_object(
      'name', lane, 'total', coalesce(total, 0), 'rows', rows_json(page),
      'in_review_since', case when lane = 'in_review' then array(select in_review_since(id) from unnest(page) id) else '{}' end)
    from unnest(texts(args -> 'columns')) with ordinality wanted (lane, place)
    left join (select * from matching_columns(args, held) where matching
               union all select * from whole_columns(args, held) where not matching) filled using (lane)
    order by place));
end $$;

-- What lies around a row: its family, and the rows up to `args.steps` before and after it.
create or replace function read_surroundings(actor text, args jsonb) returns jsonb language plpgsql stable as $$
declare
  centre rows := known_row((args ->> 'id')::bigint);
  most integer := args ->> 'most';
  earlier bigint[] := array[centre.id];
  later bigint[] := array[centre.id];
  near bigint[] := array[centre.id];
begin
  for step in 1 .. (args ->> 'steps')::integer loop
    earlier := array(select distinct after_id from dependencies where row_id = any (earlier) and after_id <> all (near)
                     order by 1 limit (args ->> 'width')::integer);
    later := array(select distinct row_id from dependencies where after_id = any (later) and row_id <> all (near)
                   order by 1 limit (args ->> 'width')::integer);
    near := near || earlier || later;
  end loop;
  return jsonb_build_object(
    'now', clock(),
    'rows', rows_json(near),
    'edges', array(select array[after_id, row_id] from dependencies where row_id = any (near) and after_id = any (near)
                   order by after_id, row_id),
    'parent', row_json(centre.parent),
    'children', rows_json(array(select id from rows where parent = centre.id order by id limit most)),
    'in_review_since', in_review_since(centre.id));
end $$;
