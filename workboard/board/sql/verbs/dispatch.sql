-- Record that `args.sends`, each {seat, row}, are about to be made. The gates have passed, but another dispatcher's
-- may have passed too: only one of the two gets each row, or the last room in a budget. Each of `args.allowances` has
-- the `seats` of an `account`, and the `most` work that they may have on its way already.
create or replace function verb_open_dispatch(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  rival dispatches;
  spent text;
  send jsonb;
  opened dispatches;
  new_batch uuid := gen_random_uuid();
  opened_ids bigint[] := '{}';
begin
  select * into rival from dispatches d
  where settled_at is null and on_its_way(d) and not 'row' = any (texts(args -> 'waived'))
    and row_id in (select (value ->> 'row')::bigint from jsonb_array_elements(args -> 'sends'));
  if found then
    perform refuse('row', format('row %s is already on its way to %s', rival.row_id, rival.seat));
  end if;

  select allowance ->> 'account' into spent from jsonb_array_elements(args -> 'allowances') allowance
  where (allowance ->> 'most')::int
      < (select sum((seat_work(seat) ->> 'on_its_way')::int) from unnest(texts(allowance -> 'seats')) seat);
  if found then
    perform refuse('budget', format('%s: other work took the room in its budget just now', spent));
  end if;

  for send in select jsonb_array_elements(args -> 'sends') loop
    perform check_choice(send, (args ->> 'honour_pauses')::boolean) where (args ->> 'chosen')::boolean;
    insert into dispatches (batch, at, updated_at, sent_by, seat, row_id, outcome, waived, waiver, process)
    values (new_batch, clock(), clock(), actor, send ->> 'seat', (send ->> 'row')::bigint, 'sending',
            texts(args -> 'waived'), args ->> 'reason', args ->> 'process')
    returning * into opened;
    opened_ids := opened_ids || opened.id;
    perform log('gate_waived', opened.row_id, opened.seat,
                jsonb_build_object('dispatch', opened.id, 'by', actor, 'gate', gate, 'reason', opened.waiver))
    from unnest(opened.waived) gate;
  end loop;
  return jsonb_build_object('ids', opened_ids);
end $$;

-- Refuse a send that nobody named, if its row or its seat has stopped being free since they were chosen.
create or replace function check_choice(send jsonb, honour_pauses boolean) returns void language plpgsql stable as $$
declare
  target rows := known_row((send ->> 'row')::bigint);
  no_room text := dispatch_capacity_refusal(target, '{}') ->> 'message';
begin
  if (lease_on(target.id)).fence is not null or row_refusal(target, '{ready}') is not null then
    perform refuse('row', format('row %s stopped being free just now', target.id));
  elsif honour_pauses and is_paused(target.repo) then
    perform refuse('row', format('row %s was paused just now', target.id));
  elsif no_room is not null then
    perform refuse('capacity', no_room);
  elsif is_being_sent(send ->> 'seat') or exists (select from leases where seat = send ->> 'seat' and ended_at is null) then
    perform refuse('seat-free', format('%s was given other work just now', send ->> 'seat'));
  end if;
end $$;

-- Announce the next step. The caller holds the seat's sender lock, so what is checked here stays true until it is done.
create or replace function verb_step_dispatch(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  this dispatches;
  rival dispatches;
begin
  update dispatches set step = args ->> 'step', updated_at = clock(), clear = coalesce(args ->> 'clear', clear),
                        route = coalesce(args ->> 'route', 'keys'), began = coalesce(began, (args ->> 'began')::double precision)
  where id = (args ->> 'id')::bigint and outcome = 'sending' returning * into this;
  if not found then
    perform refuse('sender', 'the dispatch was called off');
  end if;

  if this.step = 'clearing' or this.route = 'launch' then  -- the first step; a launch has no other
    select * into rival from dispatches d
    where seat = this.seat and settled_at is null and id <> this.id and step = 'submitting' and on_its_way(d);
    if found then
      perform refuse('seat-free', format('row %s was sent to %s just now', rival.row_id, this.seat));
    elsif exists (select from leases where seat = this.seat and ended_at is null) then
      perform refuse('seat-free', format('%s took a row just now', this.seat));
    end if;
    update dispatches set settled_at = clock() where seat = this.seat and settled_at is null and id < this.id
      and (outcome <> 'sending' or not on_its_way(dispatches));
  end if;
  perform log('dispatch_step', this.row_id, this.seat, jsonb_build_object('dispatch', this.id, 'step', this.step));
  return '{}';
end $$;

-- Record what the sender saw. The first report stands, so a dispatcher that lost touch with the sender can safely
-- report a stop: it learns the true outcome, or 'unknown' if Enter may have been pressed.
create or replace function verb_close_dispatch(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  this dispatches := (select d from dispatches d where id = (args ->> 'id')::bigint);
begin
  if this.outcome = 'sending' then
    this.outcome := args ->> 'outcome';
    this.detail := args ->> 'detail';
    if this.step = 'submitting' and this.taken_by = this.seat and this.route is distinct from 'launch' then
      this.outcome := 'started';
      this.detail := 'the seat took the row';
    elsif this.step = 'submitting' and this.outcome = 'stopped' and not (args -> 'certain')::boolean then
      this.outcome := 'unknown';
    end if;
    update dispatches set
      outcome = this.outcome, detail = this.detail, clear = coalesce(args ->> 'clear', clear), updated_at = clock(),
      gate = case this.outcome when 'stopped' then args ->> 'gate' end,
      settled_at = case this.outcome when 'stopped' then clock() else settled_at end
    where id = this.id returning * into this;
    perform log_dispatch(case this.outcome when 'stopped' then 'dispatch_stopped' else 'dispatched' end, this);
  end if;
  return jsonb_build_object('dispatch', to_jsonb(this));
end $$;

-- A hook's word that came after the sender had stopped looking.
create or replace function verb_confirm_dispatch(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  this dispatches;
begin
  update dispatches set
    outcome = case when (args -> 'received')::boolean then 'started' else outcome end,
    detail = case when (args -> 'received')::boolean and outcome <> 'started'
                  then case route when 'launch' then 'its agent received the line' else 'its hook reported the line' end
                  else detail end,
    clear = case when (args -> 'cleared')::boolean then 'confirmed' else clear end
  where id = (args ->> 'id')::bigint and step = 'submitting' and outcome <> 'stopped' returning * into this;
  perform log_dispatch('dispatch_confirmed', this) where found;
  return '{}';
end $$;

-- The seat is known not to be acting on a send, so its row may be sent again. `args.detail` says how that is known.
create or replace function verb_settle_dispatch(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  this dispatches;
begin
  update dispatches set settled_at = clock(), detail = args ->> 'detail', excuse = args ->> 'excuse'
  where id = (args ->> 'id')::bigint and settled_at is null returning * into this;
  perform log_dispatch('dispatch_settled', this) where found;
  return '{}';
end $$;

-- Record a refusal before any seat. `args.block` is a row that has failed too often, and is taken out of circulation.
create or replace function verb_refuse_dispatch(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  refused dispatches;
  failing rows := (select r from rows r where id = (args ->> 'block')::bigint and state = 'ready');
begin
  insert into dispatches (batch, at, updated_at, settled_at, sent_by, seat, row_id, outcome, gate, detail)
  values (gen_random_uuid(), clock(), clock(), clock(), actor, args ->> 'seat', (args ->> 'row')::bigint, 'refused',
          args ->> 'gate', args ->> 'detail')
  returning * into refused;
  perform log_dispatch('dispatch_refused', refused);
  if failing.id is not null and (lease_on(failing.id)).fence is null then
    perform change_state(actor, failing, 'blocked', jsonb_build_object('reason', refused.detail));
  end if;
  return '{}';
end $$;

create or replace function verb_refuse_relaunch(actor text, args jsonb) returns jsonb language plpgsql as $$
begin
  perform log('relaunch_refused', null, args ->> 'seat',
              jsonb_build_object('by', actor, 'gate', args -> 'gate', 'detail', args -> 'detail'));
  return '{}';
end $$;

-- A seat's agent was launched, relaunched or stopped, and remembers nothing that was sent to it.
create or replace function verb_reset_seat(actor text, args jsonb) returns jsonb language plpgsql as $$
begin
  update dispatches set settled_at = clock(), excuse = case when pg_postmaster_start_time() > at then 'outage' end
  where seat = args ->> 'seat' and settled_at is null and outcome <> 'sending';
  perform log('seat_' || (args ->> 'how'), null, args ->> 'seat', jsonb_build_object(
    'by', actor, 'waived', nullif(args -> 'waived', '[]'), 'reason', args ->> 'reason'));
  return '{}';
end $$;
