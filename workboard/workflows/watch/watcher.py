"""One process's run of a watch: look, judge, save, wait."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from workboard.board import watches
from workboard.board.inbox import Message
from workboard.board.listener import Listener
from workboard.board.watches import Armed, WatchedRow, WatchReading
from workboard.core.decoding import convert
from workboard.core.errors import TimedOutError, UnavailableError, WorkboardError
from workboard.core.rows import State
from workboard.core.text import some
from workboard.core.units import format_duration
from workboard.workflows.watch.cursors import (
    Cursor,
    Fact,
    Rank,
    RankedEvent,
    TargetReading,
    WatchEvent,
    absorb,
    after_reporting,
    findings,
)
from workboard.workflows.watch.poller import Poller, Source
from workboard.workflows.watch.spec import (
    EventKind,
    InboxTarget,
    ItemTarget,
    RepoTarget,
    RowTarget,
    Spec,
    Target,
    parse_target,
)
from workboard.workflows.work import notify
from workboard.workflows.work.progress import Outages, Progress
from workboard.workflows.work.session import Session

T = TypeVar("T")

# Even the shortest timeout waits this long for the first reads, or it could miss a state that holds.
FIRST_READ_GRACE = 3
# The least time between looks, so that a busy board is not read by every watcher after every write.
_SHORTEST_PAUSE = 0.05
# The board takes a watcher that it has not heard from in five minutes for dead.
_LONGEST_WAIT = 60
_AFTER_THE_END = {EventKind.COMMENT, EventKind.VERDICT}
_THE_BOARD = "the board"
_LOGGED_AS = {"noted": EventKind.COMMENT, "verdict": EventKind.VERDICT}
_TOLD_AS = {
    State.DONE: EventKind.DONE,
    State.CANCELLED: EventKind.CLOSED,
    State.BLOCKED: EventKind.BLOCKED,
    State.IN_REVIEW: EventKind.REVIEW,
}


class Watcher:
    """Yields a watch's events. A `detached` one has nobody to print to, and leaves them in the inbox."""

    def __init__(
        self,
        session: Session,
        spec: Spec,
        listener: Listener,
        armed: Armed,
        warn: Callable[[str], None],
        *,
        detached: bool,
    ) -> None:
        self._spec = spec
        self._listener = listener
        self._ticket = armed.ticket
        self._detached = detached
        self._warn = warn
        self._outages = Outages(warn)
        self._poller = Poller(session, spec, self._outages, warn)
        self._saves = armed.saves
        self._saved = {parse_target(word): convert(data, Cursor) for word, data in armed.cursors.items()}
        self._cursors = dict.fromkeys(spec.targets, Cursor(armed.created_at, armed.created_after)) | self._saved
        self._observations: dict[Target, TargetReading] = {}
        self._deadline = float("inf")

    def events(self) -> Iterator[WatchEvent]:
        """Yield each event, once the board has it as undelivered or in the inbox."""
        self._start_clock()
        while not (self._detached and self.exhausted):
            looked_at = time.monotonic()
            if finding := self._look():
                self._cursors[finding.target] = after_reporting(self._cursors[finding.target], finding)
                self._save(finding.event)
                yield finding.event
                self._start_clock()
                continue
            if self._cursors != self._saved:
                self._save()
            self._wait(looked_at)

    @property
    def exhausted(self) -> bool:
        """Whether every target has ended, and nothing more is awaited of it."""
        return not self._spec.in_flight and all(map(self._is_over, self._cursors))

    def notify(self, event: WatchEvent) -> None:
        """Hand the event to the watch's notify command, if it has one, and warn if that fails."""
        if command := self._spec.notify_cmd:
            variables = {"WORKBOARD_EVENT": event.event.upper(), "WORKBOARD_TARGET": event.target}
            try:
                notify.run(command, event.line, event.data, variables=variables)
            except UnavailableError as error:
                self._warn(f"the notify command failed: {error.message}")

    def report_end(self, error: WorkboardError) -> None:
        """Tell the seat that the watch is over, since nobody sees a detached watcher exit."""
        self._saves += 1
        message = f"The watch on {self._spec.arguments} has ended: {error.message}"
        with suppress(WorkboardError):
            watches.save(self._listener, self._ticket, self._saves, _named(self._saved), message=message)

    def _look(self) -> RankedEvent | None:
        spec = self._spec
        after = {target.id: cursor.after for target, cursor in self._cursors.items() if isinstance(target, RowTarget)}
        kinds = [logged for logged, kind in _LOGGED_AS.items() if kind in spec.events]
        inbox = InboxTarget() in self._cursors
        look = self._persist(
            lambda: watches.look(self._listener, self._ticket, after, kinds, in_flight=spec.in_flight, inbox=inbox)
        )
        self._poller.collect()
        current = {*spec.targets, *self._in_flight(look)}
        for target in current - self._cursors.keys():
            self._cursors[target] = Cursor(look.now, look.last_event)

        self._observations = self._observe(look, current)
        for target, observation in self._observations.items():
            self._cursors[target] = absorb(target, self._cursors[target], observation)
        # What is no longer in flight is kept until its last events have been told.
        for target in self._observations.keys() - current:
            if not self._untold(target):
                del self._cursors[target], self._observations[target]
        self._poller.poll(self._sources(look), look.now)
        return self._first_finding()

    def _in_flight(self, look: WatchReading) -> list[Target]:
        rows = [row for row in look.rows if row.in_flight] if self._spec.in_flight else []
        return [*(RowTarget(row.id) for row in rows), *filter(None, map(self._poller.pull_of, rows))]

    def _observe(self, look: WatchReading, current: set[Target]) -> dict[Target, TargetReading]:
        found: dict[Target, TargetReading] = {}
        for row in look.rows:
            commits = self._poller.commits.get(row.work) if row.work else Progress(look.now)
            found[RowTarget(row.id)] = _observe_row(row, commits if self._can_stall(row) else None)
        for target in self._cursors:
            if isinstance(target, InboxTarget):
                found[target] = _observe_inbox(look.message)
            elif not isinstance(target, RowTarget) and target in self._poller.observations:
                found[target] = self._poller.observations[target]
        return {
            target: observation if target in current else replace(observation, progress=None)
            for target, observation in found.items()
            if target in self._cursors
        }

    def _can_stall(self, row: WatchedRow) -> bool:
        """Whether to judge the row's progress. One whose pull request is watched too stalls through that instead."""
        if EventKind.STALL not in self._spec.events or row.state.finished:
            return False
        return not (self._spec.in_flight and row.in_flight and not row.holder and self._poller.pull_of(row))

    def _sources(self, look: WatchReading) -> dict[Source, Cursor]:
        sources: dict[Source, Cursor] = {
            target: cursor for target, cursor in self._cursors.items() if isinstance(target, ItemTarget | RepoTarget)
        }
        for row in look.rows:
            if row.work and self._can_stall(row) and (cursor := self._cursors.get(RowTarget(row.id))):
                sources[row.work] = cursor
        return sources

    def _findings(self, target: Target) -> list[RankedEvent]:
        return list(findings(self._spec, target, self._cursors[target], self._observations[target]))

    def _untold(self, target: Target) -> bool:
        return any(finding.rank is not Rank.REPEAT for finding in self._findings(target))

    def _is_over(self, target: Target) -> bool:
        observation = self._observations.get(target)
        if observation is None or observation.is_open or observation.state is None or self._untold(target):
            return False
        return observation.state.kind in self._spec.events or not self._spec.events & _AFTER_THE_END

    def _first_finding(self) -> RankedEvent | None:
        # A state fires at every arming for whoever names its target, once all that might be new has been read.
        repeats = () if self._detached or self._poller.busy else self._spec.targets
        found = (
            finding
            for target in self._observations
            for finding in self._findings(target)
            if finding.rank is not Rank.REPEAT or target in repeats
        )
        return min(found, key=lambda finding: (finding.rank, finding.fact.at), default=None)

    def _save(self, event: WatchEvent | None = None) -> None:
        self._saves += 1
        save = partial(watches.save, self._listener, self._ticket, self._saves, _named(self._cursors))
        if event and not self._detached:
            save = partial(save, undelivered=event)
        elif event and event.event is not EventKind.MESSAGE:  # which is in the inbox already
            save = partial(save, message=event.line, row=event.row)
        self._persist(save)
        self._saved = dict(self._cursors)

    def _persist(self, step: Callable[[], T]) -> T:
        """Repeat a step until the board answers."""
        pause = 0.0
        while True:
            try:
                answer = step()
            except UnavailableError as error:
                if pause:  # one dropped connection is no outage
                    self._outages.note(_THE_BOARD, error)
                    self._check_time()
                time.sleep(pause)
                pause = min(self._spec.board_pace, 1)
            else:
                self._outages.end(_THE_BOARD)
                return answer

    def _wait(self, looked_at: float) -> None:
        if not (self._poller.is_on_first_read and time.monotonic() < self._deadline + FIRST_READ_GRACE):
            self._check_time()
        until = min(
            looked_at + self._spec.board_pace,
            looked_at + _LONGEST_WAIT,
            max(self._deadline, looked_at + _SHORTEST_PAUSE),
        )
        if not self._poller.busy:
            until = min(until, self._poller.next_due)
        while (left := until - time.monotonic()) > 0 and not self._poller.has_results:
            if self._listener.wait(min(left, _SHORTEST_PAUSE) if self._poller.busy else left):
                break
        time.sleep(max(0, looked_at + _SHORTEST_PAUSE - time.monotonic()))

    def _start_clock(self) -> None:
        if self._spec.timeout is not None:
            self._deadline = time.monotonic() + self._spec.timeout.total_seconds()

    def _check_time(self) -> None:
        if self._spec.timeout is None or time.monotonic() < self._deadline:
            return
        unread = self._outages.unread
        blind = f", but {some(unread)} could not be read" if unread else ""
        message = f"no event in {format_duration(self._spec.timeout)}{blind}"
        raise TimedOutError("timeout", message, "Arm it again to go on from here.")


def _named(cursors: dict[Target, Cursor]) -> dict[str, Cursor]:
    return {str(target): cursor for target, cursor in cursors.items()}


def _observe_row(row: WatchedRow, commits: Progress | None) -> TargetReading:
    """Observe a row. `commits` is None while they are unknown, and then it can't stall."""
    state = news = None
    if kind := _TOLD_AS.get(row.state):
        detail = f"{row.title} ({row.why})" if row.why else row.title
        state = Fact(kind, f"{row.state} {row.moved}", row.progress_at, detail)
    if event := row.news:
        news = Fact(_LOGGED_AS[event.kind], str(event.seq), event.at, f"{event.seat or 'the operator'}: {event.text}")
    return TargetReading(
        title=f"{row.title} ({f'held by {row.holder}' if row.holder else row.state})",
        is_open=not row.state.finished,
        state=state,
        news=(news,) if news else (),
        progress=commits and replace(commits, latest=row.progress_at),
    )


def _observe_inbox(message: Message | None) -> TargetReading:
    if message is None:
        return TargetReading("inbox", is_open=True)
    detail = f"{message.sender or message.kind}: {message.text}"
    return TargetReading("inbox", is_open=True, state=Fact(EventKind.MESSAGE, str(message.id), message.at, detail))
