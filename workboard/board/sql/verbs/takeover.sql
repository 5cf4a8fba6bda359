-- One step of taking a row from a holder who has stopped: give notice, wait, stand down, or announce and take.
-- The client has just read `args.commits` and `args.last_run_at`, the progress that the board can't see for itself.
create or replace function verb_takeover(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  target bigint := (known_row((args -> 'rows' ->> 0)::bigint)).id;
  lease leases := lease_on(target);
  notice takeovers := (select t from takeovers t where row_id = target and seat = actor);
  progress events := last_progress(target);
  sign text;
begin
  if notice.seat is null and lease.fence is null then
    perform refuse('no_lease', format('nobody holds row %s', target), format('Take it: work-task take %s', target));
  elsif lease.seat = actor then
    perform refuse('own_lease', format('%s holds row %s itself', actor, target), 'After a crash: work-task resume');
  elsif notice.seat is null then
    notice := give_takeover_notice(actor, target, lease.seat, args);
  end if;

  sign := case when not texts(args -> 'commits') <@ notice.commits then 'there is a new commit'
               when (args ->> 'last_run_at')::timestamptz > notice.noticed_at then 'a run completed'
               when progress.seq > notice.after_event then
                 case progress.kind when 'moved' then 'it moved to ' || (progress.data ->> 'to')
                                    when 'taken' then progress.seat || ' took it' else 'it was reviewed' end end;
  if sign is not null then
    delete from takeovers where row_id = target and seat = actor;
    perform add_note(actor, target, format('Standing down from the takeover: %s.', sign));
    return jsonb_build_object('step', 'stood_down', 'why', sign);
  elsif lease.fence is not null and clock() < notice.due_at then
    return jsonb_build_object('step', 'waiting', 'holder', lease.seat, 'due_at', notice.due_at,
                              'seconds_left', extract(epoch from notice.due_at - clock()));
  end if;

  -- If the take is refused, all of this is undone, and the holder keeps the row.
  delete from takeovers where row_id = target and seat = actor;
  perform add_note(actor, target, 'TAKING OVER — authority: ' || case when lease.fence is null then 'lease-ended' else 'window-expired' end);
  if lease.fence is not null then
    perform end_holds(lease, array(select unnest(rows_of_change(target)) intersect select unnest(held_rows(lease.fence)) order by 1),
                      'forced', actor, null, 'takeover: no progress within the window');
    perform send_message(actor, lease.seat, 'takeover', target, format('I have taken over row %s. Your files are untouched.', target));
  end if;
  perform verb_take(actor, args);
  return jsonb_build_object('step', 'taken', 'holder', lease.seat, 'fence', lease.fence);
end $$;

create or replace function give_takeover_notice(actor text, target bigint, holder text, args jsonb) returns takeovers
language plpgsql as $$
declare
  span interval := make_interval(secs => (args ->> 'window')::double precision);
  notice takeovers;
  words text;
begin
  if not coalesce(span >= interval '60 minutes', false) then
    perform reject('bad_window', 'a takeover waits 60 minutes at least');
  end if;
  insert into takeovers (row_id, seat, noticed_at, due_at, after_event, commits)
  select target, actor, clock(), clock() + span, last_event, texts(args -> 'commits') from head returning * into notice;
  words := format('Takeover notice: I will take row %s from %s after %s UTC, unless by then it has a new commit, '
                  'a completed run or a change of state.', target, holder, to_char(notice.due_at at time zone 'UTC', 'YYYY-MM-DD HH24:MI'));
  perform add_note(actor, target, words);
  perform send_message(actor, holder, 'takeover', target, words);
  return notice;
end $$;
