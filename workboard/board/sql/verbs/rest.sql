-- Record that the agent of `args.seat` ran into a limit: its `kind` and `words`, and when it `resets_at` if it said.
-- `args.occurrence` is the same while a screen goes on showing one limit, and empty for a run's.
create or replace function verb_rest(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  stopped seats := (select s from seats s where name = args ->> 'seat');
  earlier rests := (select r from rests r where seat = stopped.name);
  this rests;
begin
  if stopped.name is null then
    perform reject_unknown_seat(args ->> 'seat');
  elsif earlier.occurrence = nullif(args ->> 'occurrence', '')
        and not was_prompted(stopped.name, earlier.since, coalesce((args ->> 'seen_at')::timestamptz, clock())) then
    return '{}';
  end if;

  this.seat := stopped.name;
  this.vendor := stopped.vendor;
  this.account := account_of(stopped);
  this.reason := args ->> 'words';
  this.occurrence := args ->> 'occurrence';
  this.since := clock();
  -- Agents that were already at work when the rest began run into the same limit, which is no further strike.
  this.strikes := case when earlier.until > clock() then earlier.strikes when still_counts(earlier) then earlier.strikes + 1 else 1 end;
  this.until := greatest(earlier.until, rest_end(this.strikes, (args ->> 'resets_at')::timestamptz));
  delete from rests where seat = this.seat;
  insert into rests select this.*;

  update dispatches set settled_at = clock(), excuse = 'limit'
  where seat = this.seat and settled_at is null and outcome in ('started', 'unknown')
    and updated_at < coalesce((args ->> 'seen_at')::timestamptz, 'infinity');
  perform log('rested', null, this.seat, jsonb_build_object(
    'by', actor, 'vendor', this.vendor, 'account', this.account, 'limit', args -> 'kind', 'reason', this.reason,
    'until', this.until, 'strikes', this.strikes));
  return '{}';
end $$;

create or replace function verb_end_rest(actor text, args jsonb) returns jsonb language plpgsql as $$
begin
  return jsonb_build_object('was_resting', end_rests(actor, args));
end $$;

-- Release like `verb_release`, for a cause that is not the row's fault: `args.excuse`.
create or replace function verb_release_excused(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  lease leases := own_lease(actor, args);
begin
  update holds set excuse = args ->> 'excuse' where fence = lease.fence and row_id = any (ids(args -> 'rows'));
  return release_rows(actor, lease, 'released', args);
end $$;
