-- The page's columns: a state each, with the held rows apart from the ready ones. The filters are those of `ls`.
create or replace function read_columns(actor text, args jsonb) returns jsonb language plpgsql stable
set plan_cache_mode = force_custom_plan
as $$
declare
  only_repo text := args ->> 'repo';
  only_kind text := args ->> 'kind';
  with_labels text[] := texts(args -> 'labels');
  most integer := args ->> 'most';
  skip integer := args ->> 'skip';
  among bigint[];
  held bigint[];
  lane text;
  page bigint[];
  total bigint;
  columns jsonb[] := '{}';
begin
  if not exists (select from repos where name = only_repo) then
    perform check_repo(only_repo);
  end if;
  if args ->> 'words' is not null or with_labels <> '{}' then
    among := (find_rows(args || '{"states": ["inbox", "ready", "in_review", "blocked", "done", "cancelled"]}')).page;
  end if;
  held := array(select unnest(l.rows) from workboard.leases l);
  held := array(select id from filtered_rows(only_repo, only_kind, '{}', among, false, '{}', null)
                where id = any (held) and state = 'ready' order by priority, id);

  foreach lane in array texts(args -> 'columns') loop
    if lane = 'held' then
      page := held[skip + 1 : skip + most];
    elsif lane in ('done', 'cancelled') then
      page := array(select id from filtered_rows(only_repo, only_kind, '{}', among, false, '{}', null)
                    where state = lane order by finished_at desc offset skip limit most);
    else
      page := array(select id from filtered_rows(only_repo, only_kind, '{}', among, false, '{}', null)
                    where state = lane and id <> all (held) order by priority, id offset skip limit most);
    end if;

    if among is null then
      select coalesce(sum(count), 0) into total from tallies
      where state = lane and repo = coalesce(only_repo, repo) and kind = coalesce(only_kind, kind);
    else
      select count(*) into total from rows where id = any (among) and state = lane;
    end if;
    total := case lane when 'held' then cardinality(held) when 'ready' then total - cardinality(held) else total end;
    columns := columns || jsonb_build_object('name', lane, 'total', total, 'rows', rows_json(page));
  end loop;
  return jsonb_build_object('columns', columns);
end $$;

-- What lies around a row: its latest events, its family, and the rows up to `args.steps` before and after it.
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
    'events', array(select to_jsonb(e) || jsonb_build_object('data', data - 'was') from events e
                    where row_id = centre.id order by seq desc limit most));
end $$;
