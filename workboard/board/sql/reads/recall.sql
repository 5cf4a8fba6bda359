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

-- The rows in the trees under `roots` that have children. Few rows have, so the walk is short however large the trees.
create or replace function parents_under(roots bigint[]) returns bigint[] language plpgsql stable as $$
declare
  below jsonb;
begin
  with recursive parents (id) as (
    select min(parent) from rows
    union all select (select min(parent) from rows where parent > p.id) from parents p where p.id is not null)
  select jsonb_object_agg(above, ids) into below from (
    select (select parent from rows r where r.id = p.id) as above, jsonb_agg(id) as ids from parents p group by 1) grouped
  where above is not null;
  return array(with recursive tree (id) as (
                 select unnest(roots) union select jsonb_array_elements_text(below -> t.id::text)::bigint from tree t)
               select id from tree);
end $$;

-- The rows of the trees under `roots` to list, and `totals` for all. `args.finished` of the finished ones are listed.
-- If more than `args.most` are unfinished, each of four parts lists a quarter of that, so that none crowds out another.
-- `args.unplanned` lists only the rows whose next step can't follow from their state.
create or replace function campaign_page(roots bigint[], parents bigint[], held bigint[], args jsonb, out listed bigint[], out totals jsonb)
language plpgsql stable
set plan_cache_mode = force_custom_plan  -- which looks ids up in a hash table
set enable_seqscan = on
set work_mem = '64MB'
as $$
begin
  with members as materialized (
    select id, state, priority, id = any (roots) as root, id = any (held) as is_held, state = 'blocked' or awaiting as blocked,
           case when state in ('done', 'cancelled') then 0 when id = any (held) or state = 'in_review' then 1
                when kind = 'campaign' or id = any (roots) then 2 when state = 'blocked' or awaiting then 3 else 4 end as part
    from rows where parent = any (parents) or id = any (roots)),
  counted as (select state, part, blocked, count(*) from members group by 1, 2, 3),
  share as (select case when sum(count) > (args ->> 'most')::bigint then ((args ->> 'most')::bigint + 3) / 4 end as most
            from counted where part > 0)
  select array(
           select id from unnest('{1, 2, 3, 4}'::integer[]) wanted, lateral (
             select id from members
             where part = wanted and not (coalesce((args ->> 'unplanned')::boolean, false) and state = 'ready' and part > 2)
             order by is_held desc, root desc, state <> 'blocked', state <> 'ready', priority, id limit (select most from share)) firsts
           union all (select id from members where part = 0 order by root desc, id desc limit (args ->> 'finished')::integer)),
         jsonb_build_object(
           'counts', (select coalesce(jsonb_object_agg(state, count), '{}') from (select state, sum(count) as count from counted group by 1) t),
           'in_flight', (select coalesce(sum(count), 0) from counted where part = 1),
           'blocked', (select coalesce(sum(count), 0) from counted where part > 0 and blocked),
           'whole', (select most is null from share))
  into listed, totals;
end $$;

-- The tree under `args.id`, or else under every unfinished campaign, along with the rows that the caller holds.
-- Their open review rows are listed too.
create or replace function read_campaign(actor text, args jsonb) returns jsonb language plpgsql stable
set plan_cache_mode = force_generic_plan
set enable_seqscan = off
as $$
declare
  held bigint[] := array(select unnest(held_rows(fence)) from leases where ended_at is null and expires_at > clock());
  roots bigint[];
  listed bigint[];
  totals jsonb;
begin
  if args ->> 'id' is not null then
    roots := array[(known_row((args ->> 'id')::bigint)).id];
  else
    roots := array(select id from rows where kind = 'campaign' and state = any (unfinished_states())
                   union select row_id from workboard.ledger where seat = actor and ledger.held);
  end if;
  select * into listed, totals from campaign_page(roots, parents_under(roots), held, args);
  return totals || jsonb_build_object(
    'crowded', (select coalesce(jsonb_object_agg(id, refusal ->> 'message') filter (where refusal is not null), '{}')
                from (select id from rows where id = any (listed) and state = 'ready' and not awaiting and kind <> 'campaign'
                        and repo is not null and id <> all (held)) unheld,
                     capacity_refusal(array[id]) refusal),
    'rows', threads_json(array(select id from open_reviews(listed) where id <> all (listed))
                         || array(select unnest(listed) order by 1)));
end $$;
