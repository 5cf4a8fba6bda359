-- A function in a view runs with the reader's rights, and readers can't see the tables that `free_rows` reads.
create or replace function rows_free_now() returns setof rows language plpgsql stable security definer
set search_path = workboard_private, pg_temp
as $$
declare
  closed text[] := full_repos();
  moment timestamptz := clock();
begin
  return query select * from free_rows(closed, moment);
end $$;

create or replace view workboard.free_rows as
select id, kind, priority, repo, labels, unmet_needs(labels, '{}') as needs from rows_free_now();

comment on view workboard.free_rows is 'The rows that can be taken now. needs is what their needs:* labels ask for, in lower case.';
