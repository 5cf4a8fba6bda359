"""Whether work is moving. Watchers, takeovers, the dashboards and the autopilot all ask here.

A row makes progress with a new commit, a completed run, or an event that SQL's `last_progress` counts; without any, it
stalls. Whether its holder is still alive is a second question, which `liveness.py` answers.
"""

import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from workboard.adapters.git.clone import Clone
from workboard.adapters.git.progress import committed_at, worktree_tip
from workboard.adapters.host.processes import machine_name
from workboard.board import watches
from workboard.board.watches import WatchedRow, Work
from workboard.core.errors import UnavailableError, WorkboardError
from workboard.core.forge import ForgeDeniedError, HostedForge, WorkflowRun
from workboard.workflows.work import forges
from workboard.workflows.work.session import Session

DEFAULT_STALL = timedelta(minutes=60)  # as in the view `stalls`
LONGEST_OUTAGE = 3600
_AT_ONCE = 4
_ASK_REMOTE_EVERY = timedelta(minutes=2)


@dataclass(frozen=True)
class Progress:
    """The artifacts, such as commits, that some work had at `as_of`. If all are new, they date from `first_dated`."""

    as_of: datetime
    artifacts: frozenset[str] = frozenset()
    first_dated: datetime | None = None
    latest: datetime | None = None  # the last progress that came with a time of its own

    def moved_at(self, known: frozenset[str] | None, before: datetime) -> datetime:
        """When the work last moved, given the artifacts `known` from the reading before and the time found then.

        A new artifact is dated by when it was found, since a commit may be pushed hours after it was made.
        """
        dated = self.first_dated if known is None else self.as_of if self.artifacts - known else None
        times = [min(time, self.as_of) for time in (dated, self.latest) if time]
        return max(times, default=before) if known is None else max([*times, before])


def read_commits(session: Session, work: Work, now: datetime) -> Progress:
    """Read the tips of a row's pushed branches, and of its worktree if that is on this machine."""
    clone = Clone(session.roster.repo(work.repo).path)
    tips = {tip for branch, tip in clone.remote_branches().items() if branch in work.branches}
    if work.worktree and work.machine == machine_name() and (tip := worktree_tip(work.worktree)):
        tips.add(tip)
    commits = frozenset(tip for tip in tips if tip != work.base_commit)
    # A commit that was never fetched can't be dated, and may be a moment old.
    return Progress(now, commits, max((committed_at(clone, commit) or now for commit in commits), default=None))


def hosted_pull(session: Session, row: WatchedRow) -> tuple[str, int] | None:
    """The slug and number of the row's pull request, if it has one on its repository's own forge."""
    repo = session.roster.repos.get(row.repo or "")
    if not (repo and row.pr_url and forges.is_hosted(repo)):
        return None
    address = forges.address_of(repo)
    number = address.pull_number(row.pr_url)
    return (address.slug, number) if number else None


def visible_runs(forge: HostedForge, commit: str | None) -> list[WorkflowRun] | None:
    """List the completed workflow runs; None if the forge has none or hides them. Their jobs are checks too."""
    try:
        return forge.runs(commit)
    except ForgeDeniedError as error:
        if error.code not in ("forge_not_found", "runs_hidden"):
            raise
        return None


def last_run_at(session: Session, row: WatchedRow) -> datetime | None:
    """When a run or a check last completed on the head of the row's pull request."""
    if not (pull := hosted_pull(session, row)):
        return None
    slug, number = pull
    forge = forges.forge_named(session, slug)
    head = forge.pull(number).head
    ends = [run.completed_at for run in visible_runs(forge, head) or ()]
    return max(ends + [check.completed_at for check in forge.checks(head) if check.completed_at], default=None)


class Stalls:
    """Tells which of the rows that are quiet on the board have no new commit either. It remembers what it has read."""

    def __init__(self) -> None:
        self._read_at: dict[int, datetime] = {}
        self._moved: dict[int, tuple[frozenset[str], datetime]] = {}
        self._unreadable: set[int] = set()

    def confirm(self, session: Session, quiet: Collection[int], now: datetime) -> dict[int, datetime | None]:
        """Give each stalled row the time of its last progress, or None if its commits can't be read."""
        self._read_at = {row: at for row, at in self._read_at.items() if row in quiet and now - at < _ASK_REMOTE_EVERY}
        self._moved = {row: moved for row, moved in self._moved.items() if row in quiet}
        due = [watches.row(session.board, row) for row in quiet if row not in self._read_at]
        for row, commits in zip(due, _read_each(session, due, now), strict=True):
            self._read_at[row.id] = now
            if commits is None:
                self._unreadable.add(row.id)
                continue
            self._unreadable.discard(row.id)
            known, before = self._moved.get(row.id, (None, now))
            self._moved[row.id] = commits.artifacts, replace(commits, latest=row.progress_at).moved_at(known, before)
        self._unreadable &= set(quiet)
        stalled = {row: at for row, (_, at) in self._moved.items() if self._read_at[row] - at >= DEFAULT_STALL}
        return {**stalled, **dict.fromkeys(self._unreadable)}


def _read_each(session: Session, rows: list[WatchedRow], now: datetime) -> list[Progress | None]:
    """Read the rows' commits; None where that fails. A remote that is down is waited for once, not for each row."""
    unreadable: set[str] = set()

    def read(work: Work | None) -> Progress | None:
        if work is None:
            return Progress(now)
        try:
            return None if work.repo in unreadable else read_commits(session, work, now)
        except WorkboardError:
            unreadable.add(work.repo)
            return None

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(read, (row.work for row in rows)))


class Outages:
    """The sources that can't be read just now. It warns of each once, and raises rather than stay blind for good."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._began: dict[str, float] = {}
        self._paused: set[str] = set()
        self._last_pause: str | None = None

    @property
    def unread(self) -> list[str]:
        return sorted({*self._began, *self._paused})

    def note(self, source: str, error: WorkboardError) -> None:
        if source not in self._began:
            self._began[source] = time.monotonic()
            self._warn(f"can't read {source}, and will keep trying: {error.message}")
        elif time.monotonic() - self._began[source] > LONGEST_OUTAGE:
            message = f"could not read {source} for an hour: {error.message}"
            raise UnavailableError("watch_blind", message, "Arm the watch again once it is back; nothing is lost.")

    def pause(self, source: str, message: str) -> None:
        """Note a wait that the source asked for, which has a known end."""
        self._paused.add(source)
        if message != self._last_pause:
            self._last_pause = message
            self._warn(message)

    def end(self, source: str) -> None:
        self._began.pop(source, None)
        self._paused.discard(source)
