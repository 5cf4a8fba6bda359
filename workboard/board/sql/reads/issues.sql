-- The issues of `args.numbers`, and those that are followed or unsaid. One that nobody has started on is told nothing.
create or replace function read_issues(actor text, args jsonb) returns jsonb language sql stable as $$
  select jsonb_build_object('issues', array(
    select status || jsonb_build_object('row', row_id, 'number', number, 'digest', digest, 'withdrawn', withdrawn,
                                        'is_followed', is_followed, 'is_unsaid', is_unsaid,
                                        'url', (select issue_url(extra) from briefs where row_id = r.id))
    from issues i join rows r on r.id = i.row_id, issue_status(r) status,
    lateral (select case r.state when 'cancelled' then false
                                 when 'done' then withdrawn is null  -- its closing is noted, so that a reopening is
                                 else coalesce(withdrawn, 'unlabelled') = 'unlabelled' end as is_followed,
                    withdrawn is distinct from 'gone'
                    and coalesce(status <> said, status ->> 'stage' not in ('waiting', 'cancelled')) as is_unsaid) flags
    where i.repo = args ->> 'repo' and (is_followed or is_unsaid or number = any (ids(args -> 'numbers')))))
$$;

-- By repository, a digest that changes when there is something new to write back.
create or replace function issue_digests() returns jsonb language sql stable as $$
  select coalesce(jsonb_object_agg(repo, digest), '{}') from (
    select i.repo, md5(string_agg(concat(r.id, issue_status(r)), ',' order by r.id)) as digest
    from issues i join rows r on r.id = i.row_id where r.state in ('ready', 'in_review') group by i.repo) listed
$$;
