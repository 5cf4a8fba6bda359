-- What top and the page show beside the needs. A client of schema level 2 gives `args.most`, and gets the needs that it knows.
create or replace function read_overview(actor text, args jsonb) returns jsonb language plpgsql stable as $$
declare
  most integer := args ->> 'most';
begin
  return jsonb_build_object(
    'now', clock(),
    'needs', case when most is not null then array(
      select to_jsonb(q) from (select *, row_number() over (partition by need order by row_id desc) as place from workboard.operator_queue) q
      where need in ('question', 'root', 'human_review', 'stall') and place <= most) end,
    'seats', array(select to_jsonb(s) from workboard.seats s),
    'leases', array(
      select to_jsonb(l) || jsonb_build_object(
        'title', (select title from briefs where row_id = l.rows[1]),
        'term', (select extract(epoch from term) from leases where fence = l.fence))
      from workboard.leases l order by l.expires_at),
    'counts', array(
      select jsonb_build_object('repo', repo, 'counts', jsonb_object_agg(state, rows))
      from (select repo, state, sum(rows) as rows from workboard.row_counts group by 1, 2) c group by repo order by repo));
end $$;

create or replace function read_board_time(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('now', clock())
$$;

-- The last `args.days` days of `throughput` and `gate_refusals`, counted off the indexes.
create or replace function read_trends(actor text, args jsonb) returns jsonb language plpgsql stable
set timezone = 'UTC'
set plan_cache_mode = force_custom_plan
as $$
declare
  today timestamptz := date_trunc('day', clock());
  first_day timestamptz := today - make_interval(days => (args ->> 'days')::integer - 1);
begin
  return jsonb_build_object(
    'done', array(
      select jsonb_build_object('day', day::date, 'rows', (
        select count(*) from workboard.cycle_times where finished_at >= day and finished_at < day + interval '1 day'))
      from generate_series(first_day, today, interval '1 day') day),
    'gates', array(
      select jsonb_build_object('gate', gate, 'refused', count(*) filter (where outcome = 'refused'),
                                'stopped', count(*) filter (where outcome = 'stopped'))
      from dispatches d where at >= first_day and outcome in ('refused', 'stopped')
        and not exists (select from rows r where r.id = d.row_id and probed_seat(r) is not null)
      group by gate order by count(*) desc, gate));
end $$;
