-- Not now(), which is the start of the transaction and stale after a wait for the lock.
create or replace function wall_clock() returns timestamptz language sql as $$ select pg_catalog.clock_timestamp() $$;

-- The board's time. It stands still during a write, so that no lease expires between one check and the next.
-- `call` sets it afresh for each write, whatever the connection had set.
create or replace function clock() returns timestamptz language sql
return coalesce(nullif(current_setting('workboard.write_time', true), '')::timestamptz, wall_clock());

-- Three ways to say no, one for each exit code. Each ends the verb and undoes its changes.
create or replace function say_no(status text, code text, message text, hint text, details jsonb) returns void
language plpgsql as $$
begin
  raise sqlstate 'WB001' using message = message, detail = jsonb_build_object(
    'ok', false, 'status', status, 'code', code, 'message', message, 'hint', hint, 'details', details);
end $$;

-- A sibling or a rule is in the way.
create or replace function refuse(code text, message text, hint text default '', details jsonb default '{}')
returns void language sql as $$ select say_no('refused', code, message, hint, details) $$;

-- The request makes no sense.
create or replace function reject(code text, message text, hint text default '')
returns void language sql as $$ select say_no('invalid', code, message, hint, '{}') $$;

-- The caller's lease is gone.
create or replace function lose(code text, message text, hint text default '')
returns void language sql as $$ select say_no('lost', code, message, hint, '{}') $$;

-- Numbered from `head` and not by a sequence, so that the numbers have no gaps and their order is commit order.
create or replace function log(kind text, row_id bigint, seat text, data jsonb default '{}') returns void
language plpgsql as $$
declare
  number bigint;
begin
  update head set last_event = last_event + 1 returning last_event into number;
  insert into events (seq, at, kind, row_id, seat, data) values (number, clock(), kind, row_id, seat, jsonb_strip_nulls(data));
  perform pg_notify('workboard', '');
end $$;

-- Log an event for each of `items`, which are its data and its row's "id".
create or replace function log_each(kind text, seat text, items jsonb[]) returns void language plpgsql as $$
declare
  last_before bigint;
begin
  if items <> '{}' then
    update head set last_event = last_event + cardinality(items) returning last_event - cardinality(items) into last_before;
    insert into events (seq, at, kind, row_id, seat, data)
    select last_before + place, clock(), kind, (item ->> 'id')::bigint, seat, jsonb_strip_nulls(item - 'id')
    from unnest(items) with ordinality listed (item, place);
    perform pg_notify('workboard', '');
  end if;
end $$;

-- What every write uses is PL/pgSQL even where SQL would do: before Postgres 18, a SQL function that can't be inlined
-- is planned again at each call.
create or replace function texts(list jsonb) returns text[] language plpgsql immutable as $$
begin
  if list is null or list in ('null', '[]') then
    return '{}';
  end if;
  return array(select jsonb_array_elements_text(list));
end $$;

-- Sorted and without repeats.
create or replace function ids(list jsonb) returns bigint[] language plpgsql immutable as $$
begin
  if list is null or list in ('null', '[]') then
    return '{}';
  end if;
  return array(select distinct jsonb_array_elements_text(list)::bigint order by 1);
end $$;

create or replace function unfinished_states() returns text[] language sql immutable
return '{inbox, ready, in_review, blocked}'::text[];

create or replace function name_rows(ids bigint[]) returns text language sql immutable as $$
  select case cardinality(ids) when 1 then 'row ' else 'rows ' end || array_to_string(ids, ', ')
$$;

create or replace function time_until(moment timestamptz) returns text language sql as $$
  select case when s >= 3600 then format('%sh', s / 3600) || coalesce(nullif(s % 3600 / 60, 0) || 'm', '')
              when s >= 60 then format('%sm', s / 60)
              else format('%ss', s) end
  from (select ceil(extract(epoch from moment - clock()))::bigint as s) seconds
$$;
