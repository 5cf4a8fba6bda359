"""What is new: each sighting of a target, judged against a durable mark. Nothing here reads a clock or the world."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import IntEnum
from typing import Any, NamedTuple, Self

from workboard.core.text import cut, inert, one_line
from workboard.core.units import format_duration
from workboard.workflows.watch.spec import EventKind, RowTarget, Spec, Target

MAX_DETAIL = 300
# How late a forge may list a completed run. Keys of runs older than this are let go.
_LATE = timedelta(days=1)


class WatchEvent(NamedTuple):
    event: EventKind
    target: str
    detail: str
    url: str | None = None

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(EventKind(data["event"]), data["target"], data["detail"], data["url"])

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
class Progress:
    """The artifacts that a target had at `as_of`. Without a former sighting, they are dated `first_dated`."""

    as_of: datetime
    artifacts: frozenset[str] = frozenset()
    first_dated: datetime | None = None
    latest: datetime | None = None  # the last progress that came with a time of its own


@dataclass(frozen=True)
class Sighting:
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

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(
            **{name: data[name] for name in ("after", "seen", "told")},
            since=datetime.fromisoformat(data["since"]),
            artifacts=None if data["artifacts"] is None else frozenset(data["artifacts"]),
            progress_at=data["progress_at"] and datetime.fromisoformat(data["progress_at"]),
            members=tuple(data["members"]),
        )


class Rank(IntEnum):
    """The order of telling. A state that persists comes last, so that it can't hide what is new."""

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


def absorb(target: Target, mark: Cursor, sighting: Sighting) -> Cursor:
    """Take in a sighting: the baseline if it is the first, and any progress."""
    mark = replace(mark, members=sighting.members)
    if mark.seen is None and not isinstance(target, RowTarget):
        # By time and not wholesale, so that what came while the first reads were failing is still news.
        mark = replace(mark, seen={fact.key: fact.at.timestamp() for fact in sighting.news if fact.at <= mark.since})
    if sighting.state is None and "state" in mark.told:
        mark = replace(mark, told={name: key for name, key in mark.told.items() if name != "state"})
    if progress := sighting.progress:
        if mark.artifacts is None:
            dated = progress.first_dated
        else:
            # Dated by when it was found: a commit may be pushed hours after it was made.
            dated = progress.as_of if progress.artifacts - mark.artifacts else None
        times = [min(time, progress.as_of) for time in (dated, progress.latest) if time]
        newest = max(filter(None, [*times, mark.progress_at]), default=mark.since)
        mark = replace(mark, artifacts=progress.artifacts, progress_at=newest)
    return mark


def findings(spec: Spec, target: Target, mark: Cursor, sighting: Sighting) -> Iterator[RankedEvent]:
    """All that there is to tell of a target whose sighting has been absorbed."""
    for fact in sighting.news:
        if fact.kind in spec.events and _is_new(target, mark, fact):
            yield RankedEvent(Rank.NEWS, target, fact)
    state = sighting.state
    if state and (state.kind in spec.events or state.kind is EventKind.MESSAGE):
        yield RankedEvent(Rank.REPEAT if mark.told.get("state") == state.key else Rank.STATE, target, state)
    if EventKind.STALL in spec.events and (stall := _stall(mark, sighting, spec.stall)):
        yield RankedEvent(Rank.REPEAT if mark.told.get("stall") == stall.key else Rank.STALL, target, stall)


def after_telling(mark: Cursor, finding: RankedEvent) -> Cursor:
    fact = finding.fact
    if finding.rank is not Rank.NEWS:
        return replace(mark, told={**mark.told, "stall" if fact.kind is EventKind.STALL else "state": fact.key})
    if isinstance(finding.target, RowTarget):
        return replace(mark, after=int(fact.key))
    seen = {**(mark.seen or {}), fact.key: fact.at.timestamp()}
    if fact.kind is not EventKind.VERDICT:
        return replace(mark, seen=seen)
    since = max(mark.since, fact.at - _LATE)
    stale = {key for key, at in seen.items() if key.startswith(EventKind.VERDICT) and at < int(since.timestamp())}
    return replace(mark, since=since, seen={key: at for key, at in seen.items() if key not in stale})


def _is_new(target: Target, mark: Cursor, fact: Fact) -> bool:
    if isinstance(target, RowTarget):
        return int(fact.key) > mark.after
    # A run that was never listed before may still be old. Forges give whole seconds.
    too_old = fact.kind is EventKind.VERDICT and fact.at < mark.since.replace(microsecond=0)
    return not too_old and fact.key not in (mark.seen or {})


def _stall(mark: Cursor, sighting: Sighting, window: timedelta) -> Fact | None:
    if not (sighting.is_open and sighting.progress and mark.progress_at):
        return None
    quiet = sighting.progress.as_of - mark.progress_at
    if quiet < window:
        return None
    detail = f"no progress for {format_duration(quiet)}: {sighting.title}"
    return Fact(EventKind.STALL, str(mark.progress_at.timestamp()), mark.progress_at, detail, sighting.url)
