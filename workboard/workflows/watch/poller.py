"""Reading forges and git remotes on a thread of their own, so that a slow one delays no wake from the board."""

import threading
import time
from collections.abc import Callable, Mapping
from datetime import datetime
from queue import SimpleQueue
from typing import NamedTuple

from workboard.board.watches import WatchedRow, Work
from workboard.core.errors import InvalidError, UnavailableError, WorkboardError
from workboard.core.forge import ForgeDeniedError, HostedForge, RateLimitedError
from workboard.workflows.watch import on_board, on_forge
from workboard.workflows.watch.cursors import Cursor, Progress, Sighting
from workboard.workflows.watch.spec import ItemTarget, RepoTarget, Spec
from workboard.workflows.work import forges
from workboard.workflows.work.session import Session

LOW_QUOTA = 200
SLOWDOWN = 4
SLOWEST_PACE = 600

Errand = ItemTarget | RepoTarget | Work


class Outages:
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
        """A wait that the source asked for, which has a known end."""
        self._paused.add(source)
        if message != self._last_pause:
            self._last_pause = message
            self._warn(message)

    def end(self, source: str) -> None:
        self._began.pop(source, None)
        self._paused.discard(source)


class _PollResult(NamedTuple):
    errand: Errand
    outcome: Sighting | Progress | Exception
    quota_left: int | None


class Poller:
    """`sightings` and `commits` hold the last read that succeeded. One that fails changes neither."""

    def __init__(self, session: Session, spec: Spec, outages: Outages, warn: Callable[[str], None]) -> None:
        self.sightings: dict[Errand, Sighting] = {}
        self.commits: dict[Errand, Progress] = {}
        self._session = session
        self._spec = spec
        self._outages = outages
        self._warn = warn
        self._forges: dict[str, HostedForge] = {}
        self._pulls: dict[tuple[str, str], ItemTarget | None] = {}
        self._due: dict[Errand, float] = {}
        self._out: set[Errand] = set()
        self._reports: SimpleQueue[_PollResult] = SimpleQueue()
        self._slowed: set[Errand] = set()

    @property
    def busy(self) -> bool:
        return bool(self._out)

    @property
    def is_first_out(self) -> bool:
        """Something is being read for the first time."""
        return bool(self._out - self._due.keys())

    @property
    def has_reports(self) -> bool:
        return not self._reports.empty()

    @property
    def next_due(self) -> float:
        """On the monotonic clock."""
        return min(self._due.values(), default=float("inf"))

    def forge(self, slug: str) -> HostedForge:
        if slug not in self._forges:
            self._forges[slug] = forges.forge_named(self._session, slug)
        return self._forges[slug]

    def pull_of(self, row: WatchedRow) -> ItemTarget | None:
        if not (row.repo and row.pr_url):
            return None
        if (row.repo, row.pr_url) not in self._pulls:
            self._pulls[row.repo, row.pr_url] = pull_of(self._session, row)
        return self._pulls[row.repo, row.pr_url]

    def send(self, errands: Mapping[Errand, Cursor], now: datetime) -> None:
        """Start on those that are due, and forget any others."""
        for gone in self._due.keys() - errands.keys() - self._out:
            for known in (self._due, self.sightings, self.commits):
                known.pop(gone, None)
            self._outages.end(_name(gone))
        due = {errand: mark for errand, mark in errands.items() if self._due.get(errand, 0) <= time.monotonic()}
        if due and not self.busy:
            self._out = set(due)
            threading.Thread(target=self._run, args=(due, now), daemon=True).start()

    def collect(self) -> None:
        """Take in what has come back. Raises what waiting can't mend."""
        while self.has_reports:
            errand, outcome, quota_left = self._reports.get()
            self._out.discard(errand)
            self._due[errand] = time.monotonic() + self._pace(errand, quota_left)
            if isinstance(outcome, Exception):
                self._failed(errand, outcome)
                continue
            self._outages.end(_name(errand))
            if isinstance(outcome, Sighting):
                self.sightings[errand] = outcome
            else:
                self.commits[errand] = outcome

    def _run(self, errands: Mapping[Errand, Cursor], now: datetime) -> None:
        for errand, mark in errands.items():
            try:
                self._reports.put(self._read(errand, mark, now))
            except Exception as error:  # `collect` raises it where it can be handled
                self._reports.put(_PollResult(errand, error, None))

    def _read(self, errand: Errand, mark: Cursor, now: datetime) -> _PollResult:
        if isinstance(errand, Work):
            return _PollResult(errand, on_board.read_commits(self._session, errand, now), None)
        forge = self.forge(errand.slug)
        if isinstance(errand, ItemTarget):
            sighting = on_forge.read_item(forge, self._spec, errand, mark, now)
        else:
            sighting = on_forge.read_repo(forge, self._spec, errand, mark, now)
        return _PollResult(errand, sighting, forge.requests_left())

    def _pace(self, errand: Errand, quota_left: int | None) -> float:
        pace = self._spec.remote_pace
        if quota_left is None or quota_left >= LOW_QUOTA:
            self._slowed.discard(errand)
            return pace
        slower = max(pace, min(SLOWDOWN * pace, SLOWEST_PACE))
        if not self._slowed:
            self._warn(f"RATE-LIMIT: {quota_left} requests are left, so backing off to a poll every {slower:g}s")
        self._slowed.add(errand)
        return slower

    def _failed(self, errand: Errand, error: Exception) -> None:
        if isinstance(error, RateLimitedError):
            # The client keeps the pause, for every process on this machine.
            self._outages.pause(_name(errand), f"RATE-LIMIT: {error.message}, so backing off")
        elif isinstance(error, UnavailableError) and not isinstance(error, ForgeDeniedError):
            self._outages.note(_name(errand), error)
        elif isinstance(error, InvalidError) and isinstance(errand, Work):
            # This machine may have no clone. The row's other events don't need one.
            self._outages.note(_name(errand), error)
        else:
            raise error


def pull_of(session: Session, row: WatchedRow) -> ItemTarget | None:
    """The row's pull request, if it has one on its repository's own forge."""
    repo = session.roster.repos.get(row.repo or "")
    if not (repo and row.pr_url and forges.is_hosted(repo)):
        return None
    address = forges.address_of(repo)
    number = address.pull_number(row.pr_url)
    return ItemTarget(address.slug, number) if number else None


def _name(errand: Errand) -> str:
    return f"the commits of {errand.branches[0]}" if isinstance(errand, Work) else str(errand)


# What a watcher can't read just now. It says so once, and gives up rather than stay blind for good.


LONGEST_OUTAGE = 3600
