-- A dispatch is one row on its way to one seat. `step` is written before the step is done, so after a crash it says
-- how far the keys may have got: only from 'submitting' on can the seat have received the row.

-- Whether the seat may still act on it. Until then neither the row nor the seat is sent anything else.
create or replace function on_its_way(d dispatches) returns boolean language sql stable security definer
set search_path = workboard_private, pg_temp as $$
  select d.settled_at is null and d.outcome in ('sending', 'started', 'unknown')
     and d.updated_at > clock() - case d.step when 'submitting' then interval '10 minutes' else interval '2 minutes' end
$$;

create or replace function rows_being_sent() returns bigint[] language plpgsql stable as $$
begin
  return array(select row_id from dispatches d where settled_at is null and on_its_way(d));
end $$;

create or replace function is_being_sent(wanted text) returns boolean language sql stable as $$
  select exists (select from dispatches d where seat = wanted and settled_at is null and on_its_way(d))
$$;

-- Finish before starting: reviews go first, then rework, then new rows.
create or replace function stage(r rows) returns integer language sql immutable as $$
  select case when r.kind = 'review' then 0 when r.head_commit is not null then 1 else 2 end
$$;

-- Whether an account's pace holds the row back.
create or replace function can_wait(r rows) returns boolean language sql immutable as $$
  select stage(r) = 2 and r.priority >= 2
$$;

create or replace function log_dispatch(kind text, d dispatches) returns void language sql as $$
  select log(kind, (select id from rows where id = d.row_id), d.seat, jsonb_build_object(
    'dispatch', d.id, 'by', d.sent_by, 'outcome', d.outcome, 'gate', d.gate, 'detail', nullif(d.detail, ''), 'clear', d.clear))
$$;

-- The last send that may have reached a seat. As a range, or the planner may walk all sends by id for a seat that has had none.
create or replace function last_submitted(wanted text) returns bigint language plpgsql stable as $$
begin
  return (select id from dispatches where seat between wanted and wanted and step = 'submitting' order by seat desc, id desc limit 1);
end $$;

-- A take is the best receipt there is, however late it comes. A launcher's is none: its agent has yet to start.
create or replace function note_receipt(taker text, taken bigint) returns void language plpgsql as $$
begin
  update dispatches set taken_by = taker, taken_at = clock(), settled_at = clock()
  where row_id = taken and settled_at is null;
  perform confirm_send(taker, array[taken], false);
end $$;

-- A launcher that comes after the winner's release would otherwise take the finished work back, as if for rework.
create or replace function check_race_not_lost(taker text, wanted bigint[]) returns void language plpgsql stable as $$
begin
  perform refuse('held', format('%s took row %s first', taken_by, row_id)) from dispatches
  where id = (select last_submitted(taker))
    and row_id = any (wanted) and route = 'launch' and outcome = 'sending' and taken_by <> taker
    and updated_at > clock() - interval '2 minutes';
end $$;

create or replace function confirm_send(taker text, taken bigint[], launched boolean) returns void language plpgsql as $$
declare
  confirmed dispatches;
begin
  update dispatches set outcome = 'started', detail = 'the seat took the row'
  where id = (select last_submitted(taker))
    and row_id = any (taken) and outcome in ('unknown', 'not_started') and coalesce(route = 'launch', false) = launched
  returning * into confirmed;
  if found then
    perform log_dispatch('dispatch_confirmed', confirmed);
  end if;
end $$;

-- A row that is blocked, cancelled or closed by hand is no longer on its way anywhere.
create or replace function settle_moved_row() returns trigger language plpgsql
set search_path = workboard_private, pg_temp as $$
begin
  update dispatches set settled_at = clock() where row_id = new.id and settled_at is null;
  return null;
end $$;

create or replace trigger settle_moved_row after update of state on rows
for each row when (old.state = 'ready' and new.state <> 'ready') execute function settle_moved_row();
