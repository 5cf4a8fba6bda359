create or replace view workboard.notes as
select id, row_id, at, author, text from notes;

comment on view workboard.notes is 'The notes on rows.';
