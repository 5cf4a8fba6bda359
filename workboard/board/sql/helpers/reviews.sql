-- Rows that were released together share one pull request, and are reviewed, merged and returned together.
create or replace function rows_of_change(wanted bigint) returns bigint[] language sql stable as $$
  select array(select id from rows where id = wanted
               union
               select other.id from rows r join rows other using (repo, state, branch)
               where r.id = wanted and r.state = 'in_review' and r.pr_url is not distinct from other.pr_url
               order by 1)
$$;

-- Any seat that has held a row may have written some of it, and so may an agent that moved it to review unheld.
create or replace function authors_of(change bigint[]) returns text[] language sql stable as $$
  select array(select l.seat from holds h join leases l using (fence)
               where h.row_id = any (change) and h.outcome is distinct from 'abandoned'
               union
               select e.seat from events e join seats s on s.name = e.seat
               where e.row_id = any (change) and e.kind = 'moved' and s.vendor <> 'human'
                 and e.data ->> 'to' = 'in_review' and e.data ->> 'from' <> 'in_review'
               order by 1)
$$;

-- The commit that brought a done row into its base branch; null if the row was closed on other evidence.
create or replace function merge_commit_of(wanted bigint) returns text language sql stable as $$
  select data ->> 'merge_commit' from events where row_id = wanted and kind = 'moved' order by seq desc limit 1
$$;

-- The seats that a review row is meant for: no author, nobody who has approved that commit already,
-- and not the authors' vendor while the roster has an agent of another. Null for any other row.
create or replace function reviewers_for(wanted bigint) returns text[] language plpgsql stable as $$
declare
  request review_requests;
  authors text[];
begin
  select * into request from review_requests where review_id = wanted;
  if not found then
    return null;
  end if;
  authors := authors_of(rows_of_change(request.row_id));
  return array(
    with candidates as (
      select name, vendor = 'human' as human, vendor in (select vendor from seats where name = any (authors)) as kin
      from seats s
      where active and name <> all (authors)
        and (select decision from verdicts v where (v.row_id, v.commit, v.reviewer) = (request.row_id, request.commit, s.name)
             order by id desc limit 1) is distinct from 'approve')
    select name from candidates
    where human or not request.for_human and (not kin or not exists (select from candidates where not human and not kin))
    order by name);
end $$;

create or replace function may_review(taker text, wanted bigint) returns boolean language sql stable as $$
  select coalesce(taker = any (reviewers_for(wanted)), true)
$$;

create or replace function open_reviews(change bigint[]) returns setof rows language sql stable as $$
  select r.* from review_requests q join rows r on r.id = q.review_id
  where q.row_id = any (change) and r.state not in ('done', 'cancelled') order by r.id
$$;

-- However a row leaves review or gets a new head, nobody should be sent to read the old one. A review that is
-- under way stays with its holder, and is cancelled by the next reconcile if the holder drops it.
create or replace function cancel_stale_reviews(reviewed rows) returns void language plpgsql as $$
declare
  review rows;
begin
  for review in
    select r.* from open_reviews(array[reviewed.id]) r join review_requests q on q.review_id = r.id
    where (lease_on(r.id)).fence is null and (reviewed.state <> 'in_review' or q.commit is distinct from reviewed.head_commit)
  loop
    perform change_state(null, review, 'cancelled', jsonb_build_object('reason', format('row %s %s', reviewed.id,
      case reviewed.state when 'in_review' then 'has a new head' else 'is ' || reviewed.state end)));
  end loop;
end $$;

create or replace function on_review_outdated() returns trigger language plpgsql
set search_path = workboard_private, pg_temp as $$
begin
  perform cancel_stale_reviews(new);
  return null;
end $$;

create or replace trigger review_outdated after update of state, head_commit on rows for each row
when (old.state = 'in_review' and (new.state, new.head_commit) is distinct from (old.state, old.head_commit))
execute function on_review_outdated();

-- A change has one head, though its rows may be released one by one as the branch grows.
create or replace function on_new_head() returns trigger language plpgsql
set search_path = workboard_private, pg_temp as $$
begin
  update rows set head_commit = new.head_commit
  where id = any (rows_of_change(new.id)) and head_commit <> new.head_commit;
  return null;
end $$;

create or replace trigger new_head after update of state, head_commit on rows for each row
when (new.state = 'in_review' and (new.state, new.head_commit) is distinct from (old.state, old.head_commit))
execute function on_new_head();
