-- Saving the same words again only makes them the newest.
create or replace function verb_remember(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  memory memories;
begin
  delete from memories where seat = actor and text = args ->> 'text';
  insert into memories (seat, everyone, at, text) values (actor, (args -> 'everyone')::boolean, clock(), args ->> 'text')
  returning * into memory;
  perform log('remembered', null, actor, jsonb_build_object('memory', memory.id));
  return jsonb_build_object('memory', to_jsonb(memory));
end $$;

-- The event keeps the words, so forgetting loses nothing.
create or replace function verb_forget(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  memory memories;
begin
  delete from memories where id = (args ->> 'id')::bigint and (seat = actor or everyone) returning * into memory;
  if not found then
    perform reject('unknown_memory', format('%s has no memory %s', actor, args ->> 'id'), 'List them: work-task remember');
  end if;
  perform log('forgotten', null, actor, jsonb_build_object('memory', memory.id, 'text', memory.text));
  return jsonb_build_object('memory', to_jsonb(memory));
end $$;
