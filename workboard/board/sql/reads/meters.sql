-- All the evidence for the budget gate, from one snapshot.
create or replace function read_meters(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object(
    'now', clock(),
    -- A machine that has stopped reading no longer has a problem worth telling.
    'meters', (select coalesce(jsonb_agg(m order by m.reader), '[]') from meters m
               where m.data_at is not null or m.read_at > clock() - interval '1 hour'),
    'history', (select coalesce(jsonb_agg(s order by s.data_at), '[]')
                from (select vendor, account, max(data_at) as latest from meters where reader <> '' group by 1, 2) m,
                lateral (select distinct on (date_bin('5 minutes', data_at, m.latest)) *
                         from meter_samples
                         where (vendor, account) = (m.vendor, m.account)
                           and data_at between m.latest - interval '6 hours' and m.latest
                         order by date_bin('5 minutes', data_at, m.latest), data_at) s),
    'rests', array(select to_jsonb(r) || jsonb_build_object('failing', is_failing(r)) from rests r where until > clock() order by until),
    'seats', (select coalesce(jsonb_agg(seat_work(name)), '[]') from seats where active));
$$;

-- How much work a seat has on its way, and when the board last saw it working. A send that never started is no work.
create or replace function seat_work(wanted text) returns jsonb language sql stable as $$
  select jsonb_build_object(
    'seat', wanted,
    'on_its_way', (select count(*) from leases where seat = wanted and ended_at is null and expires_at > clock())
                + (select count(*) from dispatches d where seat = wanted and settled_at is null and on_its_way(d)),
    'worked_at', greatest(
      (select greatest(expires_at - term, case outcome when 'released' then ended_at end)
       from leases where seat = wanted order by fence desc limit 1),
      -- As a range, or the planner may walk all sends by id for a seat that has had none.
      (select at from dispatches d where seat between wanted and wanted and (outcome = 'started' or on_its_way(d))
       order by seat desc, id desc limit 1)))
$$;
