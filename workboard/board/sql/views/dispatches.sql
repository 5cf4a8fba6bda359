create or replace view workboard.dispatches as
select d.id, d.at, d.seat, d.row_id, d.outcome, d.gate, d.detail, d.clear, d.step, on_its_way(d) as on_its_way,
       d.taken_by, d.taken_at, d.waived, d.waiver, d.sent_by, d.batch
from dispatches d;

comment on view workboard.dispatches is 'Every send, stop and refusal of workboard dispatch. Later receipts update the outcome.';
