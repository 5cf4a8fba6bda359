-- The ledger, with ages by the board's clock, and the question that a restart of each row last became.
-- The answer to that one is no fresh start, so `answered_for` goes by the others. It also goes by the last
-- `keep_lease`, when the agent was waiting at a prompt.
create or replace function read_ledger(actor text, args jsonb) returns jsonb language plpgsql stable as $$
begin
  return jsonb_build_object('entries', array(
    select to_jsonb(e) || jsonb_build_object(
      'silent_for', extract(epoch from clock() - e.heartbeat_at),
      'in_phase_for', extract(epoch from clock() - e.phase_at),
      'answered_for', extract(epoch from clock() - greatest(
        (select max(a.finished_at) from dependencies d join rows a on a.id = d.after_id
         where d.row_id = e.row_id and a.kind = 'question' and a.id is distinct from u.question),
        (select max(at) from events where row_id = e.row_id and kind = 'extended' and seat is null))),
      'instance', l.instance, 'process', l.process,
      'deaths', deaths(e.row_id, false), 'lead_deaths', deaths(e.row_id, true),
      'was_kept_waiting', was_kept_waiting(l),
      'questions', open_questions(e.row_id),
      'cleared_to_restart', coalesce(q.state = 'done', false))
    from workboard.ledger e
    left join leases l on l.fence = e.fence
    left join units u on u.row_id = e.row_id
    left join rows q on q.id = u.question
    where (args ->> 'repo' is null or e.repo = args ->> 'repo') and (e.held or args -> 'held' is distinct from 'true')
    order by e.row_id));
end $$;

-- Whether the holder was stopped by a question or a limit, and has not gone on since. Some agents exit at that point.
create or replace function was_kept_waiting(l leases) returns boolean language plpgsql stable as $$
begin
  return exists (select from messages where seat = l.seat and kind = 'answer' and read_at is null and at >= l.granted_at
                                        and row_id = any (held_rows(l.fence)))
      or exists (select from rests where seat = l.seat and since >= l.granted_at and not was_prompted(l.seat, since, clock()));
end $$;

-- How many restarts since the row was taken were for a death, of its unit or of its lead. A client that doesn't say
-- whether it was one counted them all.
create or replace function deaths(wanted bigint, of_lead boolean) returns bigint language sql stable as $$
  select count(*) from events
  where row_id = wanted and kind = 'restarted' and (data ->> 'of_lead')::boolean = of_lead
    and coalesce((data ->> 'died')::boolean, true)
    and seq > (select max(seq) from events where row_id = wanted and kind = 'taken')
$$;
