-- A question is a row, and the rows that wait for its answer come after it. They keep their leases and files.

create or replace function open_questions(waiter bigint) returns bigint[] language plpgsql stable as $$
begin
  return array(select q.id from dependencies d join rows q on q.id = d.after_id
               where d.row_id = waiter and q.kind = 'question' and q.state not in ('done', 'cancelled') order by 1);
end $$;

create or replace function question_reason(question bigint) returns text language sql immutable as $$
  select format('waits for the answer to question %s', question)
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
      perform change_state(actor, waiter, 'blocked', jsonb_build_object('reason', question_reason(question)));
    end if;
  end loop;
  perform send_message(actor, name, 'question', question,
                       format(E'%s\nTo answer: work-task answer %s TEXT', words ->> 'body', question))
  from seats where vendor = 'human' and active and name is distinct from actor;
  return question;
end $$;
