"""Sightings of rows and of the inbox, and the commits that show a row's work moving."""

from datetime import datetime

from workboard.adapters.git.changes import committed_at, worktree_tip
from workboard.adapters.git.clone import Clone
from workboard.adapters.host.processes import machine_name
from workboard.board.inbox import Message
from workboard.board.watches import WatchedRow, Work
from workboard.core.rows import State
from workboard.workflows.watch.cursors import Fact, Progress, Sighting
from workboard.workflows.watch.spec import EventKind
from workboard.workflows.work.session import Session

LOGGED_AS = {"noted": EventKind.COMMENT, "verdict": EventKind.VERDICT}
_TOLD_AS = {
    State.DONE: EventKind.DONE,
    State.CANCELLED: EventKind.CLOSED,
    State.BLOCKED: EventKind.BLOCKED,
    State.IN_REVIEW: EventKind.REVIEW,
}


def row_sighting(row: WatchedRow, commits: Progress | None) -> Sighting:
    """`commits` is None while they are unknown."""
    state = news = progress = None
    if kind := _TOLD_AS.get(row.state):
        detail = f"{row.title} ({row.why})" if row.why else row.title
        state = Fact(kind, f"{row.state} {row.moved}", row.progress_at, detail)
    if event := row.news:
        news = Fact(LOGGED_AS[event.kind], str(event.seq), event.at, f"{event.seat or 'the operator'}: {event.text}")
    if commits:
        progress = Progress(commits.as_of, commits.artifacts, commits.first_dated, row.progress_at)
    return Sighting(
        title=f"{row.title} ({f'held by {row.holder}' if row.holder else row.state})",
        is_open=not row.state.finished,
        state=state,
        news=(news,) if news else (),
        progress=progress,
    )


def inbox_sighting(message: Message | None) -> Sighting:
    if message is None:
        return Sighting("inbox", is_open=True)
    detail = f"{message.sender or message.kind}: {message.text}"
    return Sighting("inbox", is_open=True, state=Fact(EventKind.MESSAGE, str(message.id), message.at, detail))


def read_commits(session: Session, work: Work, now: datetime) -> Progress:
    """The tips of a row's pushed branches, and of its worktree if that is on this machine."""
    clone = Clone(session.roster.repo(work.repo).path)
    tips = {tip for branch, tip in clone.remote_branches().items() if branch in work.branches}
    if work.worktree and work.machine == machine_name() and (tip := worktree_tip(work.worktree)):
        tips.add(tip)
    commits = frozenset(tip for tip in tips if tip != work.base_commit)
    # A commit that was never fetched can't be dated, and may be a moment old.
    return Progress(now, commits, max((committed_at(clone, commit) or now for commit in commits), default=None))
