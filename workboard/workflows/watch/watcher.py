"""One process's run of a watch: look, judge, save, wait."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from workboard.board import watches
from workboard.board.listener import Listener
from workboard.board.watches import Armed, WatchedRow, WatchReading
from workboard.core.errors import TimedOutError, UnavailableError, WorkboardError
from workboard.core.text import some
from workboard.core.units import format_duration
from workboard.workflows.watch import on_board
from workboard.workflows.watch.cursors import (
    Cursor,
    Progress,
    Rank,
    RankedEvent,
    Sighting,
    WatchEvent,
    absorb,
    after_telling,
    findings,
)
from workboard.workflows.watch.poller import Errand, Outages, Poller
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
from workboard.workflows.work.session import Session

T = TypeVar("T")

# Even the shortest timeout waits this long for the first reads, or it could miss a state that holds.
FIRST_READ_GRACE = 3
# The least time between looks, so that a busy board is not read by every watcher after every write.
_BREATH = 0.05
# The board takes a watcher that it has not heard from in five minutes for dead.
_LONGEST_WAIT = 60
_AFTER_THE_END = {EventKind.COMMENT, EventKind.VERDICT}
_THE_BOARD = "the board"


class Watcher:
    def __init__(
        self, session: Session, spec: Spec, line: Listener, armed: Armed, warn: Callable[[str], None], *, detached: bool
    ) -> None:
        self._spec = spec
        self._line = line
        self._ticket = armed.ticket
        self._detached = detached
        self._outages = Outages(warn)
        self._scout = Poller(session, spec, self._outages, warn)
        self._saves = armed.saves
        self._saved = {parse_target(word): Cursor.from_json(data) for word, data in armed.marks.items()}
        self._marks = dict.fromkeys(spec.targets, Cursor(armed.created_at, armed.created_after)) | self._saved
        self._sightings: dict[Target, Sighting] = {}
        self._deadline = float("inf")

    def events(self) -> Iterator[WatchEvent]:
        """By the time that an event is yielded the board has it, as undelivered or in the inbox."""
        self._start_clock()
        while not (self._detached and self.exhausted):
            looked_at = time.monotonic()
            if finding := self._look():
                self._marks[finding.target] = after_telling(self._marks[finding.target], finding)
                self._save(finding.event)
                yield finding.event
                self._start_clock()
                continue
            if self._marks != self._saved:
                self._save()
            self._wait(looked_at)

    @property
    def exhausted(self) -> bool:
        """Every target has ended, and nothing more is awaited of it."""
        return not self._spec.in_flight and all(map(self._is_over, self._marks))

    def report_end(self, error: WorkboardError) -> None:
        """Nobody sees a detached watcher exit, so its seat must be told that the watch is over."""
        self._saves += 1
        message = f"The watch on {self._spec.arguments} has ended: {error.message}"
        with suppress(WorkboardError):
            watches.save(self._line, self._ticket, self._saves, _named(self._saved), message=message)

    def _look(self) -> RankedEvent | None:
        spec = self._spec
        after = {target.id: mark.after for target, mark in self._marks.items() if isinstance(target, RowTarget)}
        kinds = [logged for logged, kind in on_board.LOGGED_AS.items() if kind in spec.events]
        inbox = InboxTarget() in self._marks
        look = self._persist(
            lambda: watches.look(self._line, self._ticket, after, kinds, in_flight=spec.in_flight, inbox=inbox)
        )
        self._scout.collect()
        current = {*spec.targets, *self._in_flight(look)}
        for target in current - self._marks.keys():
            self._marks[target] = Cursor(look.now, look.last_event)

        self._sightings = self._sight(look, current)
        for target, sighting in self._sightings.items():
            self._marks[target] = absorb(target, self._marks[target], sighting)
        # What has left the flight is kept until its last events have been told.
        for target in self._sightings.keys() - current:
            if not self._untold(target):
                del self._marks[target], self._sightings[target]
        self._scout.send(self._errands(look), look.now)
        return self._first_finding()

    def _in_flight(self, look: WatchReading) -> list[Target]:
        rows = [row for row in look.rows if row.in_flight] if self._spec.in_flight else []
        return [*(RowTarget(row.id) for row in rows), *filter(None, map(self._scout.pull_of, rows))]

    def _sight(self, look: WatchReading, current: set[Target]) -> dict[Target, Sighting]:
        found: dict[Target, Sighting] = {}
        for row in look.rows:
            commits = self._scout.commits.get(row.work) if row.work else Progress(look.now)
            found[RowTarget(row.id)] = on_board.row_sighting(row, commits if self._can_stall(row) else None)
        for target in self._marks:
            if isinstance(target, InboxTarget):
                found[target] = on_board.inbox_sighting(look.message)
            elif not isinstance(target, RowTarget) and target in self._scout.sightings:
                found[target] = self._scout.sightings[target]
        return {
            target: sighting if target in current else replace(sighting, progress=None)
            for target, sighting in found.items()
            if target in self._marks
        }

    def _can_stall(self, row: WatchedRow) -> bool:
        """A row whose pull request is watched with it stalls through that, where runs count too."""
        if EventKind.STALL not in self._spec.events or row.state.finished:
            return False
        return not (self._spec.in_flight and row.in_flight and not row.holder and self._scout.pull_of(row))

    def _errands(self, look: WatchReading) -> dict[Errand, Cursor]:
        errands: dict[Errand, Cursor] = {
            target: mark for target, mark in self._marks.items() if isinstance(target, ItemTarget | RepoTarget)
        }
        for row in look.rows:
            if row.work and self._can_stall(row) and (mark := self._marks.get(RowTarget(row.id))):
                errands[row.work] = mark
        return errands

    def _findings(self, target: Target) -> list[RankedEvent]:
        return list(findings(self._spec, target, self._marks[target], self._sightings[target]))

    def _untold(self, target: Target) -> bool:
        return any(finding.rank is not Rank.REPEAT for finding in self._findings(target))

    def _is_over(self, target: Target) -> bool:
        sighting = self._sightings.get(target)
        if sighting is None or sighting.is_open or sighting.state is None or self._untold(target):
            return False
        return sighting.state.kind in self._spec.events or not self._spec.events & _AFTER_THE_END

    def _first_finding(self) -> RankedEvent | None:
        # A state fires at every arming for whoever names its target, once all that might be new has been read.
        repeats = () if self._detached or self._scout.busy else self._spec.targets
        found = (
            finding
            for target in self._sightings
            for finding in self._findings(target)
            if finding.rank is not Rank.REPEAT or target in repeats
        )
        return min(found, key=lambda finding: (finding.rank, finding.fact.at), default=None)

    def _save(self, event: WatchEvent | None = None) -> None:
        self._saves += 1
        save = partial(watches.save, self._line, self._ticket, self._saves, _named(self._marks))
        if event and not self._detached:
            save = partial(save, undelivered=event)
        elif event and event.event is not EventKind.MESSAGE:  # which is in the inbox already
            save = partial(save, message=event.line, row=event.row)
        self._persist(save)
        self._saved = dict(self._marks)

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
        if not (self._scout.is_first_out and time.monotonic() < self._deadline + FIRST_READ_GRACE):
            self._check_time()
        until = min(
            looked_at + self._spec.board_pace, looked_at + _LONGEST_WAIT, max(self._deadline, looked_at + _BREATH)
        )
        if not self._scout.busy:
            until = min(until, self._scout.next_due)
        while (left := until - time.monotonic()) > 0 and not self._scout.has_reports:
            if self._line.wait(min(left, _BREATH) if self._scout.busy else left):
                break
        time.sleep(max(0, looked_at + _BREATH - time.monotonic()))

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


def _named(marks: dict[Target, Cursor]) -> dict[str, Cursor]:
    return {str(target): mark for target, mark in marks.items()}
