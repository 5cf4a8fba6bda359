-- `args.readings`, in any of these, are the caller's own, which it could not store.

-- The waits of `args.rows`, or of all unfinished rows, the most urgent first. `actors` and `reasons` narrow them,
-- and `most` limits those of each reason.
create or replace function read_waits(actor text, args jsonb) returns jsonb language plpgsql stable as $$
declare
  actors text[] := nullif(texts(args -> 'actors'), '{}');
  reasons text[] := nullif(texts(args -> 'reasons'), '{}');
  most integer := args ->> 'most';
  seen readings[] := current_readings(args -> 'readings');
  wanted bigint[] := coalesce(nullif(ids(args -> 'rows'), '{}'), case when most is not null then leading_rows(most, reasons, seen) end);
begin
  return jsonb_build_object('waits', array(
    select wait_json(target, wait) from (
      select r as target, w.wait, row_number() over (partition by w.wait ->> 'reason' order by r.priority, r.id) as place
      from waits_of(wanted, seen) w join rows r on r.id = w.row_id
      where (actors is null or w.wait ->> 'actor' = any (actors)) and (reasons is null or w.wait ->> 'reason' = any (reasons))) found
    where coalesce(place <= most, true) order by (target).priority, (target).id));
end $$;

create or replace function read_needs(actor text, args jsonb) returns jsonb language sql stable as $$
  select needs_json(array(select to_jsonb(n) from needs_of(current_readings(args -> 'readings')) n), (args ->> 'most')::integer)
$$;

create or replace function read_last_round(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('now', clock(), 'read_at', (select read_at from readings where kind = 'round'))
$$;

-- What a round of readings is to read besides the seats: at most `args.quiet` quiet rows, the held ones first, and a row
-- of at most `args.changes` approved changes. An autopilot reads the forge itself.
create or replace function read_reading_plan(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object(
    'now', clock(),
    'sent_to', array(select seat from dispatches where settled_at is null and outcome in ('started', 'unknown')),
    -- Two lookups, since with `or` every row in review would have its progress read first.
    'quiet', array(select row_id from (
        select * from workboard.stalls where state <> 'in_review'
        union all
        select * from workboard.stalls where state = 'in_review' and row_id = any (array(
          select id from rows r where state = 'in_review' and exists (select from change_rows where row_id = r.id offset 0)
          union select unnest(rows) from workboard.leases))) s
      order by holder is null, progress_at limit (args ->> 'quiet')::integer),
    'approved', array(
      select (members_of(c))[1] from changes c
      where state = 'open' and pr_url is not null and not autopilot_alive()
        and coalesce(read_at < clock() - autopilot_setting('interval'), true)
        and (reading is not null or exists (select from change_rows m join verdicts v using (row_id) where m.change_id = c.id and v.commit = c.head))
      order by read_at nulls first limit (args ->> 'changes')::integer))
$$;
