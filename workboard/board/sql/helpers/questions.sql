-- A question is a row, and the rows that wait for its answer come after it. They keep their leases and files.

create or replace function open_questions(waiter bigint) returns bigint[] language plpgsql stable as $$
begin
  return array(select q.id from dependencies d join rows q on q.id = d.after_id
               where d.row_id = waiter and q.kind = 'question' and q.state not in ('done', 'cancelled') order by 1);
end $$;

create or replace function question_reason(question bigint) returns text language sql immutable as $$
  select format('waits for the answer to question %s', question)
$$;

-- A move that names a question is only a pause in the work, or the end of one.
create or replace function waiting_for_answer(question bigint) returns jsonb language sql immutable as $$
  select jsonb_build_object('question', question, 'reason', question_reason(question))
$$;

-- `words` is {title, title_key, body}. Asked again while it is open, it is the same question.
create or replace function file_question(actor text, waiters bigint[], words jsonb) returns bigint language plpgsql as $$
declare
  question bigint;
  waiter rows;
begin
  select r.id into question from briefs b join rows r on r.id = b.row_id
  where b.title_key = words ->> 'title_key' and b.body = words ->> 'body' and r.kind = 'question' and r.state = 'ready'
    and r.created_by is not distinct from actor
    and waiters = array(select row_id from dependencies where after_id = r.id order by 1);
  if found then
    return question;
  end if;

  question := verb_add(actor, jsonb_build_object(
    'title', words -> 'title', 'title_key', words -> 'title_key', 'body', words -> 'body',
    'kind', 'question', 'priority', 1, 'ready', true, 'allow_duplicate', true)) -> 'row' ->> 'id';
  for waiter in select * from rows where id = any (waiters) order by id loop
    perform add_dependencies(waiter.id, array[question]);
    if waiter.state = 'ready' then
      perform change_state(actor, waiter, 'blocked', waiting_for_answer(question));
    end if;
  end loop;
  perform send_message(actor, name, 'question', question,
                       format(E'%s\nTo answer: work-task answer %s TEXT', words ->> 'body', question))
  from seats where vendor = 'human' and active and name is distinct from actor;
  return question;
end $$;

-- If the row that was `before` is a question that has just been closed, free what waited for it and tell those who did.
create or replace function settle_question(actor text, before rows) returns jsonb language plpgsql as $$
declare
  question rows := known_row(before.id);
  waiters bigint[];
  news text;
  waiter rows;
  unblocked bigint[] := '{}';
  woken text[];
begin
  if question.kind <> 'question' or question.state not in ('done', 'cancelled') or before.state in ('done', 'cancelled') then
    return '{}';
  end if;
  waiters := array(select row_id from dependencies where after_id = question.id order by 1);
  news := format(E'Question %s (%s) is %s:\n%s', question.id, (select title from briefs where row_id = question.id),
                 case question.state when 'done' then 'answered' else 'cancelled' end, coalesce(question.evidence, question.reason));
  update messages set read_at = clock()
  where seat in (select name from seats) and read_at is null and kind = 'question' and row_id = question.id;
  delete from dependencies where after_id = question.id and question.state = 'cancelled';

  for waiter in select * from rows where id = any (waiters) order by id loop
    perform add_note(actor, waiter.id, news);
    -- A row that someone has since blocked for another reason stays blocked.
    continue when waiter.state <> 'blocked' or waiter.reason <> question_reason(question.id);
    if open_questions(waiter.id) = '{}' then
      perform change_state(actor, waiter, 'ready', jsonb_build_object('question', question.id));
      perform stop_withdrawn(array[waiter.id]);
      unblocked := unblocked || waiter.id;
    else
      perform change_state(actor, waiter, 'blocked', waiting_for_answer((open_questions(waiter.id))[1]));
    end if;
  end loop;

  woken := array(select name from seats where active and name is distinct from actor
                 and (name = question.created_by or name in (select (lease_on(id)).seat from unnest(waiters) id)) order by 1);
  perform send_message(actor, seat, 'answer', coalesce(waiters[1], question.id), news) from unnest(woken) seat;
  return jsonb_build_object('unblocked', unblocked, 'woken', woken);
end $$;
