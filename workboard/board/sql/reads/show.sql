create or replace function read_show(actor text, args jsonb) returns jsonb language plpgsql stable as $$
declare
  shown rows := known_row((args ->> 'id')::bigint);
  lease leases := lease_on(shown.id);
begin
  return jsonb_build_object('row', to_jsonb(shown) - 'awaiting' || row_json(shown.id) || jsonb_build_object(
    'lease', case when lease.fence is not null then lease_json(lease) end,
    'change', change_link(shown.id),
    'usage', usage_of(array[shown.id]),
    'after', rows_json(array(select after_id from dependencies where row_id = shown.id order by 1)),
    'before', array(select row_id from dependencies where after_id = shown.id order by 1),
    'children', array(select id from rows where parent = shown.id order by id),
    'links', array(select to_jsonb(l) from links l where row_id = shown.id order by kind, l.target),
    'notes', array(select to_jsonb(n) from notes n where row_id = shown.id order by at, id),
    'attempts', array(
      select jsonb_build_object(
        'seat', l.seat, 'fence', fence, 'started_at', l.granted_at, 'ended_at', coalesce(h.ended_at, l.expires_at),
        'outcome', coalesce(h.outcome, 'expired'), 'left_in', h.left_in, 'reason', h.reason,
        'machine', l.machine,
        'worktree', case when l.worktree_ready then l.worktree end, 'branch', case when l.worktree_ready then l.branch end)
      from holds h join leases l using (fence)
      where h.row_id = shown.id and (h.ended_at is not null or fence is distinct from lease.fence) order by fence))
    || (select jsonb_build_object('body', body, 'extra', extra) from briefs where row_id = shown.id));
end $$;

-- Which of `args.rows` do not exist.
create or replace function read_missing_rows(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('missing', array(
    select wanted from unnest(ids(args -> 'rows')) wanted where not exists (select from rows where id = wanted)))
$$;
