create or replace view workboard.events as
select seq, at, kind, row_id, seat, data from events;

comment on view workboard.events is 'Every change, in commit order. seq has no gaps, so it serves as a cursor.';
