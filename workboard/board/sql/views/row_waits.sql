-- A function in a view runs with the reader's rights, and readers can't see the tables that `waits_of` reads.
create or replace function waits_now() returns table (row_id bigint, wait jsonb, holds_up bigint)
language plpgsql stable security definer
set search_path = workboard_private, pg_temp
set jit = off
as $$
#variable_conflict use_column
begin
  return query
  with waits as materialized (select * from waits_of(null, current_readings()))
  select row_id, wait, coalesce(total, 0)
  from waits full join rows_held_up(
    (select array_agg(array[row_id, (wait ->> 'awaited')::bigint]) from waits where waits_beside_dependencies(wait)), null) using (row_id)
  where wait is not null;
end $$;

create or replace view workboard.waits as
select w.row_id, w.wait ->> 'reason' as reason, w.wait ->> 'actor' as actor,
       coalesce((w.wait ->> 'since')::timestamptz, r.updated_at) as since, w.holds_up,
       w.wait ->> 'message' as message, w.wait ->> 'seat' as seat, (w.wait ->> 'awaited')::bigint as awaited,
       (w.wait ->> 'until')::timestamptz as until, r.repo,
       (select read_at from readings where kind = 'round') as read_at
from waits_now() w join rows r on r.id = w.row_id;

comment on view workboard.waits is 'Each unfinished row: the one thing that it waits for, and who can act on that.';
