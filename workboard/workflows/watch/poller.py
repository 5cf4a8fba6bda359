"""Reading forges and git remotes on a thread of their own, so that a slow one delays no wake from the board."""

import threading
import time
from collections.abc import Callable, Mapping
from datetime import datetime
from queue import SimpleQueue
from typing import NamedTuple

from workboard.board.watches import WatchedRow, Work
from workboard.core.errors import InvalidError, UnavailableError
from workboard.core.forge import ForgeDeniedError, HostedForge, RateLimitedError
from workboard.workflows.watch import on_forge
from workboard.workflows.watch.cursors import Cursor, TargetReading
from workboard.workflows.watch.spec import ItemTarget, RepoTarget, Spec
from workboard.workflows.work import forges
from workboard.workflows.work.progress import Outages, Progress, hosted_pull, read_commits
from workboard.workflows.work.session import Session

LOW_QUOTA = 200
SLOWDOWN = 4
SLOWEST_PACE = 600

Source = ItemTarget | RepoTarget | Work


class _PollResult(NamedTuple):
    source: Source
    outcome: TargetReading | Progress | Exception
    quota_left: int | None


class Poller:
    """Reads each source when it is due. `observations` and `commits` hold the last read that succeeded."""

    def __init__(self, session: Session, spec: Spec, outages: Outages, warn: Callable[[str], None]) -> None:
        self.observations: dict[Source, TargetReading] = {}
        self.commits: dict[Source, Progress] = {}
        self._session = session
        self._spec = spec
        self._outages = outages
        self._warn = warn
        self._forges: dict[str, HostedForge] = {}
        self._pulls: dict[tuple[str | None, str | None], ItemTarget | None] = {}
        self._due: dict[Source, float] = {}
        self._reading: set[Source] = set()
        self._results: SimpleQueue[_PollResult] = SimpleQueue()
        self._slowed: set[Source] = set()

    @property
    def busy(self) -> bool:
        return bool(self._reading)

    @property
    def is_on_first_read(self) -> bool:
        """Whether something is being read for the first time."""
        return bool(self._reading - self._due.keys())

    @property
    def has_results(self) -> bool:
        return not self._results.empty()

    @property
    def next_due(self) -> float:
        """When the next read is due, on the monotonic clock."""
        return min(self._due.values(), default=float("inf"))

    def forge(self, slug: str) -> HostedForge:
        if slug not in self._forges:
            self._forges[slug] = forges.forge_named(self._session, slug)
        return self._forges[slug]

    def pull_of(self, row: WatchedRow) -> ItemTarget | None:
        if (row.repo, row.pr_url) not in self._pulls:
            pull = hosted_pull(self._session, row) if row.pr_url else None
            self._pulls[row.repo, row.pr_url] = ItemTarget(*pull) if pull else None
        return self._pulls[row.repo, row.pr_url]

    def poll(self, sources: Mapping[Source, Cursor], now: datetime) -> None:
        """Start reading those that are due, and forget any others."""
        for gone in self._due.keys() - sources.keys() - self._reading:
            for known in (self._due, self.observations, self.commits):
                known.pop(gone, None)
            self._outages.end(_name(gone))
        due = {source: cursor for source, cursor in sources.items() if self._due.get(source, 0) <= time.monotonic()}
        if due and not self.busy:
            self._reading = set(due)
            threading.Thread(target=self._run, args=(due, now), daemon=True).start()

    def collect(self) -> None:
        """Take in what has come back. Raises what waiting can't fix."""
        while self.has_results:
            source, outcome, quota_left = self._results.get()
            self._reading.discard(source)
            self._due[source] = time.monotonic() + self._pace(source, quota_left)
            if isinstance(outcome, Exception):
                self._failed(source, outcome)
                continue
            self._outages.end(_name(source))
            if isinstance(outcome, TargetReading):
                self.observations[source] = outcome
            else:
                self.commits[source] = outcome

    def _run(self, sources: Mapping[Source, Cursor], now: datetime) -> None:
        for source, cursor in sources.items():
            try:
                self._results.put(self._read(source, cursor, now))
            except Exception as error:  # `collect` raises it where it can be handled
                self._results.put(_PollResult(source, error, None))

    def _read(self, source: Source, cursor: Cursor, now: datetime) -> _PollResult:
        if isinstance(source, Work):
            return _PollResult(source, read_commits(self._session, source, now), None)
        forge = self.forge(source.slug)
        if isinstance(source, ItemTarget):
            observation = on_forge.read_item(forge, self._spec, source, cursor, now)
        else:
            observation = on_forge.read_repo(forge, self._spec, source, cursor, now)
        return _PollResult(source, observation, forge.requests_left())

    def _pace(self, source: Source, quota_left: int | None) -> float:
        pace = self._spec.remote_pace
        if quota_left is None or quota_left >= LOW_QUOTA:
            self._slowed.discard(source)
            return pace
        slower = max(pace, min(SLOWDOWN * pace, SLOWEST_PACE))
        if not self._slowed:
            self._warn(f"RATE-LIMIT: {quota_left} requests are left, so backing off to a poll every {slower:g}s")
        self._slowed.add(source)
        return slower

    def _failed(self, source: Source, error: Exception) -> None:
        if isinstance(error, RateLimitedError):
            # The client keeps the pause, for every process on this machine.
            self._outages.pause(_name(source), f"RATE-LIMIT: {error.message}, so backing off")
        elif isinstance(error, UnavailableError) and not isinstance(error, ForgeDeniedError):
            self._outages.note(_name(source), error)
        elif isinstance(error, InvalidError) and isinstance(source, Work):
            # This machine may have no clone. The row's other events don't need one.
            self._outages.note(_name(source), error)
        else:
            raise error


def _name(source: Source) -> str:
    return f"the commits of {source.branches[0]}" if isinstance(source, Work) else str(source)
