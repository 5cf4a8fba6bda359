-- The board's two main doors. (The other functions in the schema `workboard` are for writes off the lock, and for export.)
--
-- Every write is one autocommit statement, `select workboard.call(verb, request, seat, args)`, so a client that
-- freezes holds no lock. It runs `verb_<verb>(actor, args)` from verbs/, alone on the whole board. Every read that a
-- view can't give is `select workboard.read(question, seat, args)`, which runs `read_<question>` from reads/.
--
-- Both answer {"ok": true, ...} or {"ok": false, "status", "code", "message", "hint", "details"}. Arguments and
-- answers are JSON so that a release can add keys without breaking an older client.

create or replace function workboard.call(verb text, request uuid, seat text, args jsonb) returns jsonb
language plpgsql security definer
set search_path = workboard_private, pg_temp
set timezone = 'UTC'
set lock_timeout = '20s'
-- Plan once, since planning takes longer than running; and by index, since a plan outlives the size that a table had.
set plan_cache_mode = force_generic_plan
set enable_seqscan = off
set jit = off
as $$
declare
  write_number bigint;
  moment timestamptz;
  result jsonb;
  forget_before timestamptz;
begin
  -- Only a queue, for this transaction. Writers that wait on `head` itself all wake at each commit, and scramble for it.
  perform pg_advisory_xact_lock('head'::regclass::oid::integer, 0);
  -- The lock is a statement of its own: only later statements see what the writer before us committed.
  update head set writes = writes + 1 returning writes into write_number;

  select r.answer into result from requests r where r.id = request;
  if found then
    return result;
  end if;

  moment := set_config('workboard.write_time', to_json(wall_clock()) #>> '{}', true);
  perform end_holds(l, held_rows(fence), 'expired', null, null, null)
  from leases l where ended_at is null and expires_at <= moment order by expires_at;
  result := answer('verb_' || verb, seat, args);
  insert into requests (id, at, answer) values (request, moment, result);

  if write_number % 256 = 0 then
    forget_before := moment - interval '1 hour';
    delete from requests where id = any (array(select id from requests where at < forget_before order by at limit 2048));
  end if;
  return result;
end $$;

create or replace function workboard.read(question text, seat text, args jsonb) returns jsonb
language plpgsql stable security definer
set search_path = workboard_private, pg_temp
set timezone = 'UTC' -- in a local zone, an old date has an offset in seconds, which is not RFC 3339
set jit = off
as $$
begin
  -- An upgrade or a restore locks `head` first, so a read runs wholly before it or wholly after.
  perform from head;
  return answer('read_' || question, seat, args);
end $$;

-- Volatile, to look afresh after waiting for a restore: to an earlier snapshot, the restored tables are empty.
create or replace function workboard.schema_level() returns integer
language plpgsql volatile security definer
set search_path = workboard_private, pg_temp
as $$
begin
  return (select schema_level from head);
end $$;

-- Run a verb or a read. A refusal undoes whatever the verb had changed, and comes back as data.
create or replace function answer(routine text, actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  result jsonb;
  refusal text;
begin
  if session_user <> current_user then
    perform require_login_may(routine);
  end if;
  if actor is not null and not exists (select from seats where name = actor and active) then
    perform reject_unknown_seat(actor);
  end if;
  -- EXECUTE plans afresh each time, which the two busiest verbs are spared.
  if routine = 'verb_take' then
    result := verb_take(actor, args);
  elsif routine = 'verb_release' then
    result := verb_release(actor, args);
  else
    execute format('select workboard_private.%I($1, $2)', routine) into result using actor, args;
  end if;
  return result || '{"ok": true}';
exception when sqlstate 'WB001' then
  get stacked diagnostics refusal = pg_exception_detail;
  return refusal::jsonb;
end $$;
