-- A change is a branch or pull request with its rows. It opens at their first release to review, and is taken, reviewed,
-- returned and merged whole until its last row is finished. A row with no commit on record has no change.
-- What is asked of each change in a list is PL/pgSQL, which keeps its plans.

-- The open change that a row belongs to; all nulls if there is none.
create or replace function change_of(wanted bigint) returns changes language plpgsql stable as $$
declare
  change changes;
begin
  select c.* into change from change_rows m join changes c on c.id = m.change_id where m.row_id = wanted and c.state = 'open';
  return change;
end $$;

create or replace function members_of(change changes) returns bigint[] language plpgsql stable as $$
begin
  return array(select row_id from change_rows where change_id = change.id order by 1);
end $$;

-- The rows that go together with this one: those of its change that are not done, or else itself alone.
create or replace function rows_of_change(wanted bigint) returns bigint[] language plpgsql stable as $$
declare
  members bigint[] := members_of(change_of(wanted));
begin
  return array(select id from rows where id = any (members || wanted) and (state <> 'done' or id = wanted) order by id);
end $$;

-- These rows, and all that go together with them.
create or replace function whole_changes(wanted bigint[]) returns bigint[] language plpgsql stable as $$
begin
  if not exists (select from change_rows where row_id = any (wanted)) then
    return wanted;
  end if;
  return array(select distinct unnest(rows_of_change(id)) from unnest(wanted) id order by 1);
end $$;

create or replace function united(a text[], b text[]) returns text[] language plpgsql immutable as $$
begin
  if cardinality(a || b) <= 1 then  -- as most are, and they are spared a query
    return array_remove(a || b, null);
  end if;
  return array(select distinct word from unnest(a || b) word where word is not null order by 1);
end $$;

-- Any seat that has held a row may have written some of it, and so may an agent that moved it to review unheld.
-- `family` is the seat's at that time, if the board knew it.
create or replace function authorships(written bigint[]) returns table (seat text, family text) language plpgsql stable as $$
begin
  return query
  select l.seat, l.family from holds h join leases l using (fence)
  where h.row_id = any (written) and is_attempt(h.outcome, h.reason)
  union
  select e.seat, null from events e join seats s on s.name = e.seat
  where e.row_id = any (written) and e.kind = 'moved' and s.vendor <> 'human'
    and e.data ->> 'to' = 'in_review' and e.data ->> 'from' <> 'in_review';
end $$;

-- The change with its authors, their families and its labels brought up to date. Each of these only grows.
create or replace function with_facts(change changes) returns changes language plpgsql stable as $$
declare
  members bigint[] := members_of(change);
begin
  select united(change.authors, array_agg(seat)), united(change.families, array_agg(family))
  into change.authors, change.families from authorships(members);
  change.families := array_remove(united(change.families, array(select family from seats where name = any (change.authors))), 'human');
  change.labels := united(change.labels, array(select unnest(labels) from rows where id = any (members)));
  return change;
end $$;

-- Write those facts down, so that no later edit of a row or of the roster takes them back.
create or replace function record_facts(change changes) returns void language plpgsql as $$
begin
  change := with_facts(change);
  update changes set authors = change.authors, families = change.families, labels = change.labels where id = change.id;
end $$;

-- The change with the authors and labels of another, whose commits it has.
create or replace function inherit_facts(change changes, other changes) returns changes language plpgsql immutable as $$
begin
  change.authors := united(change.authors, other.authors);
  change.families := united(change.families, other.families);
  change.labels := united(change.labels, other.labels);
  return change;
end $$;

-- The seats that may not review a row.
create or replace function authors_of(wanted bigint) returns text[] language plpgsql stable as $$
begin
  return united((change_of(wanted)).authors, array(select seat from authorships(members_of(change_of(wanted)) || wanted)));
end $$;

-- The labels that a row's code comes with: its own, those of rows that shared its worktree and are not done,
-- and those that an agent took off any of them once work had begun.
create or replace function labels_behind(wanted bigint) returns text[] language sql stable as $$
  with sharing as (
    select r.id, r.labels, l.granted_at from holds own join leases l using (fence) join holds h using (fence) join rows r on r.id = h.row_id
    where own.row_id = wanted and is_attempt(own.outcome, own.reason)
      and (r.id = wanted or l.worktree is not null and r.state <> 'done'))
  select array(select unnest(labels) from sharing
               union
               select unnest(texts(e.data -> 'was' -> 'labels'))
               from sharing r join events e on e.row_id = r.id join seats s on s.name = e.seat
               where e.kind = 'edited' and e.at >= r.granted_at and s.vendor <> 'human')
$$;

-- Put a row in the change on its branch or pull request, opening one if there is none. Changes that meet become one.
create or replace function join_change(joining rows) returns changes language plpgsql as $$
declare
  change changes;
  other changes;
begin
  for other in
    select * from changes where id = any (array(
      select (change_of(joining.id)).id
      union select id from changes where branch = joining.branch and repo = joining.repo and state <> 'merged'
      union select id from changes where pr_url = joining.pr_url and repo = joining.repo and state <> 'merged'))
    order by state = 'open' desc, id
  loop
    if change.id is null and other.state = 'open' then
      change := other;
      continue;
    end if;
    -- A change that was given up hands on what it needed, since its commits are still on the branch.
    change := inherit_facts(change, with_facts(other));
    change.human_paths := coalesce(change.human_paths, '{}') || other.human_paths;
    if other.state = 'open' then
      perform check_not_merging(other);
      change.heads := united(change.heads, other.heads);
      update change_rows set change_id = change.id where change_id = other.id;
      update merges set change_id = change.id where change_id = other.id;
      delete from changes where id = other.id;
    end if;
  end loop;

  if change.id is null then
    insert into changes (repo, state, head, opened_at) values (joining.repo, 'open', joining.head_commit, joining.updated_at)
    returning id into change.id;
  end if;
  perform check_not_merging(change);
  insert into change_rows (row_id, change_id) values (joining.id, change.id) on conflict do nothing;
  change.labels := united(change.labels, labels_behind(joining.id));
  change := with_facts(change);
  update changes set
    head = joining.head_commit, branch = joining.branch, pr_url = joining.pr_url,
    heads = united(change.heads, array[joining.head_commit]), authors = change.authors, families = change.families,
    labels = change.labels, human_paths = coalesce(change.human_paths, '{}')
  where id = change.id returning * into change;
  return change;
end $$;

create or replace function close_change(change changes, ending text) returns void language plpgsql as $$
begin
  perform record_facts(change);
  update changes set state = ending, closed_at = clock(), reading = null where id = change.id;
end $$;

create or replace function close_if_finished(change changes) returns void language plpgsql as $$
declare
  states text[] := array(select state from rows where id = any (members_of(change)));
begin
  if change.id is not null and states <@ '{done, cancelled}' then
    perform close_change(change, case when 'done' = any (states) then 'merged' else 'closed' end);
  end if;
end $$;

-- Take a row out of its change, which keeps the row's authors and labels.
create or replace function leave_change(wanted bigint) returns void language plpgsql as $$
declare
  change changes := change_of(wanted);
begin
  perform record_facts(change);
  delete from change_rows where row_id = wanted and change_id = change.id;
  perform close_if_finished(c) from changes c where id = change.id;
end $$;

-- A trigger, so that the record follows every way in which a row can move, imports included.
create or replace function follow_row() returns trigger language plpgsql
set search_path = workboard_private, pg_temp as $$
declare
  change changes := change_of(new.id);
begin
  perform check_not_merging(change) where new.state <> 'done';
  if change.id is null and old.state = 'cancelled' and new.state not in ('done', 'cancelled') and new.head_commit is not null then
    update changes set state = 'open', closed_at = null
    where id = (select max(change_id) from change_rows where row_id = new.id) and state = 'closed'
      and not exists (select from unnest(members_of(changes)) member where (change_of(member)).id is not null);
  end if;

  if new.state = 'in_review' and new.head_commit is not null then
    change := join_change(new);
    -- A change has one head, though its rows may be released one by one as the branch grows.
    update rows set head_commit = change.head, branch = change.branch, pr_url = change.pr_url
    where id = any (members_of(change)) and state <> 'done'
      and (head_commit, branch, pr_url) is distinct from (change.head, change.branch, change.pr_url);
  elsif new.state in ('done', 'cancelled') then
    perform close_if_finished(change);
  end if;
  return null;
end $$;

create or replace trigger follow_row after update of state, head_commit, branch, pr_url on rows for each row
when (coalesce(new.head_commit, old.head_commit) is not null
      and (new.state, new.head_commit, new.branch, new.pr_url) is distinct from (old.state, old.head_commit, old.branch, old.pr_url))
execute function follow_row();

-- Give a change to the unfinished work that has none: that of an earlier release's board, or of an export.
-- The row in review comes last, so that its head stands; a cancelled row only joins a change that is open anyway.
create or replace function adopt_changes() returns void language plpgsql as $$
declare
  adopted rows;
  change changes;
begin
  for adopted in
    with unadopted as (
      select * from rows r where state in ('inbox', 'ready', 'in_review', 'blocked', 'cancelled') and head_commit is not null
        and not exists (select from change_rows where row_id = r.id))
    select * from unadopted
    where state <> 'cancelled' or (repo, branch) in (select repo, branch from unadopted where state <> 'cancelled')
    order by state = 'in_review', state <> 'cancelled', updated_at, id
  loop
    change := join_change(adopted);
    update changes c set
      labels = united(c.labels, array(select unnest(texts(data -> 'labels')) from events
                                      where row_id = adopted.id and kind = 'human_needed')),
      human_paths = c.human_paths || coalesce((select jsonb_object_agg(key, value) from events, jsonb_each(data -> 'paths')
                                               where row_id = adopted.id and kind = 'human_needed'), '{}')
    where id = change.id;
  end loop;
end $$;

-- Why the rows of a change are not all in `states`, free and waiting for nothing outside it: a list of obstacles.
create or replace function held_back(change changes, states text[]) returns jsonb language plpgsql stable as $$
declare
  members bigint[] := members_of(change);
begin
  return (
    select coalesce(jsonb_agg(distinct obstacle), '[]') from (
      select case
        when holder is not null then obstacle('held', format('%s holds it', holder))
        when state <> all (states) then obstacle('row_' || state, format('row %s of its change is %s', id, state) || coalesce(': ' || reason, ''))
        when awaited <> '{}' then obstacle('row_waiting', format('row %s waits for %s', id, name_rows(awaited)))
        when too_early is not null then obstacle('row_waiting', format('row %s %s', id, too_early)) end as obstacle
      from (select id, state, reason, (lease_on(id)).seat as holder,
                   case when state = 'ready' and not_before > clock() then not_before_reason(rows) end as too_early,
                   array(select other from unnest(waiting_for(id)) other where other <> all (members)) as awaited
            from rows where id = any (members) and state <> 'done') each_row) found
    where obstacle is not null);
end $$;

create or replace function is_person(actor text) returns boolean language sql stable as $$
  select exists (select from seats where name = actor and vendor = 'human')
$$;

-- Whether a seat may decide what is a person's to decide. Any may, if the roster has no person.
create or replace function decides(actor text) returns boolean language sql stable as $$
  select coalesce(bool_or(name = actor), true) from seats where active and vendor = 'human'
$$;

-- An open question that holds a change back is cleared by a person, or withdrawn by its asker.
create or replace function check_may_clear(actor text, question rows) returns void language plpgsql stable as $$
begin
  if question.kind = 'question' and question.state not in ('done', 'cancelled') and actor <> coalesce(question.created_by, '')
     and not decides(actor) and exists (select from dependencies where after_id = question.id and (change_of(row_id)).id is not null) then
    perform refuse('for_people', format('question %s holds a change back, and is for a person to answer', question.id),
                   format('To add what you know: work-task note %s TEXT', question.id));
  end if;
end $$;

create or replace function obstacle(code text, message text) returns jsonb language sql stable as $$
  select jsonb_build_object('code', code, 'message', message)
$$;

-- Whether a ready row stands for its change among the free rows: all of the change can be taken, and it is the first.
create or replace function leads_free_change(candidate rows) returns boolean language plpgsql stable as $$
declare
  together bigint[] := rows_of_change(candidate.id);
begin
  return cardinality(together) = 1
      or held_back(change_of(candidate.id), '{ready, in_review}') = '[]' and capacity_refusal(together) is null
         and candidate.id = (select min(id) from rows where id = any (together) and state = 'ready' and waiting_for(id) = '{}');
end $$;

-- The commit that brought a done row into its base branch; null if the row was closed on other evidence.
create or replace function merge_commit_of(wanted bigint) returns text language sql stable as $$
  select data ->> 'merge_commit' from events where row_id = wanted and kind = 'moved' order by seq desc limit 1
$$;
