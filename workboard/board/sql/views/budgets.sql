create or replace view workboard.budgets as
select m.vendor, m.account, w.minutes as window_minutes,
       case when w.resets_at is null or w.resets_at > clock() then 100 - w.used_percent end as left_percent,
       w.resets_at, m.data_at, m.read_at, m.source
from (select distinct on (vendor, account) * from meters
      where data_at is not null and (expires_at is null or expires_at > clock())
      order by vendor, account, data_at desc) m,
     jsonb_to_recordset(m.windows) w (minutes integer, used_percent numeric, resets_at timestamptz);

comment on view workboard.budgets is
  'Each account''s newest quota reading, a line for each window. Judge its age by data_at, not read_at.';
