-- The watches that have a watcher. One that was killed leaves its token behind, but stops being seen.
create or replace function read_watchers(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('watchers', array(
    select jsonb_build_object('id', id, 'seat', seat, 'arguments', arguments, 'detached', detached,
                              'armed_at', armed_at, 'process', process)
    from watches where token is not null and seen_at > clock() - interval '5 minutes' order by id));
$$;

create or replace function read_watched_row(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('row', watched_row(known_row((args ->> 'id')::bigint), 0, '{}'));
$$;
