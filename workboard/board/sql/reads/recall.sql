-- What a seat that remembers nothing reads first.

-- The seat's own and those saved for everyone, newest first.
create or replace function read_memories(actor text, args jsonb) returns jsonb language sql stable as $$
  with mine as (select * from memories where seat = actor or everyone)
  select jsonb_build_object(
    'total', (select count(*) from mine),
    'memories', array(select to_jsonb(m) from mine m order by id desc limit (args ->> 'limit')::integer))
$$;

-- The newest note that starts with "next:", unless the row has changed state since, other than for a question.
create or replace function written_next_step(target bigint) returns text language plpgsql stable as $$
begin
  return (select regexp_replace(text, '^\s*next( steps?)?:\s*', '', 'i') from notes
          where row_id = target and text ~* '^\s*next( steps?)?:\s*\S'
            and at >= coalesce((select at from events where row_id = target and kind = 'moved' and not data ? 'question'
                                order by seq desc limit 1), '-infinity')
          order by id desc limit 1);
end $$;

-- Rows as a list shows them, with what carries each on.
create or replace function threads_json(wanted bigint[]) returns jsonb[] language plpgsql stable as $$
begin
  return array(
    select shown || jsonb_build_object('next_step', written_next_step(id), 'questions', open_questions(id),
                                       'reviews', (select row_id from review_requests where review_id = id))
    from jsonb_array_elements(rows_json(wanted)) with ordinality listed (shown, place), cast(shown ->> 'id' as bigint) id
    order by place);
end $$;

-- `lapsed` are the unfinished rows that the seat's last lease lost by expiry and that nobody has taken since.
create or replace function read_prime(actor text, args jsonb) returns jsonb language plpgsql stable as $$
declare
  most integer := args ->> 'limit';
  held bigint[] := array(select row_id from workboard.ledger where seat = actor order by held desc, row_id);
begin
  return jsonb_build_object(
    'rows', threads_json(held[:most]),
    'total', cardinality(held),
    'phases', (select coalesce(jsonb_object_agg(row_id, phase), '{}') from workboard.ledger where seat = actor),
    'lapsed', array(
      select jsonb_build_object('row', r.id, 'unit', nullif(l.unit, ''), 'worktree', case when l.worktree_ready then l.worktree end)
      from (select * from leases where seat = actor order by fence desc limit most) l
      join holds h using (fence) join rows r on r.id = h.row_id
      where l.expires_at <= clock() and coalesce(h.outcome, 'expired') = 'expired' and r.state in ('ready', 'blocked')
        and not exists (select from holds later where later.row_id = r.id and later.fence > l.fence)
      order by r.id limit most),
    'counts', (select coalesce(jsonb_object_agg(state, count), '{}')
               from (select state, sum(count) as count from tallies group by state) t),
    'campaigns', (select coalesce(sum(count), 0) from tallies where kind = 'campaign' and state not in ('done', 'cancelled')),
    'questions', (select coalesce(sum(count), 0) from tallies where kind = 'question' and state not in ('done', 'cancelled')));
end $$;

-- The tree under `args.id`, or else under every unfinished campaign, along with the rows that the caller holds.
-- Their open review rows are listed too. Finished rows are counted, and listed only as far as the limit leaves room.
create or replace function read_campaign(actor text, args jsonb) returns jsonb language plpgsql stable as $$
declare
  roots bigint[];
  members bigint[];
begin
  if args ->> 'id' is not null then
    roots := array[(known_row((args ->> 'id')::bigint)).id];
  else
    roots := array(select id from rows where kind = 'campaign' and state in ('inbox', 'ready', 'in_review', 'blocked')
                   union select row_id from workboard.ledger where seat = actor and held);
  end if;
  members := array(with recursive tree (id) as (
                     select unnest(roots) union select r.id from rows r join tree t on r.parent = t.id)
                   select id from tree);
  return jsonb_build_object(
    'counts', (select coalesce(jsonb_object_agg(state, count), '{}')
               from (select state, count(*) from rows join unnest(members) id using (id) group by state) t),
    'crowded', (select coalesce(jsonb_object_agg(id, refusal ->> 'message') filter (where refusal is not null), '{}')
                from (select id from rows join unnest(members) id using (id)
                      where state = 'ready' and repo is not null and (lease_on(id)).fence is null) unheld,
                     capacity_refusal(array[id]) refusal),
    'rows', threads_json(array(select id from open_reviews(members) where id <> all (members)) || array(
      select id from (
        select id, state, row_number() over (partition by state in ('done', 'cancelled') order by id <> all (roots), id desc) as place
        from rows join unnest(members) id using (id)) ranked
      where state not in ('done', 'cancelled') or place <= (args ->> 'finished')::integer order by id)));
end $$;
