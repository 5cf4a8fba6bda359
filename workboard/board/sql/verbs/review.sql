-- Record a verdict on the change that row `args.id` belongs to. The client has seen that `commit` is the head.
create or replace function verb_review(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  target rows := known_row((args ->> 'id')::bigint);
  together bigint[] := rows_of_change(target.id);
  words text := concat_ws(E'\n\n',
    format('Review of %s: %s', args ->> 'commit', args ->> 'decision') || coalesce(' ' || (args ->> 'url'), ''),
    nullif(args ->> 'remarks', ''));
  review rows;
  each_id bigint;
begin
  if exists (select from verdicts where row_id = target.id and comment_id = (args ->> 'comment_id')::bigint) then
    return jsonb_build_object('review_row', null);  -- a reconcile saw the comment first
  elsif target.state <> 'in_review' then
    perform refuse('state', format('row %s is %s, not in review', target.id, target.state));
  elsif actor = any (authors_of(target.id)) then
    perform refuse('own_work', format('%s is an author of row %s', actor, target.id));
  elsif target.head_commit is distinct from args ->> 'seen' and target.head_commit is distinct from args ->> 'commit' then
    perform refuse('not_head', format('row %s was released again just now, at %s', target.id, target.head_commit));
  end if;
  if args ->> 'decision' = 'changes' then
    perform check_not_merging(change_of(target.id));
    -- A waiver is for what its giver knew.
    update changes set waived = '{}' where id = (change_of(target.id)).id;
  end if;

  -- The verdict completes one review row: the one that this process holds, else a free one meant for its seat.
  select r.* into review from open_reviews(together) r join review_requests q on q.review_id = r.id, lease_on(r.id) l
  where (l.seat, l.instance) = (actor, args ->> 'instance')
     or l.fence is null and q.commit = args ->> 'commit' and actor = any (reviewers_for(r.id))
  order by l.fence nulls last, q.for_human desc, r.id limit 1;
  if found then
    perform end_holds(l, array[review.id], 'released', actor, 'done', null) from lease_on(review.id) l where l.fence is not null;
    perform change_state(actor, review, 'done', jsonb_build_object('evidence', split_part(words, E'\n', 1)));
  end if;

  update rows set head_commit = args ->> 'commit' where id = target.id and head_commit is not null;
  foreach each_id in array together loop
    insert into verdicts (row_id, at, reviewer, family, decision, commit, comment_id)
    values (each_id, clock(), actor, (select case vendor when 'human' then vendor else family end from seats where name = actor),
            args ->> 'decision', args ->> 'commit', (args ->> 'comment_id')::bigint);
    perform log('verdict', each_id, actor,
                jsonb_build_object('verdict', args -> 'decision', 'commit', args -> 'commit', 'url', args -> 'url'));
    perform add_note(actor, each_id, words);
  end loop;
  if args ->> 'decision' = 'changes'
     and exists (select from rows where id = any (together) and state = 'in_review' and (lease_on(id)).fence is null) then
    perform return_change(actor, known_row(target.id), '{changes_requested}');
  end if;
  return jsonb_build_object('review_row', review.id);
end $$;

-- See that a change has the review rows that its head needs, and no more. Safe to repeat.
-- A client of schema level 2 says itself how many: `count` in all, the first for a human if `human`.
create or replace function verb_request_reviews(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  target rows := known_row((args ->> 'id')::bigint);
  change changes := change_of(target.id);
  people integer := (args ->> 'human')::boolean::integer;
  others integer := greatest((args ->> 'count')::integer - people, 0);
  wanted record;
  asked bigint[];
  added bigint[] := '{}';
  review bigint;
begin
  if (target.state, target.head_commit) is distinct from ('in_review', args ->> 'commit')
     or exists (select from rows where id = any (members_of(change)) and state in ('blocked', 'cancelled')) then
    return jsonb_build_object('rows', added);
  end if;
  if not args ? 'count' then
    select * into people, others from reviews_wanted(change);
  end if;

  for wanted in select * from (values (true, people), (false, others)) kinds (for_human, count) loop
    asked := array(select r.id from open_reviews(members_of(change)) r join review_requests q on q.review_id = r.id
                   where q.commit = target.head_commit and q.for_human = wanted.for_human
                   order by (lease_on(r.id)).fence is null, r.id);
    perform change_state(actor, r, 'cancelled', jsonb_build_object('reason', format('row %s no longer needs this review', target.id)))
    from rows r where id = any (asked[wanted.count + 1:]) and (lease_on(id)).fence is null and not args ? 'count';
    for missing in cardinality(asked) + 1 .. wanted.count loop
      review := verb_add(actor, (args -> 'row') || jsonb_build_object(
        'kind', 'review', 'ready', true, 'allow_duplicate', true, 'repo', target.repo, 'priority', target.priority
      )) -> 'row' ->> 'id';
      insert into review_requests (review_id, row_id, commit, for_human) values (review, target.id, target.head_commit, wanted.for_human);
      added := added || review;
    end loop;
  end loop;
  return jsonb_build_object('rows', added);
end $$;

create or replace function verb_cancel_stale_reviews(actor text, args jsonb) returns jsonb language plpgsql as $$
begin
  perform cancel_stale_reviews(reviewed) from rows reviewed
  where id in (select q.row_id from rows r join review_requests q on q.review_id = r.id where r.state = 'ready');
  return '{}';
end $$;

-- A person lowers the bar for the present head of a change. `args.needs` are codes of obstacles.
create or replace function verb_waive(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  change changes := open_change((args ->> 'id')::bigint);
  members bigint[] := members_of(change);
  needs text[] := texts(args -> 'needs');
  each_id bigint;
begin
  if not is_person(actor) then
    perform refuse('for_people', 'only a person can waive what a change needs', 'Ask one: work-task ask TEXT');
  end if;
  update changes set waived = united(waived_now(change), needs), waived_head = head where id = change.id;
  foreach each_id in array members loop
    perform log('waived', each_id, actor, jsonb_build_object('needs', needs, 'commit', change.head, 'reason', args -> 'reason'));
    perform add_note(actor, each_id, format('Waived for %s: %s. %s', change.head, array_to_string(needs, ', '), args ->> 'reason'));
  end loop;
  perform leave_change(id) from rows where id = any (members) and state = 'cancelled' and 'row_cancelled' = any (needs);
  return jsonb_build_object('rows', members, 'commit', change.head, 'waived', needs);
end $$;
