-- The changes that `args.rows` belong to; with none named, every change in review, the most urgent first.
-- A named row that has no open change stands for itself, with a null `id`.
create or replace function read_change_records(actor text, args jsonb) returns jsonb language plpgsql stable as $$
declare
  named bigint[] := ids(args -> 'rows');
begin
  perform known_row(id) from unnest(named) id;
  return jsonb_build_object('changes', array(
    select jsonb_build_object(
      'id', c.id, 'rows', together, 'in_review', in_review, 'title', b.title, 'state', r.state, 'repo', r.repo,
      'branch', r.branch, 'head', r.head_commit, 'pr_url', r.pr_url, 'heads', coalesce(c.heads, '{}'), 'authors', authors_of(r.id),
      'holder', (select min((lease_on(id)).seat) from unnest(together) id),
      'labels', united(c.labels, array(select unnest(labels) from rows where id = any (together))),
      'verdicts', array(select to_jsonb(v) from verdicts v where v.row_id = any (together) order by v.id),
      'rules', (select rules from repos where name = r.repo), 'rules_version', rules_version(r.repo),
      'merges', array(select jsonb_build_object('id', id, 'head', head, 'commit', commit, 'queued', outcome is not null,
                                                'live', outcome is not null or expires_at > clock())
                      from merges where change_id = c.id and coalesce(outcome, 'queued') = 'queued' order by id))
    from (select distinct rows_of_change(id) as together from rows
          where id = any (named)
             or named = '{}' and state = 'in_review' and head_commit is not null and repo = coalesce(args ->> 'repo', repo)) listed
    cross join lateral (select array(select id from rows where id = any (together) and state = 'in_review' order by id) as in_review) members
    join rows r on r.id = coalesce(in_review[1], together[1]) join briefs b on b.row_id = r.id
    cross join lateral change_of(r.id) c
    order by r.priority, r.id));
end $$;

-- The same for a client of schema level 2, which judges by its own roster and sets no mark. It reads a change by its
-- rows just before it merges, and merges none that has a holder: so the board stands in as one where it would refuse.
create or replace function read_changes(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('changes', array(
    select change || jsonb_build_object(
      'rows', coalesce(nullif(change -> 'in_review', '[]'), change -> 'rows'),
      'holder', coalesce(change ->> 'holder', (
        select format('the board (%s)', obstacles -> 0 ->> 'message')
        from changes c, count_approvals(c) counted,
             lateral (select held_back(c, '{in_review}') || case
               when change -> 'rules' <> 'null' and counted -> 'approvers' <> '[]' then counted -> 'obstacles' else '[]' end as obstacles) found
        where c.id = (change ->> 'id')::bigint and ids(args -> 'rows') <> '{}' and obstacles <> '[]')))
    from jsonb_array_elements(read_change_records(actor, args) -> 'changes') with ordinality listed (change, place) order by place))
$$;

-- Judge a change as `verb_observe_change` would, and store nothing.
create or replace function read_judgement(actor text, args jsonb) returns jsonb language sql stable as $$
  select judge_change(as_seen(open_change((args ->> 'id')::bigint), args -> 'seen'))
$$;

-- The open change that a row belongs to, or that a review row is to read; else null.
create or replace function change_link(wanted bigint) returns jsonb language plpgsql stable as $$
declare
  change changes := change_of(coalesce((select row_id from review_requests where review_id = wanted), wanted));
begin
  if change.id is null then
    return null;
  end if;
  return jsonb_build_object('id', change.id, 'rows', members_of(change),
                            'review_rows', array(select id from open_reviews(members_of(change))));
end $$;

-- What a review row is to read; null for any other row.
create or replace function read_review_request(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('request', (
    select jsonb_build_object('row', q.row_id, 'commit', q.commit, 'branch', r.branch, 'pr_url', r.pr_url,
                              'reviewers', reviewers_for(q.review_id))  -- for clients of schema level 2
    from review_requests q join rows r on r.id = q.row_id where q.review_id = (args ->> 'id')::bigint))
$$;

-- The merged rows of a repository that no successful deploy has carried since they were merged.
create or replace function read_undeployed(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('rows', array(
    select jsonb_build_object('id', id, 'merge_commit', merge_commit)
    from (select id, finished_at from rows where repo = args ->> 'repo' and state = 'done' and head_commit is not null) r
    left join (select unnest(carried) as id, started_at from deploys where repo = args ->> 'repo' and outcome = 'deployed') d
    using (id), merge_commit_of(id) merge_commit
    where merge_commit is not null
    group by id, finished_at, merge_commit having coalesce(max(started_at) < finished_at, true) order by id))
$$;

-- The worktrees that takes have made on a machine and cleanup has not removed, or the one at `args.worktree`.
create or replace function read_worktrees(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('worktrees', array(
    select jsonb_build_object(
      'path', l.worktree, 'repo', l.repo, 'branch', min(l.branch), 'made', bool_or(l.worktree_ready),
      'fences', array_agg(distinct fence), 'rows', array_agg(distinct r.id),
      'unfinished', min(format('row %s is %s', r.id, r.state)) filter (where r.state not in ('done', 'cancelled')),
      'holder', min(l.seat) filter (where l.ended_at is null and l.expires_at > clock()),
      'merged_heads', array_remove(array_agg(distinct landing.data ->> 'head_commit'), null),
      'reviewed_heads', array_remove(array_agg(distinct q.commit), null))
    from leases l join holds h using (fence) join rows r on r.id = h.row_id
    left join events landing on landing.row_id = r.id and landing.kind = 'moved' and landing.data ? 'merge_commit'
    left join review_requests q on q.review_id = r.id
    where l.machine = args ->> 'machine' and l.worktree = coalesce(args ->> 'worktree', l.worktree)
      and l.repo = coalesce(args ->> 'repo', l.repo) and not exists (select from cleanups c where c.fence = l.fence)
    group by l.worktree, l.repo order by min(fence)))
$$;
