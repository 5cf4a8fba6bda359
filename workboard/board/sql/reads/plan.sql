-- What `verb_plan` would answer.
create or replace function read_plan(actor text, args jsonb) returns jsonb language plpgsql stable as $$
declare
  plan text := filed_name(args);
  outcomes jsonb := (select jsonb_object_agg(step ->> 'key', plan_outcome(plan, step)) from jsonb_array_elements(args -> 'steps') step);
begin
  return jsonb_build_object('rows', outcomes || dropped_rows(plan, outcomes));
end $$;
