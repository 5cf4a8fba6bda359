create or replace function verb_note(actor text, args jsonb) returns jsonb language plpgsql as $$
begin
  return jsonb_build_object('note', to_jsonb(add_note(actor, (known_row((args ->> 'id')::bigint)).id, args ->> 'text')));
end $$;
