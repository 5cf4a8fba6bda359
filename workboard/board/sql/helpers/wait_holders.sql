-- What a held row waits for. See waits.sql.

create or replace function holder_wait(target rows, seen readings[]) returns jsonb language plpgsql stable as $$
declare
  lease leases := lease_on(target.id);
  holder seats := (select s from seats s where name = lease.seat);
  question bigint := (open_questions(target.id))[1];
  terminal readings := reading_in(seen, 'terminal', lease.seat);
  wait jsonb;
begin
  if lease.fence is null then
    return null;  -- it has run out this instant
  elsif not holder.active then
    wait := waiting('removed_seat', 'operator', format('%s holds it, and is no longer in the roster', holder.name));
  elsif terminal.state = 'prompt' then
    wait := prompt_wait(terminal);
  elsif question is not null then
    wait := answer_wait(question) || jsonb_build_object('since', (select created_at from rows where id = question));
  elsif holder.vendor <> 'human' then
    wait := agent_wait(target, lease, holder, seen);
  end if;

  -- An hour without progress is the operator's, unless the autopilot has a remedy or more is known of the cause.
  if wait is null or wait ->> 'reason' = 'working' or wait @> '{"reason": "silent", "actor": "operator"}' then
    wait := coalesce(stall_wait(target, seen), wait, waiting('working', 'seat', format('%s holds it', holder.name)));
  end if;
  return jsonb_build_object('seat', holder.name, 'fence', lease.fence, 'since', lease.granted_at) || wait;
end $$;

-- `request` is the id by which the operator can answer, if a hook waits for that.
create or replace function prompt_wait(terminal readings) returns jsonb language sql stable as $$
  select waiting('prompt', 'operator', format('%s is at a prompt: %s', terminal.subject, terminal.detail),
                 jsonb_build_object('seat', terminal.subject, 'since', terminal.since,
                                    'request', substring(terminal.token from '^request (\w+)$')))
$$;

-- What the readings say of the agent that holds a row. Null if they show nothing amiss.
create or replace function agent_wait(target rows, lease leases, holder seats, seen readings[]) returns jsonb
language plpgsql stable as $$
declare
  terminal readings := reading_in(seen, 'terminal', holder.name);
  life readings := reading_in(seen, 'holder', target.id::text);
  keeper text := case when holder.dispatch then autopilot_or_operator() else 'operator' end;
  nudge_after interval := autopilot_setting('nudge_after');
  answer messages := (select m from messages m where seat = holder.name and kind = 'answer' and at >= lease.granted_at
                      and row_id = any (held_rows(lease.fence)) order by id desc limit 1);
  rests_until timestamptz := resting_until(holder.name);
  woken_at timestamptz := (select max(at) from events where row_id = any (held_rows(lease.fence)) and kind = 'woken');
  still_since timestamptz := greatest(terminal.since, lease.granted_at, answer.at, woken_at);
  is_still boolean;
begin
  -- A reading of an earlier lease, or of the process before a restart, says nothing of this one.
  if life.token is distinct from concat(lease.fence, ' ', lease.process) then
    life := null;
  end if;
  if terminal.read_at < lease.granted_at or holder.headless and terminal.state <> 'unreadable' then
    terminal := null;
  end if;
  is_still := terminal.state in ('idle', 'typed') and lease.unit = '';  -- a lead of units rests between its ticks

  if life.state = 'dead' and (terminal.state = 'limited' and rests_until is not null) is not true then
    return waiting('dead', keeper, life.detail, jsonb_build_object('since', life.since));
  elsif terminal.state = 'limited' then
    return waiting('limited', case when rests_until is not null then 'time' else keeper end,
                   format('%s has stopped: %s', holder.name, terminal.detail),
                   jsonb_build_object('since', terminal.since, 'until', rests_until));
  elsif terminal.state = 'unreadable' and (keeper = 'operator' or terminal.read_at - terminal.since >= nudge_after) then
    return waiting('seat_unreadable', 'operator', format('%s holds it, and can''t be read: %s', holder.name, terminal.detail),
                   jsonb_build_object('since', terminal.since));
  -- `answer` wakes the seat itself, so the operator is not troubled until that has had time to work.
  elsif answer.id is not null and answer.read_at is null and coalesce(woken_at < answer.at, true)
        and terminal.state in ('idle', 'typed', 'background')
        and (keeper = 'autopilot' or terminal.read_at - answer.at >= nudge_after) then
    return waiting('answered', keeper, format('its question is answered, and %s has not read the answer', holder.name),
                   jsonb_build_object('since', answer.at));
  elsif is_still and terminal.read_at - still_since >= nudge_after then
    return idle_wait(target, holder, keeper) || jsonb_build_object('since', still_since);
  elsif life.state = 'silent' then
    return waiting('silent', keeper, format('%s shows no sign of life: %s', holder.name, life.detail),
                   jsonb_build_object('since', life.since));
  elsif is_still then
    return waiting('working', 'seat', format('%s holds it, and has just gone idle', holder.name),
                   jsonb_build_object('until', still_since + nudge_after));
  end if;
  return null;
end $$;

-- A holder that sits idle is at fault only if its row waits for nothing.
create or replace function idle_wait(target rows, holder seats, keeper text) returns jsonb language plpgsql stable as $$
declare
  awaited rows := (select r from rows r where id = any (waiting_for(target.id)) and id <> all (held_rows((lease_on(target.id)).fence))
                   order by state <> 'cancelled', id limit 1);
  its_repo repos := (select r from repos r where name = target.repo);
  children jsonb := case when target.kind = 'campaign' then campaign_wait(target) end;
begin
  if awaited.state = 'cancelled' then
    return cancelled_dependency_wait(awaited.id);
  elsif awaited.id is not null then
    return waiting_on('dependency', awaited.id, format('it waits for row %s', awaited.id));
  elsif children ->> 'reason' = 'children' then
    return children;
  elsif target.state = 'ready' and target.kind in ('feature', 'fix', 'chore') and reviews_full(its_repo) then
    return waiting('cap', 'row', reviews_full_message(its_repo));
  end if;
  return waiting('idle', keeper, format('%s is idle, and has not released it', holder.name));
end $$;
