-- What each kind of login may do. Privileges go to the login itself: a group role would belong to the whole server,
-- and open every board on it. No login gets a table, or the schema that holds them.

create or replace function grant_login(login text, kind text) returns void language plpgsql as $$
begin
  execute format('grant usage on schema workboard to %I', login);
  execute format('grant select on all tables in schema workboard to %I', login);
  execute format('grant execute on function workboard.read, workboard.schema_level to %I', login);
  if kind = 'seat' then
    execute format('grant execute on function workboard.call, workboard.watch, workboard.record_meter, workboard.record_usage to %I', login);
  elsif kind = 'operator' then
    execute format('grant execute on all functions in schema workboard to %I', login);
  end if;
end $$;

-- Everything that runs on a seat's own machine. A verb that is not listed is the operator's.
create or replace function seat_verbs() returns text[] language sql immutable as $$
  select '{add, plan, edit, note, move, take, worktree_ready, abandon, extend, resume, release, force_release, takeover,
           review, observe_change, request_reviews, ask, answer, send_message, drain_inbox, remember, forget, phase, heartbeat,
           step_dispatch, close_dispatch, confirm_dispatch, restart, woke, rest, release_excused, job_event, cleaned}'::text[]
$$;

-- Inside `workboard.call`, current_user is the board's owner and session_user is whoever logged in.
create or replace function require_login_may(routine text) returns void language plpgsql stable as $$
begin
  if not starts_with(routine, 'verb_') or pg_has_role(session_user, current_user, 'member') then
    return;
  end if;
  if substr(routine, 6) <> all (seat_verbs())
     and not exists (select from logins where role = session_user and kind = 'operator') then
    perform reject('not_allowed', format('%s is the operator''s, and login %s is a seat''s', substr(routine, 6), session_user),
                   'Use an operator''s login: workboard db login NAME --kind operator');
  end if;
end $$;
