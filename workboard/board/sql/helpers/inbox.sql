-- Put a message in a seat's inbox, and wake its watchers. `kind` is one word for what sent it.
create or replace function put_message(sender text, recipient text, kind text, about bigint, words text) returns messages
language plpgsql as $$
declare
  message messages;
begin
  insert into messages (seat, at, kind, sender, row_id, text) values (recipient, clock(), kind, sender, about, words)
  returning * into message;
  perform pg_notify('workboard', '');
  return message;
end $$;

-- The same from a verb, which also logs it.
create or replace function send_message(actor text, recipient text, kind text, about bigint, words text) returns messages
language plpgsql as $$
declare
  message messages := put_message(actor, recipient, kind, about, words);
begin
  perform log('messaged', about, actor, jsonb_build_object('to', recipient, 'message', message.id));
  return message;
end $$;

create or replace function unread_count(recipient text) returns bigint language sql stable as $$
  select count(*) from messages where seat = recipient and read_at is null
$$;
