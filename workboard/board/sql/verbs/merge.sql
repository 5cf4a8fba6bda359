-- The writes of merge and reconcile. Each names a change by one of its rows, `args.id`.

create or replace function open_change(wanted bigint) returns changes language plpgsql stable as $$
declare
  target rows := known_row(wanted);
  change changes := change_of(wanted);
begin
  if change.id is null then
    perform refuse('state', format('row %s is %s, and has no open change', target.id, target.state));
  end if;
  return change;
end $$;

-- Store what a client has seen of a change (see `as_seen`), or the `error` that kept it from looking, and judge it.
create or replace function verb_observe_change(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  before changes := open_change((args ->> 'id')::bigint);
  change changes;
  rules jsonb;
begin
  if args ->> 'error' is not null then
    update changes set read_error = args ->> 'error' where id = before.id;
    perform pg_notify('workboard', '') where before.read_error is null;
    return '{}';
  elsif before.head <> args -> 'seen' ->> 'head' then
    perform refuse('head_moved', format('%s was released again just now, at %s', name_rows(members_of(before)), before.head));
  end if;

  change := as_seen(before, args -> 'seen');
  update changes set authors = change.authors, families = change.families,
                     labels = change.labels, human_paths = change.human_paths, local_rules = change.local_rules,
                     reading = change.reading, read_at = change.read_at, read_error = change.read_error
  where id = change.id;
  rules := rules_for(change);
  if reason_for_human(before, rules) is null and reason_for_human(change, rules) is not null then
    perform log('human_needed', (args ->> 'id')::bigint, actor,
                jsonb_build_object('labels', args -> 'seen' -> 'labels', 'paths', change.human_paths));
  end if;
  perform pg_notify('workboard', '') where (before.reading, before.read_error) is distinct from (change.reading, change.read_error);
  return judge_change(change);
end $$;

-- Judge a change at the head that the client read, and mark it as merging, in one write. `args.commit` is about to be
-- pushed, where the client makes it. Marks don't shut each other out: the remote takes only one push onto a given base,
-- and the answer has the commits of the other tries, which the client looks for before it pushes.
create or replace function verb_start_merge(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  change changes := open_change((args ->> 'id')::bigint);
  first_obstacle jsonb := verb_observe_change(actor, args) -> 'obstacles' -> 0;
  attempt bigint;
begin
  perform check_not_merging(change) where (merge_under_way(change)).outcome = 'queued';
  if rules_version(change.repo) is distinct from args ->> 'rules_version' then
    perform refuse('rules_changed', format('the rules of %s changed just now', change.repo), 'Try again.');
  end if;
  perform refuse(first_obstacle ->> 'code', first_obstacle ->> 'message') where first_obstacle is not null;

  update merges set outcome = 'retried', ended_at = clock() where id = (args ->> 'replaces')::bigint and outcome is null;
  insert into merges (change_id, head, commit, seat, started_at, expires_at)
  values (change.id, change.head, args ->> 'commit', actor, clock(), clock() + make_interval(secs => (args ->> 'seconds')::double precision))
  returning id into attempt;
  perform log('merge_started', (args ->> 'id')::bigint, actor, jsonb_build_object('head', change.head, 'commit', args -> 'commit'));
  return jsonb_build_object('id', attempt, 'earlier', array(
    select commit from merges where change_id = change.id and head = change.head and outcome is null and id <> attempt and commit is not null));
end $$;

-- Say what became of the merge `args.attempt`, short of its landing: refused, queued or dequeued.
-- With no attempt, record why none was made.
create or replace function verb_end_merge(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  change changes := change_of((args ->> 'id')::bigint);
begin
  if args ->> 'attempt' is not null then
    update merges set outcome = args ->> 'outcome', detail = args ->> 'detail', ended_at = clock()
    where id = (args ->> 'attempt')::bigint and coalesce(outcome, 'queued') = 'queued';
  else
    insert into merges (change_id, head, seat, started_at, expires_at, ended_at, outcome, detail)
    select change.id, change.head, actor, clock(), clock(), clock(), 'refused', args ->> 'detail' where change.id is not null;
  end if;
  perform log('merge_' || (args ->> 'outcome'), (args ->> 'id')::bigint, actor, jsonb_build_object('reason', args -> 'detail')) where found;
  return '{}';
end $$;

-- Bring the rows of a change in line with what became of its pull request: `args.to` is done, ready (for `args.causes`),
-- or in_review at a new head. `args.rows` are those that the client saw in review, and `seen` the head that it read.
create or replace function verb_settle(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  -- Of two that see a merge, the second finds the rows done.
  settling rows[] := array(select r from rows r where id = any (ids(args -> 'rows'))
                           and not (state = 'done' and args ->> 'to' = 'done') order by id);
  change changes := change_of(settling[1].id);
  new_state text := args ->> 'to';
  target rows;
begin
  foreach target in array settling loop
    perform check_not_held(target.id, 'Its holder moves it, with work-task release.');
    if (target.state, target.head_commit) is distinct from ('in_review', args ->> 'seen') then
      perform refuse('conflict', format('row %s changed just now, and is %s', target.id, target.state),
                     format('Read it again: work-task show %s', target.id));
    end if;
    perform add_note(actor, target.id, args ->> 'note') where args ->> 'note' is not null;
  end loop;

  if new_state = 'ready' then
    new_state := return_change(actor, settling[1], coalesce(nullif(texts(args -> 'causes'), '{}'), '{other}'));
  else
    foreach target in array settling loop
      perform change_state(actor, target, new_state, args -> 'proof');
    end loop;
  end if;
  if new_state = 'done' then
    -- Someone may have merged it while one of its rows was held back. That row stays as it is, and starts afresh.
    perform close_change(c, 'merged') from changes c where id = change.id and state = 'open';
    update merges set outcome = 'merged', ended_at = clock() where change_id = change.id and coalesce(outcome, 'queued') = 'queued';
  end if;
  return jsonb_build_object('state', new_state);
end $$;
