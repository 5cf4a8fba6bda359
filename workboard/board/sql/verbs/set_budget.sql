-- A figure set by hand opens or closes a gate, so unlike a meter's reading it is logged.
create or replace function verb_set_budget(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  meter meters := jsonb_populate_record(null::meters, args);
begin
  meter.reader := '';
  meter.source := 'set by hand';
  meter.read_at := clock();
  meter.data_at := meter.read_at;
  meter.expires_at := meter.read_at + make_interval(secs => (args ->> 'term')::double precision);
  meter.windows := jsonb_build_array(jsonb_build_object('used_percent', 100 - (args ->> 'left_percent')::numeric));
  perform store_meter(meter);
  perform end_rests(actor, args);
  perform log('budget_set', null, actor, jsonb_build_object(
    'vendor', meter.vendor, 'account', meter.account, 'left_percent', args -> 'left_percent',
    'expires_at', meter.expires_at));
  return '{}';
end $$;
