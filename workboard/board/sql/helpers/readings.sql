-- Readings are what the board can't see for itself. A client takes a round of them, and each is dated.
--
--   kind       subject  state
--   round      ''       whole; or partial, if there were too many quiet rows to read
--   terminal   a seat   a terminal's state; or background, limited or unreadable
--   admission  a seat   open; or what keeps it from starting a row: quota, pace, host or no_budget
--   holder     a row    alive, silent or dead
--   commits    a row    moving, stalled or unreadable

-- The stored readings, with those in `given` laid over them. One whose state and `token` have not changed keeps its `since`.
create or replace function current_readings(given jsonb default null) returns readings[] language plpgsql stable as $$
begin
  if jsonb_typeof(given) is distinct from 'array' then
    return array(select r from readings r);
  end if;
  return array(
    select case
      when taken.kind is null or stored.read_at > taken.read_at then stored
      -- A reader that finds nothing may be on the wrong machine, so it gives way to one that has just found something.
      when taken.state in ('absent', 'unreadable') and stored.state not in ('absent', 'unreadable')
           and stored.reader <> taken.reader and is_recent(stored.read_at) then stored
      when (stored.state, stored.token) = (taken.state, taken.token)
        then jsonb_populate_record(taken, jsonb_build_object('since', stored.since))
      else taken end
    from readings stored full join jsonb_populate_recordset(null::readings, given) taken
      on (taken.kind, taken.subject) = (stored.kind, stored.subject));
end $$;

-- All nulls if there is none.
create or replace function reading_in(seen readings[], wanted_kind text, wanted_subject text) returns readings
language plpgsql immutable as $$
declare
  reading readings;
begin
  select * into reading from unnest(seen) where kind = wanted_kind and subject = wanted_subject;
  return reading;
end $$;

create or replace function is_recent(read_at timestamptz) returns boolean language sql stable as $$
  select coalesce(read_at > clock() - greatest(interval '5 minutes', 3 * autopilot_setting('interval')), false)
$$;

-- Store a round. This is no verb, because a reading is no change to the work and must not queue for the head lock.
create or replace function workboard.record_readings(given jsonb) returns void
language plpgsql security definer
set search_path = workboard_private, pg_temp
set lock_timeout = '20s'
as $$
declare
  merged readings[];
begin
  perform pg_advisory_xact_lock(hashtext('workboard readings'), 0);
  merged := current_readings(given);
  delete from readings;
  insert into readings select * from unnest(merged) where read_at > clock() - interval '1 day';
end $$;
