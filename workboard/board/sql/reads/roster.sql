-- The digest covers seats and caps. `differences` are the review rules and families in `args` that the board lacks.
create or replace function read_roster_digest(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('digest', roster_digest, 'differences', rule_differences(args)) from head
$$;
