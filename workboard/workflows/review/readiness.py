"""Everything that stands between a change and its merge. This reads the forge and git; the board judges."""

from dataclasses import dataclass, replace

from workboard.adapters.git.changes import new_commits
from workboard.adapters.git.merging import join
from workboard.board import reviews
from workboard.board.reviews import Change
from workboard.core.checks import judge_checks
from workboard.core.errors import RefusedError
from workboard.core.forge import ItemState
from workboard.core.reviews import ForgeReading, Observation, Obstacle, ReturnCause, ReviewRules
from workboard.core.text import storable
from workboard.workflows.review.submissions import Submission, look_up
from workboard.workflows.review.verdicts import PostedVerdicts, posted_verdicts
from workboard.workflows.work import forges
from workboard.workflows.work.session import Session


@dataclass(frozen=True)
class Readiness:
    """A change as judged. It has a `submission` if its pull request could be read, and is `seen` if that is open."""

    change: Change
    submission: Submission | None
    obstacles: tuple[Obstacle, ...] = ()
    approvers: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    seen: Observation | None = None

    @property
    def cleared(self) -> Submission | None:
        return None if self.obstacles else self.submission

    def only_at(self, head: str) -> "Readiness":
        """The same judgement if the change is still at `head`, and otherwise one that stops it."""
        if not self.submission or self.submission.pull.head == head:
            return self
        moved = Obstacle("head_moved", f"its head moved on from {head[:12]}, the commit that was checked")
        return Readiness(self.change, self.submission, (moved,))


def assess(session: Session, change: Change, *, conflicts: bool = True, dry_run: bool = False) -> Readiness:
    """Read the forge afresh, and have the board judge the change. What can't be read raises: unknown is not green."""
    try:
        submission = look_up(session, change)
        forges.require_base(submission.repo, submission.pull)
        if submission.pull.state is ItemState.OPEN:
            return _assess_open(session, submission, conflicts=conflicts, dry_run=dry_run)
    except RefusedError as refusal:
        return Readiness(change, None, (Obstacle(refusal.code, refusal.message),))
    pull = submission.pull
    # A merged one has nothing left to wait for but the board's word.
    found = [Obstacle("held", f"{change.holder} holds it")] if change.holder else []
    if pull.state is ItemState.CLOSED:
        found.append(Obstacle("not_open", f"{pull.name} is {'closed' if pull.number else 'gone'}"))
    return Readiness(change, submission, tuple(found))


def reassess(session: Session, earlier: Submission, *, conflicts: bool = True) -> Readiness:
    """Assess the same change again, after time has passed. A head that has moved is not followed."""
    (change,) = reviews.changes(session.board, [earlier.change.row])
    return assess(session, change, conflicts=conflicts).only_at(earlier.pull.head)


def observation(
    session: Session, submission: Submission, posted: PostedVerdicts, obstacles: tuple[Obstacle, ...]
) -> Observation:
    """All that the board needs from the forge and git to judge an open pull request."""
    change, pull = submission.change, submission.pull
    reading = ForgeReading(
        obstacles,
        commits=tuple(new_commits(submission.clone, submission.base, pull.head)),
        posted=tuple(each.on_record for each in posted.verdicts) if pull.number else None,
        as_of=max((each.id for each in change.verdicts), default=0),
    )
    own = ReviewRules.of(session.roster, session.roster.repo(submission.repo.name))
    seen = Observation.of(
        pull.head, own, change.rules, paths=submission.paths, row_labels=change.labels, labels=pull.labels
    )
    return replace(seen, reading=reading)


def forge_obstacles(submission: Submission, *, conflicts: bool = True) -> tuple[Obstacle, ...]:
    """What the forge and git have against merging an open pull request."""
    repo, pull = submission.repo, submission.pull
    found = judge_checks(submission.checks, repo.review.required_checks).obstacles
    # GitHub says "blocked" of checks that have not passed too, and git knows best of conflicts.
    said_already = {"conflict", "protected"} if found else {"conflict"}
    found += [
        each
        for each in forges.merge_obstacles(repo, submission.forge, pull, submission.base)
        if each.code not in said_already
    ]
    if conflicts and ReturnCause.CONFLICT in submission.feedback.causes:
        found.append(Obstacle("conflict", replace(submission.feedback, failed=()).summary(pull.base)))
    return tuple(replace(each, message=storable(each.message)) for each in found)


def trial_join(submission: Submission, onto: str) -> str | None:
    """A commit that has the change on top of `onto`, or None if they conflict. Nothing is pushed."""
    repo, pull = submission.repo, submission.pull
    return join(repo.path, onto, forges.fetch_head(repo, pull.ref), repo.review.merge_method, pull.title)


def _assess_open(session: Session, submission: Submission, *, conflicts: bool, dry_run: bool) -> Readiness:
    change, posted = submission.change, posted_verdicts(session, submission)
    if any(each.queued for each in change.merges):
        return Readiness(change, submission, (Obstacle("queued", f"{submission.pull.name} is in the merge queue"),))
    seen = observation(session, submission, posted, forge_obstacles(submission, conflicts=conflicts))
    if not dry_run and seen.head == change.head and (seen.labels or seen.human_paths):
        reviews.observe(session.board, session.actor, change, replace(seen, reading=None))
    judged = reviews.judge(session.board, change, seen)
    ignored = (*judged.ignored, *posted.uncounted)
    return Readiness(change, submission, judged.obstacles, judged.approvers, ignored, seen)
