-- `args.set` has the new value of each field that changes. The event keeps the old ones, so an edit loses nothing.
create or replace function verb_edit(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  changes jsonb := args -> 'set';
  before rows := known_row((args ->> 'id')::bigint);
  edited rows := jsonb_populate_record(before, changes - 'not_before');
  old_values jsonb;
  refusal jsonb;
  change changes := change_of(before.id);
begin
  perform check_unit_writer(actor, before.id);
  perform check_revision(before, (args ->> 'revision')::integer);
  perform check_parent(before.id, edited.parent) where edited.parent is distinct from before.parent;
  if (edited.repo, edited.kind) is distinct from (before.repo, before.kind) then
    perform check_repo(edited.repo);
    perform check_not_held(before.id, 'Its repository and kind can change once it is released.');
    if before.state in ('in_review', 'done') then
      perform refuse('state', format('row %s is %s, and its evidence rests on its repository and kind', before.id, before.state));
    end if;
    perform check_may_clear(actor, before) where edited.kind <> before.kind;
    if before.head_commit is not null and (edited.repo is distinct from before.repo or edited.kind not in ('feature', 'fix', 'chore')) then
      perform refuse('for_people', format('row %s has work that was in review, and only a person can give that up', before.id),
                     'Cancel it and add a new row instead.') where not decides(actor);
      perform refuse('state', format('row %s shares its change with other rows', before.id), 'Add a new row instead.')
      where cardinality(rows_of_change(before.id)) > 1;
      perform leave_change(before.id);
    end if;
  end if;
  if changes ? 'labels' and change.id is not null then
    perform relabel_change(actor, change, before.labels, edited.labels);
  end if;
  if (changes ? 'paths' or changes ? 'shared') and edited.kind <> 'review'
     and (before.state = 'in_review' or (lease_on(before.id)).fence is not null) then
    refusal := reservation_refusal(edited, held_rows((lease_on(before.id)).fence) || before.id);
    perform refuse(refusal ->> 'code', refusal ->> 'message') where refusal is not null;
  end if;

  select jsonb_object_agg(key, value) into old_values
  from briefs b, jsonb_each(to_jsonb(before) || jsonb_build_object('title', b.title, 'body', b.body,
         'after', array(select after_id from dependencies where row_id = before.id order by 1)))
  where b.row_id = before.id and changes ? key;

  update rows set
    kind = edited.kind, priority = edited.priority, repo = edited.repo, labels = edited.labels, parent = edited.parent,
    paths = edited.paths, shared = edited.shared, revision = revision + 1, updated_at = clock(),
    not_before = case when changes ? 'not_before' then start_time(changes -> 'not_before') else not_before end,
    -- A waiver is for the words that its giver read.
    brief_waiver = coalesce(args ->> 'waiver', case when not changes ? 'body' then brief_waiver end),
    branch = case when edited.repo = before.repo then branch end,
    head_commit = case when edited.repo = before.repo then head_commit end,
    pr_url = case when edited.repo = before.repo then pr_url end
  where id = before.id;
  update briefs set
    title = coalesce(changes ->> 'title', title), title_key = coalesce(args ->> 'title_key', title_key),
    body = coalesce(changes ->> 'body', body)
  where row_id = before.id and (changes ? 'title' or changes ? 'body');
  if changes ? 'after' then
    perform set_dependencies(actor, before.id, ids(changes -> 'after'));
  end if;

  perform log('edited', before.id, actor, jsonb_build_object(
    'fields', array(select jsonb_object_keys(changes)), 'was', old_values, 'set', changes - 'body',
    'revision', before.revision + 1));
  perform log_waiver(actor, before.id, args ->> 'waiver');
  return jsonb_build_object('row', row_json(before.id));
end $$;

-- Only those that are new can make a cycle, so the others are left as they are.
create or replace function set_dependencies(actor text, waiter bigint, awaited bigint[]) returns void language plpgsql as $$
declare
  present bigint[] := array(select after_id from dependencies where row_id = waiter);
  dropped bigint[] := array(select unnest(present) except select unnest(awaited));
begin
  perform check_not_merging(change_of(waiter)) where awaited <> '{}';
  perform check_may_clear(actor, known_row(other)) from unnest(dropped) other;
  delete from dependencies where row_id = waiter and after_id = any (dropped);
  perform add_dependencies(waiter, array(select unnest(awaited) except select unnest(present) order by 1));
end $$;

-- A change keeps every label that its rows have had, until a person takes it off.
create or replace function relabel_change(actor text, change changes, old_labels text[], new_labels text[]) returns void
language plpgsql as $$
declare
  removed text[] := case when is_person(actor) then lowered(old_labels) else '{}' end;
begin
  perform check_not_merging(change);
  update changes
  set labels = united(array(select label from unnest(labels || old_labels) label where lower(label) <> all (removed)), new_labels)
  where id = change.id;
end $$;

-- Edit those of a row's fields that differ from `wanted`, if any do.
create or replace function edit_to(actor text, target rows, wanted jsonb, new_title_key text) returns void language plpgsql as $$
begin
  perform verb_edit(actor, jsonb_build_object('id', target.id, 'title_key', new_title_key, 'set', jsonb_object_agg(key, value)))
  from jsonb_each(wanted), (
    select to_jsonb(target) || jsonb_build_object(
      'title', title, 'body', body, 'after', array(select after_id from dependencies where row_id = target.id order by 1)) as present
    from briefs where row_id = target.id) now
  where value <> present -> key having count(*) > 0;
end $$;
