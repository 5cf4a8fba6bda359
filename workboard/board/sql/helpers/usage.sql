-- Usage is counted on the seat's machine, and stored by lease. The view `usage` shares it out among the lease's rows.

-- Store what one conversation has used so far under some of its seat's leases. These are totals, so it is safe to repeat.
-- This is no verb, because usage is no change to the work and must not queue for the head lock.
create or replace function workboard.record_usage(given jsonb) returns void
language plpgsql security definer
set search_path = workboard_private, pg_temp
set lock_timeout = '20s'
as $$
declare
  counted record;
begin
  perform pg_advisory_xact_lock(hashtext('workboard usage'), hashtext(given ->> 'conversation'));
  -- A fence alone could be another board's, or from before a restore.
  for counted in
    select l.fence, g.models from jsonb_to_recordset(given -> 'leases') g (fence bigint, granted_at timestamptz, models jsonb)
    join leases l on (l.fence, l.granted_at, l.seat) = (g.fence, g.granted_at, given ->> 'seat')
  loop
    delete from lease_usage where fence = counted.fence and conversation = given ->> 'conversation';
    insert into lease_usage
    select counted.fence, given ->> 'conversation', m.key, u.input_tokens, u.cached_tokens, u.output_tokens, round(u.cost_usd, 8)
    from jsonb_each(counted.models) m, jsonb_populate_record(null::lease_usage, m.value) u;
  end loop;
end $$;

-- What these rows used, with their reviews: the sum of what is known. Each key is null if nothing is.
create or replace function usage_of(wanted bigint[]) returns jsonb language plpgsql stable
set plan_cache_mode = force_generic_plan -- the scorecard asks for each change, and planning takes longer than running
set enable_seqscan = off
set jit = off
as $$
declare
  counted bigint[] := wanted || array(select review_id from review_requests where row_id = any (wanted));
begin
  return (select jsonb_build_object('input_tokens', sum(input_tokens), 'cached_tokens', sum(cached_tokens),
                                    'output_tokens', sum(output_tokens), 'cost_usd', sum(cost_usd))
          from workboard.usage where row_id = any (counted));
end $$;

-- The model that wrote the most under a lease; else the one that the roster gives its seat.
create or replace function model_of(lease leases) returns text language plpgsql stable as $$
begin
  return coalesce((select model from lease_usage where fence = lease.fence and model <> ''
                   group by model order by sum(output_tokens) desc nulls last, model limit 1),
                  (select model from seats where name = lease.seat));
end $$;

-- How each change has fared: those merged since then, and those sent back since then. It goes by the rows, which keep
-- their head when they are done, since an export and an earlier release's board have no record of a finished change.
-- A change is credited to the first attempt that handed it in, or if nobody took it, to the seat that moved it.
create or replace function change_results(since timestamptz)
returns table (rows bigint[], repo text, vendor text, model text, merged_at timestamptz, first_verdict text,
               returns bigint, causes text[], cycle_time interval, tokens bigint, cost_usd numeric)
language sql stable as $$
  with members as (
    select id, repo, head_commit, finished_at from rows
    where state = 'done' and finished_at >= since and head_commit is not null
    union all
    select id, repo, head_commit, null from rows where state = 'cancelled' and finished_at >= since and head_commit is not null
    union all
    select r.id, r.repo, r.head_commit, null from changes c join change_rows m on m.change_id = c.id join rows r on r.id = m.row_id
    where c.state = 'open' and r.state not in ('done', 'cancelled')
  ), grouped as (
    select array_agg(id order by id) as ids, array_agg(id order by id) filter (where finished_at is not null) as merged_ids,
           repo, max(finished_at) as merged_at
    from members group by repo, head_commit
  )
  select coalesce(c.merged_ids, c.ids), c.repo, s.vendor, model_of(author.lease), c.merged_at,
         (select decision from verdicts where row_id = any (c.ids) order by id limit 1), back.returns, back.causes,
         c.merged_at - (select min(l.granted_at) from holds h join leases l using (fence)
                        where h.row_id = any (c.ids) and is_attempt(h.outcome, h.reason)),
         (select sum(part) from unnest(array[u.input_tokens, u.cached_tokens, u.output_tokens]) part)::bigint, u.cost_usd
  from grouped c
       left join lateral (select l as lease from holds h join leases l using (fence)
                          where h.row_id = any (c.ids) and is_attempt(h.outcome, h.reason)
                          order by h.left_in in ('in_review', 'done') is not true, fence limit 1) author on true,
       lateral (select vendor from seats where name = coalesce((author.lease).seat, (
                  select seat from events where row_id = any (c.ids) and kind = 'moved' and data ->> 'to' in ('in_review', 'done')
                  order by seq limit 1))) s,
       lateral (select count(distinct seq) as returns, coalesce(array_agg(cause), '{}') as causes
                from events e, jsonb_array_elements_text(e.data -> 'causes') cause
                where e.row_id = any (c.ids) and e.kind = 'returned' and (c.merged_at is not null or e.at >= since)) back,
       jsonb_populate_record(null::lease_usage, usage_of(c.ids)) u
  where c.merged_at is not null or back.returns > 0
$$;

-- A function in a view runs with the reader's rights, and readers can't see the tables that this one reads.
create or replace function scorecard_since(since timestamptz)
returns table (vendor text, model text, merged bigint, reviewed bigint, approved_first bigint, returns bigint,
               returns_by_cause jsonb, median_time interval, tokens_per_change bigint, cost_per_change numeric)
language sql stable security definer
set search_path = workboard_private, pg_temp
set jit = off
as $$
  with results as (select * from change_results(since))
  select vendor, model, count(merged_at), count(first_verdict), count(*) filter (where first_verdict = 'approve'),
         sum(returns)::bigint,
         (select coalesce(jsonb_object_agg(cause, count), '{}') from (
            select cause, count(*) from results same, unnest(same.causes) cause
            where same.vendor = r.vendor and same.model is not distinct from r.model group by cause) counted),
         percentile_cont(0.5) within group (order by cycle_time),
         (avg(tokens) filter (where merged_at is not null))::bigint,
         round(avg(cost_usd) filter (where merged_at is not null), 4)
  from results r group by vendor, model order by vendor, model
$$;
