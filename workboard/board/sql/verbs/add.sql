create or replace function verb_add(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  twin briefs;
  new_id bigint;
begin
  perform check_repo(args ->> 'repo');
  perform check_parent(null, (args ->> 'parent')::bigint);
  perform known_row(id) from unnest(ids(args -> 'after')) id;

  -- `similar` are the near matches that the client found. The key catches a twin that was added since it looked.
  if not coalesce((args ->> 'allow_duplicate')::boolean, false) then
    select b.* into twin from briefs b join rows r on r.id = b.row_id
    where (b.title_key = args ->> 'title_key' or b.row_id = any (ids(args -> 'similar')))
      and r.state not in ('done', 'cancelled') and coalesce(r.repo = args ->> 'repo', true)
    order by r.id limit 1;
    if found then
      perform refuse('duplicate', format('row %s looks like the same work: %s', twin.row_id, twin.title),
                     format('Read it: work-task show %s. If yours is different, add --allow-duplicate.', twin.row_id),
                     jsonb_build_object('duplicate_of', twin.row_id));
    end if;
  end if;

  insert into rows (kind, state, priority, repo, labels, parent, paths, shared, brief_waiver, created_by, created_at, updated_at,
                    not_before)
  values (args ->> 'kind', case when (args ->> 'ready')::boolean then 'ready' else 'inbox' end,
          (args ->> 'priority')::smallint, args ->> 'repo', texts(args -> 'labels'), (args ->> 'parent')::bigint,
          texts(args -> 'paths'), coalesce((args ->> 'shared')::boolean, false), args ->> 'waiver', actor, clock(), clock(),
          start_time(args -> 'not_before'))
  returning id into new_id;
  insert into briefs (row_id, title, title_key, body) values (new_id, args ->> 'title', args ->> 'title_key', args ->> 'body');
  perform add_dependencies(new_id, ids(args -> 'after'));

  perform log('added', new_id, actor, jsonb_build_object('title', args -> 'title', 'ready', args -> 'ready'));
  perform log_waiver(actor, new_id, args ->> 'waiver');
  return jsonb_build_object('row', row_json(new_id));
end $$;
