create or replace function known_row(wanted bigint) returns rows language plpgsql stable as $$
declare
  found_row rows;
begin
  select * into found_row from rows where id = wanted;
  if not found then
    perform reject('unknown_row', format('there is no row %s', wanted), 'Find it: work-task ls --all WORDS');
  end if;
  return found_row;
end $$;

create or replace function check_repo(wanted text) returns void language plpgsql stable as $$
begin
  if wanted is null then
    return;
  elsif not exists (select from repos where name = wanted and active) then
    perform reject('unknown_repo', format('the board does not know repository %s', wanted),
                   'If it is in the roster, run: workboard roster sync');
  end if;
end $$;

create or replace function reject_unknown_seat(wanted text) returns void language sql as $$
  select reject('unknown_seat', format('the board does not know seat %s', wanted), 'If it is in the roster, run: workboard roster sync')
$$;

-- A client judges a row as it read it. This makes sure that nobody edited the row in between.
create or replace function check_revision(target rows, seen integer) returns void language plpgsql stable as $$
begin
  if target.revision <> seen then
    perform refuse('conflict', format('row %s is at revision %s, not %s: someone edited it', target.id, target.revision, seen),
                   format('Read it again: work-task show %s', target.id));
  end if;
end $$;

-- A row's `not_before` as a client gives it: a time, or a number of seconds from now by the board's clock.
create or replace function start_time(given jsonb) returns timestamptz language sql stable as $$
  select case jsonb_typeof(given) when 'number' then clock() + make_interval(secs => given::float8)
                                  else (given #>> '{}')::timestamptz end
$$;

create or replace function waiting_for(wanted bigint) returns bigint[] language plpgsql stable as $$
begin
  return array(select d.after_id from dependencies d join rows a on a.id = d.after_id
               where d.row_id = wanted and a.state <> 'done' order by 1);
end $$;

-- A plan, which adds many, looks for cycles itself when it has added all.
create or replace function add_dependencies(waiter bigint, awaited bigint[]) returns void language plpgsql as $$
begin
  if awaited = '{}' then
    return;
  end if;
  perform check_not_merging(change_of(waiter));
  perform known_row(other) from unnest(awaited) other;
  perform check_no_cycle(waiter, awaited) where current_setting('workboard.cycles_later', true) is distinct from 'on';
  insert into dependencies (row_id, after_id) select waiter, unnest(awaited) on conflict do nothing;
end $$;

-- One walk by index, over the rows that come after `waiter`, finds any cycle. A new row has none to walk.
create or replace function check_no_cycle(waiter bigint, awaited bigint[]) returns void language plpgsql stable as $$
declare
  circular bigint;
begin
  with recursive downstream (id) as (
    select waiter union select d.row_id from downstream u, lateral (select row_id from dependencies where after_id = u.id offset 0) d)
  select id into circular from downstream where id in (select unnest(awaited)) limit 1;
  if found then
    perform refuse('cycle', format('row %s can''t wait for row %s: that would make a cycle', waiter, circular));
  end if;
end $$;

create or replace function check_parent(child bigint, new_parent bigint) returns void language plpgsql stable as $$
begin
  if new_parent is null then
    return;
  end if;
  perform known_row(new_parent);
  if child is distinct from new_parent and not exists (select from rows where parent = child) then
    return;
  elsif exists (with recursive ancestors (id) as (
                  select new_parent union select (select parent from rows r where r.id = a.id) from ancestors a)
                select from ancestors where id = child) then
    perform refuse('cycle', format('row %s can''t be the parent of row %s: that would make a cycle', new_parent, child));
  end if;
end $$;

create or replace function add_note(actor text, target bigint, words text) returns notes language plpgsql as $$
declare
  note notes;
begin
  insert into notes (row_id, at, author, text) values (target, clock(), actor, words) returning * into note;
  perform log('noted', target, actor, jsonb_build_object('note', note.id));
  return note;
end $$;

-- The one way that a row changes state. `proof` may hold reason, evidence, branch, head_commit, pr_url and waiver.
create or replace function change_state(actor text, target rows, new_state text, proof jsonb) returns void
language plpgsql as $$
declare
  -- What proved a row done must not prove it done again after it is reopened.
  reopened boolean := target.state = 'done' and new_state <> 'done';
begin
  if new_state in ('blocked', 'cancelled') and coalesce(proof ->> 'reason', '') !~ '\S' then
    perform reject('needs_reason', format('%s needs a reason', new_state), 'Add --reason TEXT.');
  elsif new_state = 'done' and coalesce(proof ->> 'evidence', '') !~ '\S' then
    perform refuse('needs_evidence', format('row %s can''t be done without evidence', target.id),
                   'Say what shows that it is done: --evidence TEXT');
  elsif new_state = 'in_review' and target.state <> 'in_review' then
    perform check_review_room(target);
    perform check_brief_answered(actor, target, coalesce(proof ->> 'head_commit', target.head_commit)) where target.head_commit is not null;
  end if;

  update rows set
    state = new_state,
    reason = case when new_state in ('inbox', 'blocked', 'cancelled') then proof ->> 'reason' end,
    evidence = case when new_state in ('done', 'in_review') then proof ->> 'evidence' end,
    branch = coalesce(proof ->> 'branch', case when not reopened then branch end),
    head_commit = coalesce(proof ->> 'head_commit', case when not reopened then head_commit end),
    pr_url = coalesce(proof ->> 'pr_url', case when not reopened then pr_url end),
    brief_waiver = coalesce(proof ->> 'waiver', brief_waiver),
    updated_at = clock(),
    finished_at = case when new_state in ('done', 'cancelled') then clock() end
  where id = target.id;

  perform log_waiver(actor, target.id, proof ->> 'waiver');
  perform log('moved', target.id, actor, proof || jsonb_build_object('from', target.state, 'to', new_state));
end $$;

create or replace function log_waiver(actor text, target bigint, reason text) returns void language plpgsql as $$
begin
  if reason is not null then
    perform log('brief_waived', target, actor, jsonb_build_object('reason', reason));
  end if;
end $$;

-- Rows as a list shows them, in the order asked for.
create or replace function rows_json(wanted bigint[]) returns jsonb language plpgsql stable as $$
begin
  return to_jsonb(array(
    select jsonb_build_object(
      'id', r.id, 'title', (select title from briefs where row_id = r.id), 'kind', kind, 'state', state, 'priority', priority,
      'repo', repo, 'labels', labels, 'holder', (lease_on(r.id)).seat, 'source_id', source_id, 'parent', parent,
      'waiting_for', waiting_for(r.id), 'reason', reason, 'updated_at', updated_at, 'not_before', not_before)
    from unnest(wanted) with ordinality w (id, place) join rows r using (id) order by place));
end $$;

create or replace function row_json(wanted bigint) returns jsonb language sql stable as $$
  select rows_json(array[wanted]) -> 0
$$;
