create or replace view workboard.board as
select r.id, b.title, r.kind, r.state, r.priority, r.repo, r.labels,
       l.seat as holder, l.expires_at, l.fence,
       array(select d.after_id from dependencies d where d.row_id = r.id order by 1) as after,
       array(select d.after_id from dependencies d join rows a on a.id = d.after_id
             where d.row_id = r.id and a.state <> 'done' order by 1) as waiting_for,
       r.parent, r.paths, r.shared, b.body, r.reason, r.evidence, r.branch, r.head_commit, r.pr_url, r.brief_waiver,
       r.source_id, b.extra, r.revision, r.created_by, r.created_at, r.updated_at, r.finished_at, r.not_before
from rows r
left join briefs b on b.row_id = r.id
left join holds h on h.row_id = r.id and h.ended_at is null
left join leases l on l.fence = h.fence and l.expires_at > clock();

comment on view workboard.board is 'Every row. holder, expires_at and fence are null without a live lease.';
