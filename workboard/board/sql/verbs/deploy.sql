-- `place` names a clone on a machine, whose lock the caller holds: an unfinished deploy from the same place is
-- therefore dead. One from elsewhere is believed to run until its deadline.
create or replace function verb_start_deploy(actor text, args jsonb) returns jsonb language plpgsql as $$
declare
  deploy deploys;
begin
  perform check_repo(args ->> 'repo');
  select * into deploy from deploys where repo = args ->> 'repo' and outcome is null;
  if found then
    if deploy.place <> args ->> 'place' and deploy.deadline > clock() then
      perform refuse('deploying', format('%s is being deployed from %s', deploy.repo, deploy.place),
                     format('Try again when it ends, in %s at most.', time_until(deploy.deadline)));
    end if;
    perform end_deploy(actor, deploy, 'interrupted', 'Nobody saw how it ended.');
  end if;

  insert into deploys (repo, commit, carried, seat, place, started_at, deadline)
  values (args ->> 'repo', args ->> 'commit', ids(args -> 'rows'), actor, args ->> 'place', clock(),
          clock() + make_interval(secs => (args ->> 'seconds')::double precision))
  returning * into deploy;
  perform log('deploy_started', null, actor, jsonb_build_object('deploy', deploy.id, 'repo', deploy.repo, 'commit', deploy.commit));
  return jsonb_build_object('id', deploy.id);
end $$;

create or replace function verb_finish_deploy(actor text, args jsonb) returns jsonb language plpgsql as $$
begin
  perform end_deploy(actor, d, args ->> 'outcome', args ->> 'detail') from deploys d where id = (args ->> 'id')::bigint;
  return '{}';
end $$;

create or replace function end_deploy(actor text, deploy deploys, ending text, detail text) returns void
language plpgsql as $$
begin
  update deploys set outcome = ending, finished_at = clock() where id = deploy.id;
  perform log('deploy_ended', null, actor,
              jsonb_build_object('deploy', deploy.id, 'repo', deploy.repo, 'commit', deploy.commit, 'outcome', ending));
  perform add_note(actor, carried, concat_ws(' ', format('Deploy of %s: %s.', deploy.commit, ending), detail))
  from unnest(deploy.carried) carried;
end $$;
