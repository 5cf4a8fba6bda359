create or replace view workboard.verdicts as
select at, row_id, reviewer, decision as verdict, commit from verdicts;

comment on view workboard.verdicts is 'Each verdict given with work-task review, and the commit that was read.';

create or replace view workboard.deploys as
select id, repo, commit, carried as rows, seat, started_at, finished_at, outcome from deploys;

comment on view workboard.deploys is 'Each deploy and the rows that it carried. outcome is null while it runs.';
