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
  -- With no actor it is the autopilot, which closes a campaign only if no row has been added since it looked.
  perform refuse('conflict', format('row %s has an unfinished row again', target.id))
  where actor is null and exists (select from rows where parent = target.id and state not in ('done', 'cancelled'));
  perform check_may_clear(actor, target) where args ->> 'to' in ('done', 'cancelled');
  perform change_state(actor, target, args ->> 'to', coalesce(args -> 'proof', '{}'));
  -- An agent that puts another branch in review in place of the row's may have written it.
  update changes c set authors = united(c.authors, array[actor]) from rows r, seats s
  where args ->> 'to' = 'in_review' and c.id = (change_of(target.id)).id and r.id = target.id and s.name = actor and s.vendor <> 'human'
    and (r.branch, r.pr_url) is distinct from (target.branch, target.pr_url) and r.head_commit <> target.head_commit;
  -- A change comes back whole.
  perform change_state(actor, r, 'ready', '{}') from rows r
  where (target.state, args ->> 'to') = ('in_review', 'ready')
    and id = any (rows_of_change(target.id)) and state = 'in_review' and (lease_on(id)).fence is null;
  perform check_reservations(known_row(target.id)) where args ->> 'to' = 'in_review' and target.state <> 'in_review';
  perform settle_question(actor, target) where target.kind = 'question';
  return jsonb_build_object('row', row_json(target.id));
end $$;

-- A row that enters review with no lease behind it starts to reserve its paths, so it must fit as a take would.
create or replace function check_reservations(entering rows) returns void language plpgsql stable as $$
declare
  uncapped repos;
  refusal jsonb;
begin
  if entering.repo is null or entering.kind = 'review' then
    return;
  end if;
  uncapped.name := entering.repo;
  refusal := coalesce(repo_refusal(uncapped, 0, array[entering.id], true), reservation_refusal(entering, array[entering.id]));
  perform refuse(refusal ->> 'code', refusal ->> 'message', 'Try again when the other row is finished.') where refusal is not null;
end $$;
