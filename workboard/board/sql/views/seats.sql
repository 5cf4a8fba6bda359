create or replace view workboard.seats as
select s.name as seat, s.vendor, s.model, s.effort, s.host, s.account, s.can,
       array(select h.row_id from leases l join holds h using (fence)
             where l.seat = s.name and l.ended_at is null and l.expires_at > clock() and h.ended_at is null order by 1) as rows,
       s.name
from seats s
where s.active;

comment on view workboard.seats is 'The seats of the roster as last synced, with the rows that each holds. name repeats seat.';
