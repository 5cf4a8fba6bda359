-- A row's latest `args.most` events, each with what it only refers to: the start of a note or message, a dispatch's sender.
-- Ids are matched with the row too, since restored events keep those of the board that they came from.
create or replace function read_history(actor text, args jsonb) returns jsonb language plpgsql stable as $$
declare
  target bigint := (known_row((args ->> 'id')::bigint)).id;
begin
  return jsonb_build_object('events', array(
    select jsonb_build_object('at', e.at, 'kind', e.kind, 'seat', e.seat, 'data', (e.data #- '{was, body}') || jsonb_strip_nulls(
      case e.kind
        when 'noted' then jsonb_build_object('text', (
          select left(text, 1000) from notes where id = (e.data ->> 'note')::bigint and row_id = target))
        when 'messaged' then jsonb_build_object('text', (
          select left(text, 1000) from messages where id = (e.data ->> 'message')::bigint and row_id = target))
        when 'dispatch_step' then jsonb_build_object('by', (
          select sent_by from dispatches where id = (e.data ->> 'dispatch')::bigint and row_id = target))
        else '{}' end))
    from (select * from events where row_id = target order by seq desc limit (args ->> 'most')::integer) e order by seq desc));
end $$;
