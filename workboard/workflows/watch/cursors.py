"""Deciding what is new: each observation of a target, judged against its stored cursor. Nothing here does I/O."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import IntEnum
from typing import NamedTuple

from workboard.core.text import cut, inert, one_line
from workboard.core.units import format_duration
from workboard.workflows.watch.spec import EventKind, RowTarget, Spec, Target
from workboard.workflows.work.progress import Progress

MAX_DETAIL = 300
# How late a forge may list a completed run. Keys of runs older than this are let go.
_LATE = timedelta(days=1)


class WatchEvent(NamedTuple):
    """What a watcher prints, or leaves in the inbox."""

    event: EventKind
    target: str
    detail: str
    url: str | None = None

    @property
    def row(self) -> int | None:
        return int(self.target) if self.target.isdecimal() else None

    @property
    def line(self) -> str:
        about = f"row {self.row}" if self.row else self.target
        return f"{self.event.upper()} {about}: {self.detail}" + (f" {self.url}" if self.url else "")

    @property
    def data(self) -> dict[str, object]:
        return {**self._asdict(), "line": self.line}


class Fact(NamedTuple):
    """Something that happened, or a state that holds. `key` tells it from every other of its target."""

    kind: EventKind
    key: str
    at: datetime
    detail: str
    url: str | None = None
    about: Target | None = None  # if not the target itself: one of a repository's pull requests


@dataclass(frozen=True)
class TargetReading:
    """One whole, successful read of a target. `progress` is None where it is unknown, and then nothing stalls."""

    title: str
    is_open: bool
    url: str | None = None
    state: Fact | None = None
    news: tuple[Fact, ...] = ()
    progress: Progress | None = None
    members: tuple[int, ...] = ()


@dataclass(frozen=True)
class Cursor:
    """How far a watch has got with one target.

    A row's news is what follows the board's event `after`. A forge has no such order, so its news is what is not in
    `seen`, which is None until a read has succeeded. `members` are the pull requests that a repository had open.
    """

    since: datetime
    after: int
    seen: Mapping[str, float] | None = None
    artifacts: frozenset[str] | None = None
    progress_at: datetime | None = None
    told: Mapping[str, str] = field(default_factory=dict)
    members: tuple[int, ...] = ()


class Rank(IntEnum):
    """The order in which events are reported. A state that persists comes last, so that it can't hide what is new."""

    NEWS = 1
    STATE = 2
    STALL = 3
    REPEAT = 4


class RankedEvent(NamedTuple):
    rank: Rank
    target: Target
    fact: Fact

    @property
    def event(self) -> WatchEvent:
        detail = cut(one_line(self.fact.detail), MAX_DETAIL)
        url = self.fact.url and inert(one_line(self.fact.url))
        return WatchEvent(self.fact.kind, str(self.fact.about or self.target), inert(detail), url)


def absorb(target: Target, cursor: Cursor, observation: TargetReading) -> Cursor:
    """Take in an observation: the baseline if it is the first, and any progress."""
    cursor = replace(cursor, members=observation.members)
    if cursor.seen is None and not isinstance(target, RowTarget):
        # By time and not wholesale, so that what came while the first reads were failing is still news.
        cursor = replace(
            cursor, seen={fact.key: fact.at.timestamp() for fact in observation.news if fact.at <= cursor.since}
        )
    if observation.state is None and "state" in cursor.told:
        cursor = replace(cursor, told={name: key for name, key in cursor.told.items() if name != "state"})
    if progress := observation.progress:
        moved_at = progress.moved_at(cursor.artifacts, cursor.progress_at or cursor.since)
        cursor = replace(cursor, artifacts=progress.artifacts, progress_at=moved_at)
    return cursor


def findings(spec: Spec, target: Target, cursor: Cursor, observation: TargetReading) -> Iterator[RankedEvent]:
    """Yield all that there is to tell of a target, once its cursor has absorbed the observation."""
    for fact in observation.news:
        if fact.kind in spec.events and _is_new(target, cursor, fact):
            yield RankedEvent(Rank.NEWS, target, fact)
    state = observation.state
    if state and (state.kind in spec.events or state.kind is EventKind.MESSAGE):
        yield RankedEvent(Rank.REPEAT if cursor.told.get("state") == state.key else Rank.STATE, target, state)
    if EventKind.STALL in spec.events and (stall := _stall(cursor, observation, spec.stall)):
        yield RankedEvent(Rank.REPEAT if cursor.told.get("stall") == stall.key else Rank.STALL, target, stall)


def after_reporting(cursor: Cursor, finding: RankedEvent) -> Cursor:
    """Move the cursor past an event, so that it is told only once."""
    fact = finding.fact
    if finding.rank is not Rank.NEWS:
        return replace(cursor, told={**cursor.told, "stall" if fact.kind is EventKind.STALL else "state": fact.key})
    if isinstance(finding.target, RowTarget):
        return replace(cursor, after=int(fact.key))
    seen = {**(cursor.seen or {}), fact.key: fact.at.timestamp()}
    if fact.kind is not EventKind.VERDICT:
        return replace(cursor, seen=seen)
    since = max(cursor.since, fact.at - _LATE)
    stale = {key for key, at in seen.items() if key.startswith(EventKind.VERDICT) and at < int(since.timestamp())}
    return replace(cursor, since=since, seen={key: at for key, at in seen.items() if key not in stale})


def _is_new(target: Target, cursor: Cursor, fact: Fact) -> bool:
    if isinstance(target, RowTarget):
        return int(fact.key) > cursor.after
    # A run that was never listed before may still be old. Forges give whole seconds.
    too_old = fact.kind is EventKind.VERDICT and fact.at < cursor.since.replace(microsecond=0)
    return not too_old and fact.key not in (cursor.seen or {})


def _stall(cursor: Cursor, observation: TargetReading, window: timedelta) -> Fact | None:
    if not (observation.is_open and observation.progress and cursor.progress_at):
        return None
    quiet = observation.progress.as_of - cursor.progress_at
    if quiet < window:
        return None
    detail = f"no progress for {format_duration(quiet)}: {observation.title}"
    return Fact(EventKind.STALL, str(cursor.progress_at.timestamp()), cursor.progress_at, detail, observation.url)
