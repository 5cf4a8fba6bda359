-- `args.readings`, in any of these, are the caller's own, which it could not store.

-- The waits of `args.rows`, or of all unfinished rows, the most urgent first. `actors` and `reasons` narrow them,
-- and `most` limits those of each reason.
create or replace function read_waits(actor text, args jsonb) returns jsonb language plpgsql stable as $$
declare
  actors text[] := nullif(texts(args -> 'actors'), '{}');
  reasons text[] := nullif(texts(args -> 'reasons'), '{}');
begin
  return jsonb_build_object('waits', array(
    select wait_json(target, wait) from (
      select r as target, w.wait, row_number() over (partition by w.wait ->> 'reason' order by r.priority, r.id) as place
      from waits_of(nullif(ids(args -> 'rows'), '{}'), current_readings(args -> 'readings')) w join rows r on r.id = w.row_id
      where (actors is null or w.wait ->> 'actor' = any (actors)) and (reasons is null or w.wait ->> 'reason' = any (reasons))) found
    where coalesce(place <= (args ->> 'most')::integer, true) order by (target).priority, (target).id));
end $$;

create or replace function read_needs(actor text, args jsonb) returns jsonb language sql stable as $$
  select needs_json(array(select to_jsonb(n) from needs_of(current_readings(args -> 'readings')) n), (args ->> 'most')::integer)
$$;

-- What a round of readings starts from.
create or replace function read_reading_plan(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object(
    'now', clock(), 'read_at', (select read_at from readings where kind = 'round'), 'autopilot_alive', autopilot_alive(),
    'sent_to', array(select seat from dispatches where settled_at is null and outcome in ('started', 'unknown')),
    'quiet', array(select row_id from workboard.stalls))
$$;
