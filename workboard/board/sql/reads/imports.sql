-- The last event and row so far. An import reads this first, and `verb_import` looks for what has happened since.
create or replace function read_import_mark(actor text, args jsonb) returns jsonb language plpgsql stable as $$
begin
  perform check_repo(args ->> 'repo');
  return (select jsonb_build_object('event', last_event, 'row', (select coalesce(max(id), 0) from rows)) from head);
end $$;

-- The rows that earlier imports made of `args.source_ids`: as they are now, and as import left them.
create or replace function read_imported(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('rows', array(
    select jsonb_build_object(
      'id', r.id, 'source_id', r.source_id, 'state', r.state, 'reason', r.reason, 'evidence', r.evidence,
      'waiver', r.brief_waiver, 'finished_at', r.finished_at,
      'taken', (select true from holds where row_id = r.id limit 1) is not null,
      'moved', (select true from events where row_id = r.id and kind = 'moved' and not data ? 'import' limit 1) is not null,
      'now', (select jsonb_build_object(
                'title', title, 'body', encode(sha256(convert_to(body, 'UTF8')), 'hex'), 'kind', r.kind,
                'priority', r.priority, 'labels', r.labels, 'repo', r.repo, 'parent', r.parent, 'not_before', r.not_before,
                'after', array(select after_id from dependencies where row_id = r.id))
              from briefs where row_id = r.id),
      'baseline', o.baseline, 'baseline_parent', o.parent, 'baseline_after', o.after)
    from rows r, lateral (select * from origins where row_id = r.id and format = args ->> 'format' limit 1) o
    where r.source_id = any (texts(args -> 'source_ids')) order by r.id))
$$;

create or replace function read_edges(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object(
    'after', array(select jsonb_build_array(row_id, after_id) from dependencies),
    'parents', array(select jsonb_build_array(id, parent) from rows where parent is not null))
$$;
