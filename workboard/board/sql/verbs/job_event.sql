-- What the governor or the launcher did to a job. The event may have waited on disk for longer than the board
-- remembers a request, so a repeat is known by the event's own id.
create or replace function verb_job_event(actor text, args jsonb) returns jsonb language plpgsql as $$
begin
  if args ->> 'kind' not like 'job\_%' then
    perform reject('bad_event', 'the kind of a job''s event starts with job_');
  end if;
  if not exists (select from events where seq > (select last_event - 10000 from head)
                 and kind = args ->> 'kind' and data ->> 'id' = args #>> '{data,id}') then
    perform log(args ->> 'kind', null, (select name from seats where name = args ->> 'seat'), args -> 'data');
  end if;
  return '{}';
end $$;
