create or replace function read_roster_digest(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('digest', roster_digest) from head
$$;
