-- The question holds back `args.rows`, or with none named the rows of the caller's lease, if it has one.
create or replace function verb_ask(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  waiters bigint[] := ids(args -> 'rows');
  waiter rows;
  question bigint;
begin
  if waiters = '{}' and (args ->> 'unit' is not null or exists (select from leases where seat = actor and ended_at is null)) then
    waiters := held_rows((own_lease(actor, args)).fence);
  elsif waiters = '{}' then
    -- A seat that has lost its lease must not think that its row now waits.
    perform lose_lease(l) from (select fence from leases where seat = actor order by fence desc limit 1) last
    join leases l using (fence) where l.outcome = 'expired' and l.instance = args ->> 'instance'
      and exists (select from holds h join rows r on r.id = h.row_id
                  where h.fence = l.fence and r.state = 'ready' and (lease_on(r.id)).fence is null);
  end if;
  for waiter in select r.* from unnest(waiters) id, known_row(id) r loop
    if waiter.state in ('done', 'cancelled') then
      perform refuse('state', format('row %s is %s, and waits for nothing', waiter.id, waiter.state));
    elsif (lease_on(waiter.id)).fence is not null then
      perform own_lease(actor, args || jsonb_build_object('rows', array[waiter.id]));
    end if;
  end loop;
  question := file_question(actor, waiters, args);
  return jsonb_build_object('question', row_json(question), 'rows', waiters);
end $$;

create or replace function verb_answer(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  question rows := known_row((args ->> 'id')::bigint);
  settled jsonb;
begin
  perform check_answerable(actor, question);
  if (lease_on(question.id)).fence is not null then
    perform end_holds(own_lease(actor, args), array[question.id], 'released', actor, 'done', null);
  end if;
  perform change_state(actor, question, 'done', jsonb_build_object('evidence', args -> 'text'));
  settled := settle_question(actor, question);
  return settled || jsonb_build_object('question', row_json(question.id), 'askers', array(
    select asker from unnest(texts(settled -> 'woken')) seat, to_wake(seat, question.id) asker where asker is not null));
end $$;

-- What to wake a seat about once `question` is answered: {seat, row, why}, or null if its message is enough.
create or replace function to_wake(asker text, question bigint) returns jsonb language plpgsql stable as $$
declare
  about rows := known_row(coalesce(
    (select row_id from dependencies where after_id = question order by (lease_on(row_id)).seat = asker desc nulls last, row_id limit 1),
    question));
  holder text := (lease_on(about.id)).seat;
  last_lease leases := latest_lease(asker, null);
  why text := 'reply';
begin
  if holder = asker and open_questions(about.id) = '{}' then
    why := 'answered';
  elsif holder <> asker or holder is null and about.id <> question and autopilot_alive() then
    return null;  -- the row is another's; or the autopilot sends it, through the gates and to its last holder first
  elsif about.state = 'ready' and exists (select from holds where (row_id, fence, outcome) = (about.id, last_lease.fence, 'expired')) then
    why := 'expired';
  end if;
  return jsonb_build_object('seat', asker, 'row', about.id, 'why', why);
end $$;

create or replace function check_answerable(actor text, question rows) returns void language plpgsql stable as $$
begin
  if question.kind <> 'question' then
    perform reject('not_a_question', format('row %s is a %s, not a question', question.id, question.kind),
                   coalesce('It waits for question ' || (open_questions(question.id))[1] || '.',
                            'See the open ones: work-task ls --kind question'));
  elsif question.state in ('done', 'cancelled') then
    perform refuse('state', format('question %s is already %s', question.id, question.state),
                   format('Read it: work-task show %s', question.id));
  elsif not decides(actor) then
    perform refuse('for_people', format('question %s is for a person to answer', question.id),
                   format('To add what you know: work-task note %s TEXT', question.id));
  end if;
end $$;
