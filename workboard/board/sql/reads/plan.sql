-- What `verb_plan` would answer.
create or replace function read_plan(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('rows', outcomes || dropped_rows(args ->> 'name', outcomes))
  from (select jsonb_object_agg(step ->> 'key', plan_outcome(args ->> 'name', step)) as outcomes
        from jsonb_array_elements(args -> 'steps') step) found
$$;
