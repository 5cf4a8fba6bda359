-- The changes that `args.rows` belong to; with none named, every change in review, the most urgent first.
create or replace function read_changes(actor text, args jsonb) returns jsonb language plpgsql stable as $$
declare
  named bigint[] := ids(args -> 'rows');
begin
  perform known_row(id) from unnest(named) id;
  return jsonb_build_object('changes', array(
    select jsonb_build_object(
      'rows', change, 'title', b.title, 'state', r.state, 'repo', r.repo, 'branch', r.branch, 'head', r.head_commit,
      'pr_url', r.pr_url, 'authors', authors_of(change),
      'holder', (select min((lease_on(id)).seat) from unnest(change) id),
      'labels', array(select distinct unnest(labels) from rows where id = any (change) order by 1),
      'verdicts', array(select to_jsonb(v) from verdicts v where v.row_id = any (change) order by v.id))
    from (select distinct rows_of_change(id) as change from rows
          where id = any (named)
             or named = '{}' and state = 'in_review' and head_commit is not null and repo = coalesce(args ->> 'repo', repo)) changes
    join rows r on r.id = change[1] join briefs b on b.row_id = r.id
    order by r.priority, r.id));
end $$;

-- What a review row is to read; null for any other row.
create or replace function read_review_request(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('request', (
    select jsonb_build_object('row', q.row_id, 'commit', q.commit, 'branch', r.branch, 'pr_url', r.pr_url,
                              'reviewers', reviewers_for(q.review_id))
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
