-- Change the state of a row that nobody holds. `seen` is the row as the client judged it.
create or replace function verb_move(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  target rows := known_row((args ->> 'id')::bigint);
  seen jsonb := args -> 'seen';
begin
  perform check_not_held(target.id, 'Its holder moves it, with work-task release.');
  perform check_revision(target, (seen ->> 'revision')::integer);
  if seen is not null and (target.state, target.head_commit) is distinct from (seen ->> 'state', seen ->> 'head_commit') then
    perform refuse('conflict', format('row %s changed just now, and is %s', target.id, target.state),
                   format('Read it again: work-task show %s', target.id));
  end if;
  perform change_state(actor, target, args ->> 'to', coalesce(args -> 'proof', '{}'));
  perform settle_question(actor, target) where target.kind = 'question';
  return jsonb_build_object('row', row_json(target.id));
end $$;
