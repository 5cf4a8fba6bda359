create or replace view workboard.row_counts as
select nullif(repo, '') as repo, state, kind, count as rows from tallies where count > 0;

comment on view workboard.row_counts is 'How many rows there are of each repository, state and kind. Reads no rows.';

-- What counts as work done, for every figure of throughput and time.
create or replace view workboard.cycle_times as
select r.id as row_id, r.repo, r.kind, r.created_at, t.started_at, r.finished_at,
       r.finished_at - r.created_at as lead_time, r.finished_at - t.started_at as cycle_time, coalesce(t.takes, 0) as takes
from rows r
left join (select h.row_id, min(l.granted_at) as started_at, count(*) filter (where h.outcome <> 'superseded') as takes
           from holds h join leases l using (fence) where h.outcome <> 'abandoned' group by h.row_id) t on t.row_id = r.id
where r.state = 'done' and r.kind not in ('review', 'question', 'campaign')
  and (r.source_id is null or exists (
    select from events where row_id = r.id and kind = 'moved' and at = r.finished_at and not data ? 'import'));

comment on view workboard.cycle_times is
  'Each row of work that is done, and how long it took. Reviews, questions, campaigns and what an import closed are left out.';

create or replace view workboard.throughput as
select (finished_at at time zone 'UTC')::date as day, repo, count(*) as done,
       percentile_cont(0.5) within group (order by cycle_time) as median_cycle_time,
       percentile_cont(0.5) within group (order by lead_time) as median_lead_time
from workboard.cycle_times
group by 1, 2;

comment on view workboard.throughput is 'The work done on each day in each repository. A day with none has no line.';

create or replace view workboard.review_waits as
select e.row_id, r.repo, e.at as entered_at, answer.at as answered_at,
       coalesce(answer.data ->> 'verdict', answer.data ->> 'to') as outcome,
       coalesce(answer.at, clock()) - e.at as waited
from events e
join rows r on r.id = e.row_id
left join lateral (
  select at, data from events later
  where later.row_id = e.row_id and later.seq > e.seq
    and (later.kind = 'verdict' or later.kind = 'moved' and later.data ->> 'to' <> 'in_review')
  order by later.seq limit 1) answer on true
where e.kind = 'moved' and e.data ->> 'to' = 'in_review' and e.data ->> 'from' <> 'in_review';

comment on view workboard.review_waits is 'Each time that a row went into review, and how long it waited for an answer.';

create or replace view workboard.lease_history as
select l.fence, l.seat, s.vendor, l.repo, array(select row_id from holds where fence = l.fence order by 1) as rows,
       l.granted_at, coalesce(l.ended_at, case when l.expires_at <= clock() then l.expires_at end) as ended_at,
       coalesce(l.outcome, case when l.expires_at <= clock() then 'expired' else 'live' end) as outcome, l.extensions
from leases l join seats s on s.name = l.seat
where not exists (select from holds h join rows r on r.id = h.row_id where h.fence = l.fence and probed_seat(r) is not null);

comment on view workboard.lease_history is 'Every lease, live or ended, but those of doctor --live.';
