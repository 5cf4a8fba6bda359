-- Record a verdict on the change that row `args.id` belongs to. The client has seen that `commit` is the head.
create or replace function verb_review(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  target rows := known_row((args ->> 'id')::bigint);
  change bigint[] := rows_of_change(target.id);
  words text := concat_ws(E'\n\n',
    format('Review of %s: %s', args ->> 'commit', args ->> 'decision') || coalesce(' ' || (args ->> 'url'), ''),
    nullif(args ->> 'remarks', ''));
  review rows;
begin
  if exists (select from verdicts where row_id = target.id and comment_id = (args ->> 'comment_id')::bigint) then
    return jsonb_build_object('review_row', null);  -- a reconcile saw the comment first
  elsif target.state <> 'in_review' then
    perform refuse('state', format('row %s is %s, not in review', target.id, target.state));
  elsif actor = any (authors_of(change)) then
    perform refuse('own_work', format('%s is an author of row %s', actor, target.id));
  elsif target.head_commit is distinct from args ->> 'seen' and target.head_commit is distinct from args ->> 'commit' then
    perform refuse('not_head', format('row %s was released again just now, at %s', target.id, target.head_commit));
  end if;

  -- The verdict completes one review row: the one that this process holds, else a free one meant for its seat.
  select r.* into review from open_reviews(change) r join review_requests q on q.review_id = r.id, lease_on(r.id) l
  where (l.seat, l.instance) = (actor, args ->> 'instance')
     or l.fence is null and q.commit = args ->> 'commit' and may_review(actor, r.id)
  order by l.fence nulls last, q.for_human desc, r.id limit 1;
  if found then
    perform end_holds(l, array[review.id], 'released', actor, 'done', null) from lease_on(review.id) l where l.fence is not null;
    perform change_state(actor, review, 'done', jsonb_build_object('evidence', split_part(words, E'\n', 1)));
  end if;

  update rows set head_commit = args ->> 'commit' where id = any (change) and head_commit is not null;
  for target in select * from rows where id = any (change) order by id loop
    insert into verdicts (row_id, at, reviewer, decision, commit, comment_id)
    values (target.id, clock(), actor, args ->> 'decision', args ->> 'commit', (args ->> 'comment_id')::bigint);
    perform log('verdict', target.id, actor,
                jsonb_build_object('verdict', args -> 'decision', 'commit', args -> 'commit', 'url', args -> 'url'));
    perform add_note(actor, target.id, words);
    -- A row that is held is being reworked already, and its state is its holder's to set.
    if args ->> 'decision' = 'changes' and (lease_on(target.id)).fence is null then
      perform change_state(actor, target, 'ready', '{}');
    end if;
  end loop;
  return jsonb_build_object('review_row', review.id);
end $$;

-- See that a change has review rows for its head: `count` in all, the first for a human if `human`. Safe to repeat.
create or replace function verb_request_reviews(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  target rows := known_row((args ->> 'id')::bigint);
  change bigint[] := rows_of_change(target.id);
  asked bigint;
  has_human boolean;
  added bigint[] := '{}';
  review bigint;
begin
  if (target.state, target.head_commit) is distinct from ('in_review', args ->> 'commit') then
    return jsonb_build_object('rows', added);
  end if;
  select count(*), coalesce(bool_or(for_human), false) into asked, has_human
  from open_reviews(change) r join review_requests q on q.review_id = r.id where q.commit = target.head_commit;

  while asked < (args ->> 'count')::integer or (args ->> 'human')::boolean and not has_human loop
    review := verb_add(actor, (args -> 'row') || jsonb_build_object(
      'kind', 'review', 'ready', true, 'allow_duplicate', true, 'repo', target.repo, 'priority', target.priority
    )) -> 'row' ->> 'id';
    insert into review_requests (review_id, row_id, commit, for_human)
    values (review, target.id, target.head_commit, (args ->> 'human')::boolean and not has_human);
    added := added || review;
    asked := asked + 1;
    has_human := true;
  end loop;
  return jsonb_build_object('rows', added);
end $$;

create or replace function verb_cancel_stale_reviews(actor text, args jsonb) returns jsonb language plpgsql as $$
begin
  perform cancel_stale_reviews(reviewed) from rows reviewed
  where id in (select q.row_id from rows r join review_requests q on q.review_id = r.id where r.state = 'ready');
  return '{}';
end $$;

-- Bring the rows of a change in line with what became of its pull request. `seen` is the head that the client read.
create or replace function verb_settle(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  target rows;
begin
  for target in select * from rows where id = any (ids(args -> 'rows')) order by id loop
    continue when target.state = 'done' and args ->> 'to' = 'done';  -- a sibling saw the merge first
    perform check_not_held(target.id, 'Its holder moves it, with work-task release.');
    if (target.state, target.head_commit) is distinct from ('in_review', args ->> 'seen') then
      perform refuse('conflict', format('row %s changed just now, and is %s', target.id, target.state),
                     format('Read it again: work-task show %s', target.id));
    end if;
    if args ->> 'note' is not null then
      perform add_note(actor, target.id, args ->> 'note');
    end if;
    perform change_state(actor, target, args ->> 'to', args -> 'proof');
  end loop;
  return '{}';
end $$;
