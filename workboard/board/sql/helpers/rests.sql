-- An account rests when one of its agents runs into a usage limit or an API error. `rests` has each seat's last one.
-- Its `strikes` are the limits in a row with no row finished in between. They double the back-off, from twice the
-- autopilot's interval up to an hour. From the 5th it is a need, and after the 30th only a person ends the rest.

create or replace function account_of(seat seats) returns text language sql immutable as $$
  select coalesce(seat.account, 'default')
$$;

-- When the rest of the seat's account ends; null if it is not resting.
create or replace function resting_until(wanted text) returns timestamptz language sql stable as $$
  select max(r.until) from seats s join rests r on (r.vendor, r.account) = (s.vendor, account_of(s))
  where s.name = wanted and r.until > clock()
$$;

-- Whether the limit still says something about its account: that has finished nothing since, nor gone a long time
-- without another.
create or replace function still_counts(r rests) returns boolean language sql stable as $$
  select r.until > clock() - greatest(r.until - r.since, interval '1 hour') and not exists (
    select from seats s, lateral (select fence from leases where seat = s.name order by fence desc limit 20) l join holds h using (fence)
    where (s.vendor, account_of(s)) = (r.vendor, r.account)
      and h.ended_at > r.until and h.left_in in ('in_review', 'done'))
$$;

create or replace function is_failing(r rests) returns boolean language sql stable as $$
  select r.strikes >= 5 and still_counts(r)
$$;

-- The worst rest of each account that waiting has not helped.
create or replace function failing_rests() returns setof rests language sql stable as $$
  select distinct on (vendor, account) * from rests r
  where is_failing(r) and exists (select from seats where name = r.seat and active) order by vendor, account, strikes desc
$$;

create or replace function rest_end(strikes integer, resets_at timestamptz) returns timestamptz language sql stable as $$
  select case when strikes > 30 then clock() + interval '10 years'
              when strikes < 5 and resets_at > clock() then resets_at
              else greatest(resets_at, clock() + least(autopilot_setting('interval') * 2 ^ strikes, interval '1 hour')) end
$$;

-- Whether the seat was given a line in this span of time, so that a limit which looks the same is a new one.
create or replace function was_prompted(wanted text, after timestamptz, before timestamptz) returns boolean
language sql stable as $$
  select exists (select from dispatches where seat = wanted and step = 'submitting' and at > after and updated_at < before)
      or exists (select from leases l join holds h using (fence) join events e on e.row_id = h.row_id
                 where l.seat = wanted and l.ended_at is null and e.kind = 'woken' and e.at > after and e.at < before)
$$;

create or replace function end_rests(actor text, whose jsonb) returns boolean language plpgsql as $$
declare
  was_resting boolean := exists (select from rests r where (vendor, account) = (whose ->> 'vendor', whose ->> 'account')
                                 and (until > clock() or is_failing(r)));
begin
  -- The occurrences are kept, or a screen that still shows its limit would begin another rest.
  update rests set until = least(until, clock()), strikes = 0 where (vendor, account) = (whose ->> 'vendor', whose ->> 'account');
  perform log('rest_ended', null, actor, jsonb_build_object('vendor', whose -> 'vendor', 'account', whose -> 'account')) where was_resting;
  return was_resting;
end $$;
