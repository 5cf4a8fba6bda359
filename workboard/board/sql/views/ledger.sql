create or replace view workboard.ledger as
with flying (row_id, fence, held) as (
  select h.row_id, fence, true from leases l join holds h using (fence)
  where l.ended_at is null and l.expires_at > clock() and h.ended_at is null
  union all
  select r.id, (select max(fence) from holds where row_id = r.id and is_attempt(outcome, reason)), false
  from rows r
  where r.state = 'in_review' and not exists (
    select from holds h join leases l using (fence) where h.row_id = r.id and h.ended_at is null and l.expires_at > clock())
)
select r.id as row_id, b.title, r.repo, r.state, nullif(l.unit, '') as unit, l.seat, f.held,
       case when u.phase_seat = l.seat and (f.held or u.phase in ('pr', 'drain')) then u.phase
            when not f.held then 'pr'
            when r.state = 'in_review' then 'drain'
            else 'plan' end as phase,
       greatest(u.phase_at, l.granted_at) as phase_at,
       greatest(u.heartbeat_at, l.expires_at - l.term) as heartbeat_at,
       case when l.worktree_ready then l.worktree end as worktree,
       coalesce(case when l.worktree_ready then l.branch end, r.branch) as branch,
       l.machine,
       case when f.held then l.fence end as fence,
       case when f.held then l.expires_at end as expires_at,
       r.paths, r.shared, r.head_commit, r.pr_url,
       coalesce(u.restarts, 0) as restarts, coalesce(u.lead_restarts, 0) as lead_restarts, u.restart_reason
from flying f
join rows r on r.id = f.row_id
join briefs b on b.row_id = r.id
left join leases l on l.fence = f.fence
left join units u on u.row_id = r.id;

comment on view workboard.ledger is
  'Each row in flight: held, or in review. In review and not held, unit, seat and worktree are its last lease''s.';
