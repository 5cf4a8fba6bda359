create or replace function verb_send_message(actor text, args jsonb) returns jsonb language plpgsql as $$
begin
  if not exists (select from seats where name = args ->> 'to' and active) then
    perform reject_unknown_seat(args ->> 'to');
  end if;
  return jsonb_build_object('message', to_jsonb(send_message(actor, args ->> 'to', 'message', null, args ->> 'text')));
end $$;

-- Hand over the oldest unread messages. It is a verb so that a retry gets the same ones.
create or replace function verb_drain_inbox(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  drained jsonb;
begin
  with marked as (
    update messages set read_at = clock()
    where id in (select id from messages where seat = actor and read_at is null order by id limit (args ->> 'limit')::integer)
    returning *)
  select jsonb_agg(marked order by id) into drained from marked;
  perform log('inbox_read', null, actor, jsonb_build_object('messages', jsonb_array_length(drained))) where drained is not null;
  return jsonb_build_object('messages', coalesce(drained, '[]'), 'unread', unread_count(actor));
end $$;

-- A person has answered a permission request of seat `args.to`. If the request went first, `missed` follows.
create or replace function verb_answer_permission(actor text, args jsonb) returns jsonb language plpgsql as $$
begin
  perform log('permission_' || (args ->> 'outcome'),
              (select min(rows[1]) from workboard.leases where seat = args ->> 'to'), actor, args - 'outcome');
  return '{}';
end $$;

-- A line was typed at the agent of seat `args.to`, about `args.row` if there is one.
create or replace function verb_woke(actor text, args jsonb) returns jsonb language plpgsql as $$
begin
  perform log('woken', (args ->> 'row')::bigint, actor, args - 'row');
  return '{}';
end $$;
