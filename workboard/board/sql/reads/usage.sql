-- A seat's leases that ended in the last `args.seconds`, or are live, with ages by the board's clock.
create or replace function read_recent_leases(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('leases', array(
    select jsonb_build_object('fence', fence, 'granted_at', granted_at, 'instance', instance,
      'age', extract(epoch from clock() - granted_at),
      'ended_ago', extract(epoch from clock() - coalesce(ended_at, case when expires_at <= clock() then expires_at end)))
    from (select * from leases where seat = args ->> 'seat' order by fence desc limit 1000) latest
    where coalesce(ended_at, expires_at) > clock() - make_interval(secs => (args ->> 'seconds')::float)
      and outcome is distinct from 'abandoned'
    order by fence))
$$;

-- The attempts at a row, each with what it used and the conversations in which it was made.
create or replace function read_attempts(actor text, args jsonb) returns jsonb language plpgsql stable as $$
declare
  wanted bigint := (known_row((args ->> 'id')::bigint)).id;
begin
  return jsonb_build_object('attempts', array(
    select jsonb_build_object(
      'fence', fence, 'seat', l.seat, 'started_at', l.granted_at, 'left_in', h.left_in,
      'ended_at', coalesce(h.ended_at, case when l.expires_at <= clock() then l.expires_at end),
      'outcome', coalesce(h.outcome, case when l.expires_at <= clock() then 'expired' end),
      'models', u.models, 'usage', to_jsonb(u) - 'models',
      'conversations', array(select distinct conversation from lease_usage where fence = l.fence))
    from holds h join leases l using (fence),
         lateral (select coalesce(array_agg(model order by model) filter (where model is not null), '{}') as models,
                         sum(input_tokens) as input_tokens, sum(cached_tokens) as cached_tokens,
                         sum(output_tokens) as output_tokens, sum(cost_usd) as cost_usd
                  from workboard.usage where row_id = wanted and fence = l.fence) u
    where h.row_id = wanted and is_attempt(h.outcome, h.reason) order by fence));
end $$;

create or replace function read_scorecard(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('lines', array(
    select to_jsonb(s) || jsonb_build_object('median_time', extract(epoch from median_time))
    from scorecard_since((args ->> 'since')::timestamptz) s))
$$;

create or replace function read_merged(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('lines', array(
    select to_jsonb(c) || jsonb_build_object('cycle_time', extract(epoch from cycle_time),
                                             'title', (select title from briefs where row_id = c.rows[1]))
    from change_results((args ->> 'since')::timestamptz) c where merged_at is not null order by merged_at))
$$;
