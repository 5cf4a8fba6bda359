-- A forge's issues that have rows. The tracker owns the text, and the board owns the work.

-- Give an open issue its row, or its row the new text. A stranger's text never reaches a row that can start, or has.
create or replace function verb_bring_in_issue(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  draft jsonb := args -> 'draft';
  doubt text := args ->> 'doubt';
  was issues := (select i from issues i where repo = draft ->> 'repo' and number = (args ->> 'number')::bigint);
  -- Without a record it may still have a row, from an import or an export. Another tracker's has the number alone.
  target rows := (select r from rows r where id = coalesce(was.row_id, (
    select min(id) from rows join briefs on row_id = id
    where source_id = '#' || (args ->> 'number') and repo = draft ->> 'repo'
      and (title_key = args ->> 'title_key' or issue_url(extra) = args ->> 'url'))));
  outcome text;
begin
  if target.id is null then
    target.id := verb_add(actor, draft || jsonb_build_object(
      'title_key', args -> 'title_key', 'ready', doubt is null, 'allow_duplicate', true)) #>> '{row, id}';
    update rows set source_id = '#' || (args ->> 'number'), reason = triage_reason(doubt) where id = target.id;
    update briefs set extra = jsonb_build_object('url', args -> 'url') where row_id = target.id;
    outcome := case when doubt is null then 'ready' else 'inbox' end;
  elsif was.row_id is null then
    outcome := 'adopted';
    perform adopt_row(actor, target, args);
  else
    outcome := follow_issue(actor, was, target, args);
  end if;
  insert into issues (row_id, repo, number, digest, said)
  values (target.id, draft ->> 'repo', (args ->> 'number')::bigint, args ->> 'digest',
          case when target.state = 'done' then issue_status(target) end)
  on conflict (row_id) do update set digest = excluded.digest, withdrawn = null;
  return jsonb_build_object('row', target.id, 'outcome', outcome);
end $$;

-- The address of the issue that a row came from, in its brief's `extra`. In the REST API's records, `url` is the API's own.
create or replace function issue_url(extra jsonb) returns text language sql immutable
return coalesce(extra ->> 'html_url', extra ->> 'url');

-- Hold a row that came from an import or an export to the rules of one that was brought in. Its text may be old, or
-- a stranger's that nobody has read. What a seat has rewritten, moved or taken is the board's own.
create or replace function adopt_row(actor text, target rows, args jsonb) returns void language plpgsql as $$
declare
  deeds text[] := array(select kind from events where row_id = target.id and seat is not null and not data ? 'import'
                          and (kind = 'moved' or kind = 'edited' and data -> 'fields' ?| '{title, body}'));
  was issues;
begin
  was.number := args ->> 'number';
  was.digest := '';
  if 'edited' <> all (deeds) and exists (
       select from briefs where row_id = target.id and (title, body) <> (args #>> '{draft, title}', args #>> '{draft, body}')) then
    perform follow_issue(actor, was, target, args);
  elsif not (args -> 'is_trusted')::boolean and target.state in ('inbox', 'ready') and deeds = '{}'
        and not exists (select from holds where row_id = target.id) then
    perform change_state(actor, target, 'inbox', jsonb_build_object('reason', triage_reason(args ->> 'doubt')));
  end if;
end $$;

-- Carry a change of an issue, which has been edited or is open again, to its row. Says what was done.
create or replace function follow_issue(actor text, was issues, target rows, args jsonb) returns text language plpgsql as $$
declare
  doubt text := args ->> 'doubt';
  is_edited boolean := was.digest <> args ->> 'digest';
  is_held boolean := (lease_on(target.id)).fence is not null;
  -- The board's own word on the work stands; only what the tracker took back is given back.
  reopens boolean := was.withdrawn is not null and (target.state = 'done' and was.withdrawn = 'closed'
                                                   or target.state = 'cancelled' and starts_with(target.reason, withdrawal_reason('')));
  is_rewritten boolean := (select body from briefs where row_id = target.id) <> args #>> '{draft, body}';
  seats_move jsonb := (select data from events where row_id = target.id and kind = 'moved' and seat is not null
                         and not data ?| '{import, question}' order by seq desc limit 1);
  to_state text;
begin
  if target.state in ('done', 'cancelled') and not reopens or not (is_edited or reopens) then
    return 'unchanged';
  elsif (is_held or target.state = 'in_review') and not (args -> 'is_trusted')::boolean then
    perform add_note(actor, target.id, format('Issue %s was edited after it was read. The brief stays as it was.', was.number));
    return 'kept';
  end if;

  perform edit_to(actor, target, jsonb_build_object('title', args #> '{draft, title}', 'body', args #> '{draft, body}'), args ->> 'title_key');
  if is_held or target.state = 'in_review' then
    perform tell_of_issue(actor, target, format('Issue %s was edited, and with it the brief of row %s. Read it again.', was.number, target.id));
    -- Otherwise the old work would merge, and be ticked against a brief that nobody has built.
    return case when is_rewritten and not is_held then return_change(actor, target, '{brief_changed}') else 'updated' end;
  end if;

  doubt := coalesce(doubt, case when target.state = 'done' then format('issue %s was reopened after its row was done', was.number) end);
  -- Each text has a reason of its own, by which `move` can tell that it is not the one that was read.
  doubt := doubt || format(' (revision %s)', (known_row(target.id)).revision);
  to_state := case
    when doubt is not null then 'inbox'
    when reopens or waits_for_its_text(target) then 'ready' end;
  if to_state = 'ready' and seats_move ->> 'to' in ('blocked', 'inbox') then
    perform change_state(actor, target, seats_move ->> 'to', jsonb_build_object('reason', seats_move -> 'reason'));
    return seats_move ->> 'to';
  end if;
  perform change_state(actor, target, to_state, jsonb_build_object('reason', triage_reason(doubt))) where to_state is not null;
  return coalesce(to_state, 'updated');
end $$;

-- Whether a row is a need for its text alone, so that a better text frees it. One that has been done, or was withdrawn
-- or stopped after work on it began, needs a person whatever its issue now says.
create or replace function waits_for_its_text(target rows) returns boolean language plpgsql stable as $$
declare
  entered events := (select e from events e where row_id = target.id and kind = 'moved' and data ->> 'from' <> 'inbox'
                     order by seq desc limit 1);
begin
  return starts_with(target.reason, triage_reason('')) and case
    when entered.data ->> 'from' = 'done' then false
    when not exists (select from holds where row_id = target.id) then true
    else entered.data ->> 'from' = 'ready' and not exists (
      select from events where row_id = target.id and kind = 'moved' and seq >= entered.seq
        and data ->> 'reason' like '%' || after_work_began()) end;
end $$;

-- An issue no longer asks for work. Work that has been done is never given up without a person's word.
create or replace function verb_withdraw_issue(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  target rows := known_row((args ->> 'id')::bigint);
  why text := args ->> 'reason';
  outcome text;
begin
  outcome := case
    when target.state in ('done', 'cancelled') or (select withdrawn from issues where row_id = target.id) is not null then 'unchanged'
    when target.state = 'in_review' or (lease_on(target.id)).fence is not null then 'told'
    when target.head_commit is not null or exists (select from holds where row_id = target.id) then 'inbox'
    else 'cancelled' end;
  update issues set withdrawn = args ->> 'why' where row_id = target.id;
  if outcome = 'told' then
    perform tell_of_issue(actor, target, format('Row %s may no longer be wanted: %s.', target.id, why));
  elsif outcome <> 'unchanged' then
    perform change_state(actor, target, outcome, jsonb_build_object('reason', case outcome
      when 'inbox' then triage_reason(why || after_work_began()) else withdrawal_reason(why) end));
  end if;
  return jsonb_build_object('outcome', outcome);
end $$;

create or replace function after_work_began() returns text language sql immutable return ' after work on it began';

-- Of rows that are no longer in flight, keep from another agent those whose issue was withdrawn meanwhile.
-- A person who has let one out again is not asked twice. It refuses nothing, since an expiry must not fail a write.
create or replace function stop_withdrawn(stopped bigint[]) returns void language plpgsql as $$
declare
  issue issues;
begin
  for issue in select * from issues where row_id = any (stopped) and withdrawn is not null loop
    begin
      perform change_state(null, r, 'inbox', jsonb_build_object(
        'reason', triage_reason(format('issue %s was withdrawn', issue.number) || after_work_began())))
      from known_row(issue.row_id) r
      where r.state = 'ready' and (lease_on(r.id)).fence is null and not exists (
        select from events where row_id = r.id and kind = 'moved'
          and (data ->> 'reason' like '%' || after_work_began() or data ->> 'from' in ('done', 'cancelled') and is_person(seat)));
    exception when sqlstate 'WB001' then
      continue;
    end;
  end loop;
end $$;

-- A commit that was returned for a new brief keeps its approvals, so only a person may put it back in review.
create or replace function check_brief_answered(actor text, target rows, head text) returns void language plpgsql stable as $$
begin
  if exists (select from events where row_id = any (rows_of_change(target.id)) and kind = 'returned'
               and data -> 'causes' ? 'brief_changed' and data ->> 'commit' = head) and not decides(actor) then
    perform refuse('brief_changed', format('the brief of row %s has changed since %s was in review', target.id, left(head, 12)),
                   'Commit what it now asks for. If nothing is needed, say why: git commit --allow-empty -m REASON');
  end if;
end $$;

create or replace function withdrawal_reason(why text) returns text language sql immutable as $$
  select 'withdrawn upstream: ' || why
$$;

-- Leave a note on a row in flight, and send it to the seat that holds the row, or last did.
create or replace function tell_of_issue(actor text, target rows, words text) returns void language plpgsql as $$
begin
  perform add_note(actor, target.id, words);
  perform send_message(actor, seat, 'issue', target.id, words)
  from (select seat from holds join leases using (fence) where row_id = target.id order by fence desc limit 1) holder;
end $$;

-- What an issue is told of its row, as {"stage", "link"}.
create or replace function issue_status(target rows) returns jsonb language plpgsql stable as $$
begin
  return case when target.state in ('in_review', 'done') then jsonb_build_object('stage', target.state, 'link', target.pr_url)
              else jsonb_build_object('link', null, 'stage', case
                when target.state = 'cancelled' then 'cancelled' when (lease_on(target.id)).fence is not null then 'taken' else 'waiting' end) end;
end $$;

create or replace function verb_record_write_back(actor text, args jsonb) returns jsonb language sql as $$
  update issues set said = args - 'id' - 'closed', withdrawn = case when (args -> 'closed')::boolean then 'closed' else withdrawn end
  where row_id = (args ->> 'id')::bigint;
  select '{}'::jsonb
$$;
