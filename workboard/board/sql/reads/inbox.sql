-- A seat's newest messages, oldest first: the unread ones, or with `args.all` the read ones too.
create or replace function read_inbox(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('unread', unread_count(actor), 'messages', coalesce(jsonb_agg(m order by id), '[]'))
  from (select * from messages where seat = actor and (read_at is null or (args ->> 'all')::boolean)
        order by id desc limit (args ->> 'limit')::integer) m
$$;
