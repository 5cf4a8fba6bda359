-- What `verb_plan` would answer.
create or replace function read_plan(actor text, args jsonb) returns jsonb language plpgsql stable as $$
declare
  plan text := filed_name(args);
  outcomes jsonb := (select jsonb_object_agg(step ->> 'key', plan_outcome(plan, step)) from jsonb_array_elements(args -> 'steps') step);
begin
  return jsonb_build_object('rows', outcomes || dropped_rows(plan, outcomes));
end $$;

-- Which of `args.drafts` could not run side by side. Each has the columns of a row that bear on that.
create or replace function read_clashes(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('groups', array(select to_jsonb(g) from clash_groups(array(
    select r from jsonb_populate_recordset(null::rows, args -> 'drafts') r)) g))
$$;
