-- What a change needs before it may merge, by the rules on the board.

-- The rules that a change is held to: its repository's as synced, and any stricter ones in the roster of whoever read
-- it last. So a roster that is not synced can ask for more, and never for less.
create or replace function rules_for(change changes) returns jsonb language plpgsql stable as $$
declare
  synced jsonb := (select rules from repos where name = change.repo);
  own jsonb := change.local_rules;
begin
  return jsonb_build_object(
    'approvals', coalesce(greatest((synced ->> 'approvals')::bigint, (own ->> 'approvals')::bigint), 1),
    'other_vendor', coalesce((synced ->> 'other_vendor')::boolean or (own ->> 'other_vendor')::boolean, false),
    'human_paths', united(texts(synced -> 'human_paths'), texts(own -> 'human_paths')),
    'human_labels', united(texts(synced -> 'human_labels'), texts(own -> 'human_labels')));
end $$;

-- A client matches paths and checks against the rules that it read. This tells whether they are still the same.
create or replace function rules_version(repo text) returns text language sql stable as $$
  select encode(sha256(convert_to(rules::text, 'UTF8')), 'hex') from repos where name = repo
$$;

-- The keys in which the rules `proposed` let through something that `present` would stop.
create or replace function loosened_rules(present jsonb, proposed jsonb) returns text[] language sql stable as $$
  select array(select key from (values
    ('approvals', (proposed ->> 'approvals')::bigint < (present ->> 'approvals')::bigint),
    ('other_vendor', present -> 'other_vendor' > proposed -> 'other_vendor'),
    ('human_paths', not proposed -> 'human_paths' @> (present -> 'human_paths')),
    ('human_labels', not lowered(texts(proposed -> 'human_labels')) @> lowered(texts(present -> 'human_labels'))),
    -- Where no check is named, every one counts.
    ('required_checks', not proposed -> 'required_checks' @> (present -> 'required_checks')
                        or present -> 'required_checks' = '[]' and proposed -> 'required_checks' <> '[]'),
    ('gates', not proposed -> 'gates' @> (present -> 'gates')),
    ('trusted_accounts', not present -> 'trusted_accounts' @> (proposed -> 'trusted_accounts')),
    ('bypass_protection', present -> 'bypass_protection' < proposed -> 'bypass_protection'),
    ('forge', present ->> 'forge' <> 'none' and proposed ->> 'forge' = 'none')) compared (key, looser)
  where looser and present is not null)
$$;

-- A seat that only an earlier release has synced has no family on record, and its vendor stands in.
create or replace function family_of(seat seats) returns text language sql immutable as $$
  select coalesce(seat.family, seat.vendor)
$$;

create or replace function author_families(change changes) returns text[] language plpgsql stable as $$
begin
  return united(change.families, array(select family_of(s) from seats s where name = any (change.authors) and vendor <> 'human'));
end $$;

-- The change as it is after a client's look at the remote. `seen` has the `head`, the client's own `rules`, the pull
-- request's `labels`, `human_paths` as {pattern: a changed file}, and, if it read the forge, the `reading`:
--   obstacles  what the forge and git have against a merge
--   commits    those that the head would bring into the base
--   posted     the verdicts among the pull request's comments; null on a plain remote
--   as_of      the last of the board's verdicts that was older than those comments
create or replace function as_seen(change changes, seen jsonb) returns changes language plpgsql stable as $$
declare
  commits text[] := texts(seen -> 'reading' -> 'commits');
  given_up changes;
begin
  change.head := seen ->> 'head';
  change.local_rules := seen -> 'rules';
  change.labels := united(change.labels, texts(seen -> 'labels'));
  change.human_paths := (seen -> 'human_paths') || change.human_paths;
  if jsonb_typeof(seen -> 'reading') = 'object' then
    -- `carries` has each other open change that the head builds on, with those of its heads that it has.
    change.reading := (seen -> 'reading') - 'commits' || jsonb_build_object('head', change.head, 'carries', (
      select jsonb_object_agg(id, array(select unnest(heads) intersect select unnest(commits) order by 1)) from changes
      where state = 'open' and repo = change.repo and id <> change.id and heads && commits));
    for given_up in select * from changes where state = 'closed' and repo = change.repo and heads && commits loop
      change := inherit_facts(change, given_up);
    end loop;
    change.read_at := clock();
    change.read_error := null;
  end if;
  return change;
end $$;

-- The verdicts on a change, oldest first. On a forge they are its comments, so that a person can write or delete one
-- there. But deleting a request for changes must not bring back the approvals that it withdrew.
create or replace function verdicts_on(change changes) returns table (reviewer text, decision text, commit text, family text)
language plpgsql stable as $$
#variable_conflict use_column
begin
  return query
  with recorded as (
    select min(v.id) as id, v.reviewer, v.decision, v.commit, v.family, v.comment_id
    from verdicts v where v.row_id = any (members_of(change)) group by v.at, 2, 3, 4, 5, 6),
  standing as (
    select * from recorded r
    where jsonb_typeof(change.reading -> 'posted') is distinct from 'array'
       or r.decision = 'changes' or r.id > (change.reading ->> 'as_of')::bigint)
  select v.reviewer, v.decision, v.commit, v.family from (
    select * from standing
    union all
    select null, p.reviewer, p.decision, p.commit, (select min(r.family) from recorded r where r.comment_id = p.comment_id), p.comment_id
    from jsonb_to_recordset(nullif(change.reading -> 'posted', 'null')) p (reviewer text, decision text, commit text, comment_id bigint)
    where not exists (select from standing s where s.comment_id = p.comment_id)) v
  order by v.comment_id nulls first, v.id;
end $$;

-- The open change of a row, if it has no other row and `verdicts_on` has nothing to find.
create or replace function unjudged_change(member bigint) returns setof changes language sql stable as $$
  select c.* from change_rows m, lateral (select * from changes where id = m.change_id offset 0) c
  where m.row_id = member and c.state = 'open' and coalesce(c.reading -> 'posted', 'null') in ('null', '[]')
    and not exists (select from change_rows where change_id = c.id and row_id <> member offset 0)
    and not exists (select from verdicts where row_id = member offset 0)
  offset 0
$$;

create or replace function reason_for_human(change changes, rules jsonb) returns text language plpgsql stable as $$
begin
  return coalesce(
    (select 'it changes ' || min(value) from jsonb_each_text(change.human_paths) where rules -> 'human_paths' ? key),
    (select 'it is labelled ' || min(label) from unnest(change.labels) label where lower(label) = any (lowered(texts(rules -> 'human_labels')))));
end $$;

-- What a person has waived for the present head.
create or replace function waived_now(change changes) returns text[] language sql immutable as $$
  select case when change.waived_head = change.head then change.waived else '{}' end
$$;

-- Count the verdicts at the head. A request for changes withdraws every approval before it, and stands until its
-- own seat approves. Gives `approvers`, `objectors`, `ignored`, `obstacles`, how many approvals are `lacking`, and the
-- `authors` and their `families`.
create or replace function count_approvals(change changes) returns jsonb language plpgsql stable as $$
declare
  rules jsonb := rules_for(change);
  families text[];
  verdict record;
  approvers text[] := '{}';
  people text[] := '{}';
  outsiders text[] := '{}';
  objectors text[] := '{}';
  ignored text[] := '{}';
  lacking bigint;
  why_human text;
begin
  change := with_facts(change);
  families := author_families(change);
  for verdict in
    select v.*, s.active, s.vendor, family_of(s) as family_now
    from verdicts_on(change) with ordinality v left join seats s on s.name = v.reviewer order by v.ordinality
  loop
    if verdict.decision = 'changes' and verdict.commit = change.head then
      ignored := ignored || array(select format('%s''s approval was withdrawn when %s asked for changes', name, verdict.reviewer)
                                  from unnest(approvers) name);
      approvers := '{}';
      -- Anyone else could never lift it by approving.
      if verdict.active and verdict.reviewer <> all (change.authors) then
        objectors := united(objectors, array[verdict.reviewer]);
      end if;
    elsif verdict.decision = 'changes' then
      continue when verdict.reviewer <> all (approvers);
      ignored := ignored || format('%s asked for changes after approving', verdict.reviewer);
      approvers := array_remove(approvers, verdict.reviewer);
    elsif verdict.commit <> change.head then
      ignored := ignored || format('%s approved %s, which is not the head', verdict.reviewer, left(verdict.commit, 12));
    elsif verdict.reviewer = any (change.authors) then
      ignored := ignored || format('%s is an author', verdict.reviewer);
    elsif verdict.active is not true then
      ignored := ignored || format('%s is not a seat in the roster', verdict.reviewer);
    else
      approvers := array_remove(approvers, verdict.reviewer) || verdict.reviewer;
      objectors := array_remove(objectors, verdict.reviewer);
      -- A seat counts as a person, or as another family, only if it was one then and still is.
      if verdict.vendor = 'human' and coalesce(verdict.family, 'human') = 'human' then
        people := people || verdict.reviewer;
      end if;
      if not families && array[verdict.family, verdict.family_now] then
        outsiders := outsiders || verdict.reviewer;
      end if;
    end if;
  end loop;

  lacking := case when 'needs_approval' = any (waived_now(change)) then 0
                  else greatest((rules ->> 'approvals')::bigint - cardinality(approvers), 0) end;
  why_human := reason_for_human(change, rules);
  return jsonb_build_object(
    'authors', change.authors, 'families', families, 'approvers', approvers, 'lacking', lacking, 'ignored', united(ignored, '{}'),
    'objectors', case when 'changes_requested' = any (waived_now(change)) then '{}' else objectors end,
    'obstacles', array(
      select obstacle(code, message) from (
        select 'changes_requested', format('%s asked for changes to this commit', name) from unnest(objectors) name
        union all
        select 'needs_approval', format('it has %s of %s approvals at its head', cardinality(approvers), rules -> 'approvals')
        where lacking > 0
        union all
        select 'needs_other_vendor', 'it needs an approval from a vendor other than '
                                     || coalesce(nullif(array_to_string(families, ', '), ''), 'its authors')
        where (rules ->> 'other_vendor')::boolean and not approvers && outsiders
        union all
        select 'needs_human', 'it needs a human''s approval, because ' || why_human
        where why_human is not null and not approvers && people) unmet (code, message)
      where code <> all (waived_now(change))));
end $$;

create or replace function has_obstacle(obstacles jsonb, code text) returns boolean language sql stable as $$
  select obstacles @> jsonb_build_array(jsonb_build_object('code', code))
$$;

-- `count_approvals`, with every obstacle to a merge that the board knows of. The forge's are as last read at this head.
create or replace function judge_change(change changes) returns jsonb language plpgsql stable as $$
declare
  counted jsonb := count_approvals(change);
  fresh jsonb := case when change.reading ->> 'head' = change.head then change.reading end;
  on_forge jsonb := coalesce(fresh -> 'obstacles', '[]');
  rows_in_the_way jsonb := held_back(change, '{in_review}');
  carried jsonb;
begin
  -- A branch that builds on another change would take that one into the base with it, so it needs its approved head.
  select coalesce(jsonb_agg(obstacle('carries_other', format('it has commits of %s, which may not merge yet', name_rows(members_of(o))))), '[]')
  into carried from changes o
  join jsonb_each(nullif(fresh -> 'carries', 'null')) its (id, heads) on o.id = its.id::bigint
  where o.state = 'open' and 'carries_other' <> all (waived_now(change))
    and (not its.heads ? o.head or held_back(o, '{in_review}') <> '[]' or count_approvals(o) -> 'obstacles' <> '[]');
  return counted || jsonb_build_object('held_back', rows_in_the_way <> '[]', 'obstacles',
    rows_in_the_way || jsonb_path_query_array(on_forge, '$[*] ? (@.code == "draft")')
    || (counted -> 'obstacles') || carried || jsonb_path_query_array(on_forge, '$[*] ? (@.code != "draft")'));
end $$;
