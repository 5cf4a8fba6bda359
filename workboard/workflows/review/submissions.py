"""A change in review as the forge shows it now, and how it leaves review."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from workboard.adapters.git.changes import changed_paths
from workboard.adapters.git.clone import Clone
from workboard.board import reviews, rosters
from workboard.board.reviews import Change
from workboard.core.errors import RefusedError
from workboard.core.forge import Check, Forge, ItemState, Pull
from workboard.core.reviews import ReturnCause
from workboard.core.roster.model import Repo
from workboard.core.rows import State
from workboard.workflows.work import feedback, forges
from workboard.workflows.work.feedback import Feedback
from workboard.workflows.work.session import Session


@dataclass(frozen=True)
class Submission:
    """A change with its pull request. `repo` has the board's rules laid over the roster's. Each read is made once."""

    change: Change
    repo: Repo
    forge: Forge
    pull: Pull

    @cached_property
    def clone(self) -> Clone:
        return Clone(self.repo.path)

    @cached_property
    def base(self) -> str:
        """The base branch's commit, with the head fetched beside it."""
        forges.fetch_head(self.repo, self.pull.ref)
        return self.clone.fetch(self.repo.base)

    @cached_property
    def paths(self) -> list[str]:
        return changed_paths(self.clone, self.base, self.pull.head)

    @cached_property
    def checks(self) -> list[Check]:
        return self.forge.checks(self.pull.head)

    @cached_property
    def feedback(self) -> Feedback:
        return feedback.gather(self.repo, self.pull, self.base, self.checks)


def changes_to_settle(session: Session, ids: Sequence[int], repo: str | None, *, dry_run: bool) -> list[Change]:
    """The changes of these rows, or all in review. A board that has no rules for one yet is given this roster's."""
    name = repo and session.roster.repo(repo).name
    changes = reviews.changes(session.board, ids, name)
    if dry_run or all(change.rules or change.repo not in session.roster.repos for change in changes):
        return changes
    rosters.fill_rules(session.board, session.roster)
    return reviews.changes(session.board, ids, name)


def require_in_review(change: Change) -> None:
    if change.state is not State.IN_REVIEW:
        raise RefusedError("state", f"{change.name} is {change.state}, not in review")


def look_up(session: Session, change: Change) -> Submission:
    """Read the change's pull request. A merge that was cut short is recognised by the commit that it recorded."""
    require_in_review(change)
    if not (change.repo and change.head):
        raise RefusedError("no_work", f"{change.name} has no pull request or pushed branch on record")
    repo = feedback.under_synced_rules(session.roster.repo(change.repo), change)
    forge = forges.forge_of(session, repo)
    recorded = [each.commit for each in change.merges if each.commit and each.head == change.head]
    for commit in dict.fromkeys(recorded) or [None]:
        pull = forge.current(forges.pull_ref(repo, change.pr_url, change.branch, change.head, commit))
        if pull.state is ItemState.MERGED:
            break
    return Submission(change, repo, forge, replace(pull, title=pull.title or change.title))


def follow_head(session: Session, submission: Submission) -> Submission:
    """Record the pull request's head, if the board has an older one."""
    change, pull = submission.change, submission.pull
    if pull.head == change.head:
        return submission
    reviews.settle(session.board, session.actor, change, State.IN_REVIEW, forges.proof_of(pull))
    return replace(submission, change=replace(change, head=pull.head))


def finish(session: Session, submission: Submission, merged: Pull) -> None:
    """Close the rows of a change that the base has, then delete its branch if the roster asks for that."""
    forges.require_base(submission.repo, merged)
    reviews.settle(session.board, session.actor, submission.change, State.DONE, forges.proof_of(merged))
    forges.delete_merged_branch(submission.repo, submission.forge, merged)


def return_note(session: Session, submission: Submission, heading: str) -> str:
    """Write the note that goes back with a change. Where strangers can file work, their words are kept from agents."""
    repo = submission.repo

    @cache
    def trusts(author: str) -> bool:
        return not repo.issues or author.casefold() in forges.trusted_accounts(repo, forges.hosted_forge(session, repo))

    return feedback.note(heading, submission.feedback, submission.forge, submission.pull, trusts)


def send_back(session: Session, change: Change, causes: Sequence[ReturnCause], note: str) -> State:
    """Return a change for rework, and give its rows' new state: blocked, if it has been reworked enough.

    Its branch and pull request stay on record, so the next take starts from the work.
    """
    return reviews.settle(session.board, session.actor, change, State.READY, causes=causes, note=note)
