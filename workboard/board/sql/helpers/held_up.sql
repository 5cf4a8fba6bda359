-- How much work each row holds up.

-- Whether a wait is for one other row, and is not already among the dependencies.
create or replace function waits_beside_dependencies(wait jsonb) returns boolean language sql immutable as $$
  select wait ->> 'reason' in ('reservation', 'review', 'change') and wait ->> 'awaited' is not null
$$;

-- The pairs of unfinished rows in which one waits for the other: all that lead to `wanted`, or all if that is null.
-- `more` are pairs {waiter, awaited} that are no dependencies.
create or replace function wait_edges(more bigint[], wanted bigint[]) returns table (waiter bigint, awaited bigint)
language plpgsql stable
set plan_cache_mode = force_generic_plan
set enable_seqscan = off
set jit = off
as $$
declare
  behind jsonb := (select jsonb_object_agg(ahead, waiters) from (
    select more[place][2] as ahead, jsonb_agg(more[place][1]) as waiters from generate_subscripts(more, 1) place group by 1) grouped);
begin
  if wanted is null then
    return query select other, r.id from rows r, lateral waiters_of(r.id, behind) other where r.state = any (unfinished_states());
    return;
  end if;
  return query
  with recursive reached (id) as (
    select unnest(wanted) union select other from reached, lateral waiters_of(reached.id, behind) other)
  select other, reached.id from reached, lateral waiters_of(reached.id, behind) other;
end $$;

-- A campaign is no work of its own, and counts only where other work comes after it.
create or replace function waiters_of(ahead bigint, behind jsonb) returns setof bigint language sql stable as $$
  select d.row_id from dependencies d where d.after_id = ahead and (select state from rows where id = d.row_id) not in ('done', 'cancelled')
  union all
  select jsonb_array_elements_text(behind -> ahead::text)::bigint where behind ? ahead::text
  union all
  select c.id from rows r, lateral (select id, kind, state from rows where id = r.parent offset 0) c
  where r.id = ahead and c.kind = 'campaign' and c.state not in ('done', 'cancelled')
    and exists (select from dependencies where after_id = c.id offset 0)
$$;

-- How many unfinished rows wait for a row, directly or not. Rows that nothing waits for are left out.
--
-- A walk from every row would be quadratic on a chain. This is one pass upwards from the last waiters, in which each
-- row hands on those behind it. A row that waits for one other hands on a count. One that waits for several could be
-- reached twice, so it hands on a bit string, with a bit of its own for each row in its count.
create or replace function rows_held_up(more bigint[], wanted bigint[]) returns table (row_id bigint, total bigint)
language plpgsql stable
set jit = off
as $$
declare
  waiters bigint[];
  awaiteds bigint[];
  nodes bigint[];
  first_edge integer[];  -- with `next_edge`, a linked list of each node's edges
  next_edge integer[];
  pending integer[];     -- its waiters that have not handed on yet
  counts integer[];
  bits bit varying[];
  no_bits bit varying;
  bits_used integer := 0;
  handed_count integer;
  handed_bits bit varying;
  stack integer[];
  top integer;
  node integer;
  ahead integer;
  edge integer;
begin
  with edges as materialized (select * from wait_edges(more, wanted))
  select array_agg(waiter), array_agg(awaited), array(select waiter from edges union select awaited from edges order by 1)
  into waiters, awaiteds, nodes from edges;
  if waiters is null then
    return;
  end if;

  first_edge := array_fill(0, array[cardinality(nodes)]);
  pending := first_edge;
  counts := first_edge;
  bits := array_fill(null::bit varying, array[cardinality(nodes)]);
  no_bits := repeat('0', cardinality(nodes))::bit varying;
  for each_edge in 1 .. cardinality(waiters) loop
    node := width_bucket(waiters[each_edge], nodes);
    ahead := width_bucket(awaiteds[each_edge], nodes);
    next_edge[each_edge] := first_edge[node];
    first_edge[node] := each_edge;
    pending[ahead] := pending[ahead] + 1;
  end loop;

  stack := array(select place from unnest(pending) with ordinality p (count, place) where count = 0);
  top := cardinality(stack);
  while top > 0 loop
    node := stack[top];
    top := top - 1;
    edge := first_edge[node];
    handed_count := counts[node] + 1;
    handed_bits := bits[node];
    if handed_bits is not null then
      counts[node] := counts[node] + bit_count(handed_bits);
      bits[node] := null;
    end if;
    if next_edge[edge] > 0 then
      for place in bits_used .. bits_used + handed_count - 1 loop
        handed_bits := set_bit(coalesce(handed_bits, no_bits), place, 1);
      end loop;
      bits_used := bits_used + handed_count;
      handed_count := 0;
    end if;
    while edge > 0 loop
      ahead := width_bucket(awaiteds[edge], nodes);
      counts[ahead] := counts[ahead] + handed_count;
      if handed_bits is not null then
        bits[ahead] := coalesce(bits[ahead] | handed_bits, handed_bits);
      end if;
      pending[ahead] := pending[ahead] - 1;
      if pending[ahead] = 0 then
        top := top + 1;
        stack[top] := ahead;
      end if;
      edge := next_edge[edge];
    end loop;
  end loop;

  -- The pass never gets to rows on a cycle. They count what they were handed, and one for each waiter that is left.
  return query
  select id, held from unnest(nodes, counts, pending, bits) u (id, counted, left_over, handed),
       lateral (select counted + left_over + coalesce(bit_count(handed), 0) as held) summed
  where held > 0;
end $$;
