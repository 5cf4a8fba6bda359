-- Applied last, so that every login reaches the views and functions that an upgrade has added.

revoke all on all functions in schema workboard from public;

select grant_login(role, kind) from logins where role in (select rolname from pg_roles);
