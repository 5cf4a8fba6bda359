-- The rows of one lease share its usage evenly, to the token, so that a sum over rows counts nothing twice.
create or replace view workboard.usage as
select h.row_id, coalesce((select row_id from review_requests where review_id = h.row_id), h.row_id) as for_row,
       h.fence, l.seat, s.vendor, nullif(u.model, '') as model, l.repo, l.granted_at as started_at,
       coalesce(h.ended_at, case when l.expires_at <= clock() then l.expires_at end) as ended_at,
       (u.input_tokens + share.later) / share.rows as input_tokens,
       (u.cached_tokens + share.later) / share.rows as cached_tokens,
       (u.output_tokens + share.later) / share.rows as output_tokens,
       trim_scale(round(u.cost_usd / share.rows, 8)) as cost_usd
from holds h
join leases l using (fence)
join seats s on s.name = l.seat,
lateral (select model, sum(input_tokens)::bigint as input_tokens, sum(cached_tokens)::bigint as cached_tokens,
                sum(output_tokens)::bigint as output_tokens, sum(cost_usd) as cost_usd
         from lease_usage where fence = h.fence and num_nonnulls(input_tokens, cached_tokens, output_tokens, cost_usd) > 0
         group by model) u,
lateral (select count(*) as rows, count(*) filter (where row_id > h.row_id) as later from holds where fence = h.fence) share;

comment on view workboard.usage is 'What each attempt at a row used, by model. An attempt of which nothing is known has no line.';

create or replace view workboard.scorecard as select * from scorecard_since('-infinity');

comment on view workboard.scorecard is
  'How the changes of each vendor and model have fared: those that were merged, or have been sent back.';
