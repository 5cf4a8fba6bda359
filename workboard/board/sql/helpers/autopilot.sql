-- The autopilot's lease, its pauses, and the roster's keys that it goes by. The first three work under any search path.

-- No lease can be renewed while Postgres is down, so one that was not given up counts for a moment after a restart.
create or replace function autopilot_alive() returns boolean language plpgsql stable
set search_path = workboard_private, pg_temp
as $$
begin
  return exists (select from autopilot where expires_at > clock()
                 or holder is not null and started_at < pg_postmaster_start_time() and clock() < pg_postmaster_start_time() + interval '10 seconds');
end $$;

-- Whether new work is paused for the whole board, or for this repository, which may be null.
create or replace function is_paused(wanted text) returns boolean language sql stable
set search_path = workboard_private, pg_temp
as $$ select exists (select from pauses where repo in ('', wanted)) $$;

-- `interval` or `nudge_after` of the roster's `[autopilot]`, as last synced. Before any sync, the roster's default.
create or replace function autopilot_setting(name text) returns interval language plpgsql stable
set search_path = workboard_private, pg_temp
as $$
begin
  return make_interval(secs => (('{"interval": 30, "nudge_after": 120}' || coalesce((select settings from autopilot), '{}')) ->> name)::float8);
end $$;

create or replace function max_attempts() returns integer language plpgsql stable as $$
begin
  return coalesce((select (settings ->> 'max_attempts')::integer from autopilot), 3);
end $$;

-- Keep the lease, and say whether it is still the caller's. No verb, so that a busy board can't make it lapse.
create or replace function workboard.renew_autopilot(token uuid, seconds double precision) returns boolean
language plpgsql security definer
set search_path = workboard_private, pg_temp
set lock_timeout = '20s'
as $$
begin
  update autopilot set expires_at = clock() + make_interval(secs => seconds) where holder = token;
  return found;
end $$;

-- Where the board differs from `wanted`, the roster's keys for the autopilot: an object for each of `settings`,
-- `repos` and `seats`. Null, from a client that knows none of them, differs in nothing.
create or replace function autopilot_differences(wanted jsonb) returns text[] language sql stable as $$
  select array(
    select format('autopilot.%s', key) from jsonb_each(wanted -> 'settings')
    where make_interval(secs => value::float8) <> autopilot_setting(key)
    union all
    select 'dispatch.max_attempts' where (wanted ->> 'max_attempts')::integer <> max_attempts()
    union all
    select format('repos.%s.%s', r.name, key) from repos r, jsonb_each(wanted -> 'repos' -> r.name) where value <> to_jsonb(r) -> key
    union all
    select format('seats.%s.%s', s.name, replace(key, 'headless', 'run')) from seats s, jsonb_each(wanted -> 'seats' -> s.name)
    where value <> to_jsonb(s) -> key
    order by 1)
$$;

create or replace function sync_autopilot(wanted jsonb) returns void language sql strict as $$
  insert into autopilot (settings) values (wanted -> 'settings' || jsonb_build_object('max_attempts', wanted -> 'max_attempts'))
  on conflict (only_row) do update set settings = excluded.settings;

  update repos set auto_merge = (value -> 'auto_merge')::boolean, auto_deploy = (value -> 'auto_deploy')::boolean
  from jsonb_each(wanted -> 'repos') where name = key;

  update seats set dispatch = (value -> 'dispatch')::boolean, headless = (value -> 'headless')::boolean
  from jsonb_each(wanted -> 'seats') where name = key;
$$;
