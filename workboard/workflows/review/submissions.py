"""A change in review as the forge shows it now, and how it leaves review."""

from dataclasses import dataclass, replace
from functools import cached_property

from workboard.adapters.git.changes import changed_paths
from workboard.adapters.git.clone import Clone
from workboard.board import reviews
from workboard.board.reviews import Change
from workboard.core.errors import RefusedError
from workboard.core.forge import Forge, Pull
from workboard.core.roster.model import Repo
from workboard.core.rows import Proof, State
from workboard.workflows.work import forges
from workboard.workflows.work.session import Session


@dataclass(frozen=True)
class Submission:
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


def require_in_review(change: Change) -> None:
    if change.state is not State.IN_REVIEW:
        raise RefusedError("state", f"{change.name} is {change.state}, not in review")


def look_up(session: Session, change: Change) -> Submission:
    require_in_review(change)
    if not (change.repo and change.head):
        raise RefusedError("no_work", f"{change.name} has no pull request or pushed branch on record")
    repo = session.roster.repo(change.repo)
    forge = forges.forge_of(session, repo)
    pull = forge.current(forges.pull_ref(repo, change.pr_url, change.branch, change.head))
    return Submission(change, repo, forge, replace(pull, title=pull.title or change.title))


def finish(session: Session, change: Change, repo: Repo, merged: Pull) -> None:
    forges.require_base(repo, merged)
    reviews.settle(session.board, session.actor, change, State.DONE, forges.proof_of(merged))


def send_back(session: Session, change: Change, note: str) -> None:
    """Its branch and pull request stay on record, so the next take starts from the work."""
    reviews.settle(session.board, session.actor, change, State.READY, Proof(), note)
