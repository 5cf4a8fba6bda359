-- Store what one reader found for one account: `samples`, oldest first, or a `problem`. This is no verb, because a
-- reading is no change to the work and must not queue for the head lock. It is safe to repeat.
create or replace function workboard.record_meter(reading jsonb) returns void
language plpgsql security definer
set search_path = workboard_private, pg_temp
set lock_timeout = '20s'
as $$
declare
  moment timestamptz := clock();
  meter meters := jsonb_populate_record(null::meters, reading);
begin
  -- Two readers of one account would otherwise lock its samples in different orders.
  perform pg_advisory_xact_lock(hashtext('workboard meter'), hashtext(meter.vendor || '/' || meter.account));

  delete from meter_samples
  where (vendor, account) = (meter.vendor, meter.account) and data_at < moment - interval '8 days';

  -- A reader whose clock runs ahead can't date its data later than the board first saw it.
  insert into meter_samples as known (vendor, account, fingerprint, data_at, windows)
  select distinct on (s.fingerprint) meter.vendor, meter.account, s.fingerprint, least(s.data_at, moment), s.windows
  from jsonb_populate_recordset(null::meter_samples, reading -> 'samples') s
  order by s.fingerprint, s.data_at
  on conflict (vendor, account, fingerprint) do update set data_at = excluded.data_at
  where excluded.data_at < known.data_at;

  select s.data_at, s.windows into meter.data_at, meter.windows
  from jsonb_array_elements(reading -> 'samples') with ordinality given (sample, place)
  join meter_samples s on (s.vendor, s.account, s.fingerprint) = (meter.vendor, meter.account, sample ->> 'fingerprint')
  order by s.data_at desc, place desc limit 1;

  meter.read_at := moment;
  meter.expires_at := null;
  perform store_meter(meter);
end $$;

create or replace function store_meter(meter meters) returns void language sql as $$
  insert into meters select meter.*
  on conflict (vendor, account, reader) do update
  set (source, read_at, data_at, windows, problem, expires_at)
    = (excluded.source, excluded.read_at, excluded.data_at, excluded.windows, excluded.problem, excluded.expires_at)
$$;
