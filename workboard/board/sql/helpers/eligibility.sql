-- Who may take a row. `take`, `take --next`, dispatch's gates and the runners all ask here.
-- There are three parts: the row must be ready (`row_refusal`), there must be room for it (capacity.sql), and it must
-- suit the seat (`mismatch`).

-- Labels, and a seat's `can`, are stored as they were typed and compared without regard to case.
create or replace function lowered(words text[]) returns text[] language sql stable
return lower(words::text)::text[];

create or replace function has_labels(labels text[], wanted text[]) returns boolean language sql stable
return wanted = '{}' or labels <> '{}' and lowered(labels) @> lowered(wanted);

-- False only if there is no `needs:*` label. It is inlined, and spares most rows a call of `unmet_needs`.
create or replace function may_have_needs(labels text[]) returns boolean language sql stable
return strpos(lower(array_to_string(labels, ' ') collate "C"), 'needs:') > 0;

-- What a row's `needs:*` labels ask for that is not in a seat's `can`, in lower case.
create or replace function unmet_needs(labels text[], can text[]) returns text[] language plpgsql stable as $$
declare
  label text;
  able text[] := lower(can::text);  -- not `lowered`, which a view's reader can't look up by name
  unmet text[] := '{}';
begin
  foreach label in array labels loop
    if starts_with(lower(label), 'needs:') and lower(substr(label, 7)) <> all (able) then
      unmet := unmet || lower(substr(label, 7));
    end if;
  end loop;
  return unmet;
end $$;

-- The labels that say what a row's taker needs. A change is reworked whole, so each of its rows counts.
create or replace function change_labels(wanted bigint) returns text[] language plpgsql stable as $$
begin
  return array(select distinct unnest(labels) from rows where id = any (rows_of_change(wanted)) order by 1);
end $$;

create or replace function taken_labels(wanted rows) returns text[] language sql stable as $$
  select case when wanted.head_commit is null or wanted.kind = 'review' then wanted.labels else change_labels(wanted.id) end
$$;

create or replace function not_before_reason(wanted rows) returns text language sql stable as $$
  select 'may not start before ' || to_char(wanted.not_before at time zone 'UTC', 'YYYY-MM-DD HH24:MI:SS"Z"')
$$;

-- Why no seat may take the row yet, as {"code", "message"}; null if it is in one of `states` and waits for nothing.
-- `free_rows` asks the same of all rows at once.
create or replace function row_refusal(wanted rows, states text[]) returns jsonb language plpgsql stable as $$
declare
  awaited bigint[] := waiting_for(wanted.id);
  change changes := case when wanted.head_commit is not null then change_of(wanted.id) end;
  in_the_way jsonb;
begin
  if wanted.state <> all (states) and (wanted.state <> 'inbox' or probed_seat(wanted) is null) then
    return jsonb_build_object('code', 'state',
      'message', format('row %s is %s, not ready', wanted.id, wanted.state) || coalesce(': ' || wanted.reason, ''));
  elsif wanted.state = 'ready' and wanted.not_before > clock() then
    return jsonb_build_object('code', 'not_before', 'message', format('row %s %s', wanted.id, not_before_reason(wanted)));
  elsif change.id is not null then
    in_the_way := held_back(change, '{ready, in_review}') -> 0;
    return in_the_way || jsonb_build_object(
      'code', case in_the_way ->> 'code' when 'held' then 'held' when 'row_waiting' then 'waiting' else 'state' end);
  elsif awaited <> '{}' then
    return jsonb_build_object('code', 'waiting', 'message', format('row %s waits for %s', wanted.id, name_rows(awaited)));
  end if;
  return null;
end $$;

-- The only seats that the row may go to; null if any may. This and `mismatch` are single expressions, which the
-- planner inlines, so that an ordinary row costs `take --next` one look in an index.
create or replace function routed_to(wanted rows) returns text[] language sql stable as $$
  select case when wanted.kind = 'review' then reviewers_for(wanted.id)
              when wanted.head_commit is not null then reworkers_for(wanted.id)
              when probed_seat(wanted) is not null then array[probed_seat(wanted)]
              when wanted.kind in ('feature', 'fix', 'chore') and wanted.repo is not null then successors_for(wanted.id, wanted.repo) end
$$;

-- Why the row doesn't suit the seat, as a code; null if it does. `routed` is the row's `routed_to`, which a caller
-- with many seats to ask about works out once.
create or replace function mismatch(taker seats, wanted rows, routed text[]) returns text language sql stable as $$
  select case when taker.name <> all (routed) then case when wanted.kind = 'review' then 'not_reviewer'
                                                       when probed_seat(wanted) is not null then 'probe'
                                                       else 'last_reviewer' end
              when wanted.kind in ('question', 'root') and taker.vendor <> 'human' then 'for_people'
              when (wanted.head_commit is not null or may_have_needs(wanted.labels))
                   and unmet_needs(taken_labels(wanted), taker.can) <> '{}' then 'needs' end
$$;

-- A mismatch in words, as {"code", "message", "hint", "binding"}; null if there is none.
-- One that is not binding keeps the row from being offered or sent to the seat, which may still take it by its id.
create or replace function seat_refusal(taker seats, wanted rows, routed text[]) returns jsonb language plpgsql stable as $$
declare
  code text := mismatch(taker, wanted, routed);
begin
  return jsonb_build_object('code', code, 'hint', '', 'binding', false) || case code
    when 'not_reviewer' then jsonb_build_object('binding', true, 'message', format(
      'row %s is a review for a seat that is independent of its authors: %s', wanted.id,
      coalesce(nullif(array_to_string(routed[:5], ', '), ''), 'the roster has none')))
    when 'last_reviewer' then jsonb_build_object('binding', wanted.head_commit is not null, 'message', format(
      'the %s of row %s is for its authors'' family: that of %s is the last one that can review it',
      case when wanted.head_commit is null then 'rest' else 'rework' end, wanted.id, taker.name))
    when 'probe' then jsonb_build_object('binding', true, 'message', format(
      'row %s only tests the seat %s', wanted.id, probed_seat(wanted)))
    when 'for_people' then jsonb_build_object('hint', 'See: work-task inbox', 'message', format(
      'row %s is a %s row, which goes only to a person', wanted.id, wanted.kind))
    when 'needs' then jsonb_build_object('message', format(
      'row %s needs %s, which is not in the `can` of %s', wanted.id,
      array_to_string(unmet_needs(taken_labels(wanted), taker.can), ', '), taker.name)) end;
end $$;

-- The free rows that may be offered to seats. A campaign is a container, and is taken only by id.
create or replace function offered_rows(passed_over bigint[], closed text[], moment timestamptz)
returns setof rows language sql stable as $$
  select * from free_rows(closed, moment) r where r.id <> all (passed_over) and r.kind <> 'campaign'
$$;

-- Those of them that suit a seat.
create or replace function rows_for(taker seats, passed_over bigint[], closed text[], moment timestamptz)
returns setof rows language sql stable as $$
  select * from offered_rows(passed_over, closed, moment) r where mismatch(taker, r, routed_to(r)) is null
$$;
