-- A function in a view runs with the reader's rights, and readers can't see the tables that this one reads.
create or replace function change_summary(wanted bigint) returns jsonb language plpgsql stable security definer
set search_path = workboard_private, pg_temp
set plan_cache_mode = force_generic_plan
set enable_seqscan = off
set jit = off
as $$
declare
  change changes := (select c from changes c where id = wanted);
  members bigint[] := members_of(change);
  judged jsonb;
  waits jsonb;
begin
  if change.state = 'open' then
    judged := judge_change(change);
    waits := change_waits(change, judged);
  end if;
  return jsonb_build_object(
    'authors', coalesce(judged -> 'authors', to_jsonb(change.authors)),
    'families', coalesce(judged -> 'families', to_jsonb(change.families)), 'approvers', coalesce(judged -> 'approvers', '[]'),
    'reviewers', case when judged @? '$.obstacles[*].code ? (@ starts with "needs_" || @ == "changes_requested")'
                      then useful_reviewers(judged) else '{}' end,
    'waits_for', waits -> 0 -> 'code', 'detail', waits -> 0 -> 'message',
    'waits', coalesce(jsonb_path_query_array(waits, '$[*].code'), '[]'),
    'reworks', (select count(*) from returns_of(members)),
    'merge_commit', (select min(merge_commit_of(id)) from unnest(members) id where change.state = 'merged'));
end $$;

create or replace view workboard.changes as
select c.id, c.repo, c.state, m.rows, (select title from briefs where row_id = m.rows[1]) as title, c.branch, c.pr_url, c.head,
       s.authors, s.families, s.approvers, s.reviewers,
       array(select q.review_id from review_requests q join rows r on r.id = q.review_id
             where q.row_id = any (m.rows) and r.state not in ('done', 'cancelled') order by 1) as review_rows,
       s.waits_for, s.waits, s.detail, (select max(updated_at) from rows where id = any (m.rows)) as since,
       c.read_at, c.read_error,
       (select count(*) from events where row_id = any (m.rows) and kind = 'returned'
        and at between c.opened_at and coalesce(c.closed_at, 'infinity')) as returns,
       s.reworks, refused.count as merge_refusals, refused.detail as merge_refusal, refused.at as merge_refused_at,
       s.merge_commit, c.opened_at, c.closed_at
from changes c,
     lateral (select array(select row_id from change_rows where change_id = c.id order by 1) as rows offset 0) m,
     lateral (select count(*), (array_agg(detail order by id desc))[1] as detail, max(ended_at) as at
              from merges where change_id = c.id and head = c.head and outcome = 'refused') refused,
     jsonb_to_record(change_summary(c.id)) s (authors text[], families text[], approvers text[], reviewers text[],
                                              waits_for text, waits text[], detail text, reworks bigint, merge_commit text);

comment on view workboard.changes is 'Each branch or pull request that has been in review, with its rows and what it waits for.';

create or replace view workboard.returns as
select e.at, e.row_id, e.data ->> 'commit' as commit, cause, e.data ->> 'to' as left_in, e.seat
from events e, jsonb_array_elements_text(e.data -> 'causes') cause
where e.kind = 'returned';

comment on view workboard.returns is 'Each cause for which a change was sent back from review. One return may have several.';

create or replace view workboard.review_rows as
select q.review_id as id, q.row_id, (select max(change_id) from change_rows m join changes c on c.id = m.change_id
                                     where m.row_id = q.row_id and q.commit = any (c.heads)) as change_id,
       q.commit, q.for_human, r.state
from review_requests q join rows r on r.id = q.review_id;

comment on view workboard.review_rows is 'Each review row, and the change that it is to read.';

select adopt_changes();
