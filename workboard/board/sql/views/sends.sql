create or replace view workboard.gate_refusals as
select (at at time zone 'UTC')::date as day, gate,
       count(*) filter (where outcome = 'refused') as refused, count(*) filter (where outcome = 'stopped') as stopped
from dispatches
where outcome in ('refused', 'stopped')
group by 1, 2;

comment on view workboard.gate_refusals is 'How often each gate said no to a dispatch, by day.';
comment on column workboard.gate_refusals.day is 'In UTC.';
comment on column workboard.gate_refusals.gate is 'The gate''s name.';
comment on column workboard.gate_refusals.refused is 'Whole dispatches refused before any seat was touched.';
comment on column workboard.gate_refusals.stopped is 'Sends stopped at one seat, before the row id was submitted.';

create or replace view workboard.send_outcomes as
select (d.at at time zone 'UTC')::date as day, s.vendor, count(*) as sends,
       count(*) filter (where outcome = 'started') as started,
       count(*) filter (where outcome = 'not_started') as not_started,
       count(*) filter (where outcome in ('unknown', 'sending')) as unknown,
       count(*) filter (where outcome = 'stopped') as stopped,
       count(*) filter (where clear = 'confirmed') as clears_confirmed
from dispatches d left join seats s on s.name = d.seat
where outcome <> 'refused'
group by 1, 2;

comment on view workboard.send_outcomes is 'What came of the sends to each vendor''s seats, by day.';
comment on column workboard.send_outcomes.day is 'In UTC.';
comment on column workboard.send_outcomes.vendor is 'The seat''s vendor, as last synced.';
comment on column workboard.send_outcomes.sends is 'The sum of started, not_started, unknown and stopped.';
comment on column workboard.send_outcomes.started is 'The seat was seen to begin.';
comment on column workboard.send_outcomes.not_started is 'The line stayed in the input box.';
comment on column workboard.send_outcomes.unknown is 'Nothing shows what came of it, or the sender never finished.';
comment on column workboard.send_outcomes.stopped is 'A gate stopped it at the seat.';
comment on column workboard.send_outcomes.clears_confirmed is 'Sends whose clear was seen to reset the conversation.';
