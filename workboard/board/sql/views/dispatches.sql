create or replace view workboard.dispatches as
select d.id, d.at, d.seat, d.row_id, d.outcome, d.gate, d.detail, d.clear, d.step, on_its_way(d) as on_its_way,
       d.taken_by, d.taken_at, d.waived, d.waiver, d.sent_by, d.batch, d.route
from dispatches d;

comment on view workboard.dispatches is 'Every send, stop and refusal of workboard dispatch. Later receipts update the outcome.';

create or replace view workboard.gate_refusals as
select (at at time zone 'UTC')::date as day, gate,
       count(*) filter (where outcome = 'refused') as refused, count(*) filter (where outcome = 'stopped') as stopped
from dispatches d
where outcome in ('refused', 'stopped') and not exists (select from rows r where r.id = d.row_id and probed_seat(r) is not null)
group by 1, 2;

comment on view workboard.gate_refusals is 'How often each gate said no to a dispatch, by day.';

create or replace view workboard.send_outcomes as
select (d.at at time zone 'UTC')::date as day, s.vendor, count(*) as sends,
       count(*) filter (where outcome = 'started') as started,
       count(*) filter (where outcome = 'not_started') as not_started,
       count(*) filter (where outcome in ('unknown', 'sending')) as unknown,
       count(*) filter (where outcome = 'stopped') as stopped,
       count(*) filter (where clear = 'confirmed') as clears_confirmed
from dispatches d left join seats s on s.name = d.seat
where outcome <> 'refused' and not exists (select from rows r where r.id = d.row_id and probed_seat(r) is not null)
group by 1, 2;

comment on view workboard.send_outcomes is 'What came of the sends to each vendor''s seats, by day.';
