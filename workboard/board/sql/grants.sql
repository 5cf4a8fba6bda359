-- Applied last, so that every login reaches the views and functions that an upgrade has added.

revoke all on all functions in schema workboard from public;

select grant_login(role, kind) from logins where role in (select rolname from pg_roles);

do $$
begin
  if not exists (select from pg_roles where rolname = 'workboard_reader') then
    begin
      create role workboard_reader nologin;
    exception
      when duplicate_object or unique_violation then null;  -- another database on this server was first
      when insufficient_privilege then return;              -- the server's administrator can create it later
    end;
  end if;
  grant usage on schema workboard to workboard_reader;
  grant select on all tables in schema workboard to workboard_reader;
  grant execute on function workboard.read, workboard.schema_level to workboard_reader;
end $$;
