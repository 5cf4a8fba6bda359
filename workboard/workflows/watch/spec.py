"""What a watch is about: its targets, and the events that end it."""

import hashlib
import json
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import Any, Self

from workboard.board.listener import FIRST_DEADLINE
from workboard.core import text
from workboard.core.answers import plain
from workboard.core.decoding import convert
from workboard.core.errors import InvalidError
from workboard.core.rows import is_id
from workboard.core.units import format_duration
from workboard.workflows.work.progress import DEFAULT_STALL

BOARD_INTERVAL = timedelta(seconds=3)
SHORTEST_INTERVAL = timedelta(milliseconds=50)

_ON_FORGE = re.compile(r"(?P<slug>[\w.-]{1,100}/[\w.-]{1,100})(?:#(?P<number>[1-9][0-9]{0,8}))?", re.ASCII)


class EventKind(StrEnum):
    DONE = "done"
    MERGED = "merged"
    CLOSED = "closed"
    BLOCKED = "blocked"
    STALL = "stall"
    COMMENT = "comment"
    VERDICT = "verdict"
    REVIEW = "review"
    MESSAGE = "message"


# Rows are done and pull requests merged. To ask for either is to ask for both.
_LANDED = frozenset({EventKind.DONE, EventKind.MERGED})
_DEFAULT_EVENTS = _LANDED | {EventKind.CLOSED, EventKind.BLOCKED, EventKind.STALL}
_OF_A_REPO = _LANDED | {EventKind.CLOSED, EventKind.VERDICT, EventKind.STALL}


class Target:
    """Something to watch. Its `str` is the word that names it, on the command line and on the board."""


@dataclass(frozen=True)
class RowTarget(Target):
    id: int

    def __str__(self) -> str:
        return str(self.id)


@dataclass(frozen=True)
class ItemTarget(Target):
    """A pull request or an issue."""

    slug: str
    number: int

    def __str__(self) -> str:
        return f"{self.slug}#{self.number}"


@dataclass(frozen=True)
class RepoTarget(Target):
    slug: str

    def __str__(self) -> str:
        return self.slug


@dataclass(frozen=True)
class InboxTarget(Target):
    def __str__(self) -> str:
        return "inbox"


def parse_target(word: str) -> Target:
    if word == "inbox":
        return InboxTarget()
    if is_id(word):
        return RowTarget(int(word))
    if found := _ON_FORGE.fullmatch(word):
        return ItemTarget(found["slug"], int(found["number"])) if found["number"] else RepoTarget(found["slug"])
    hint = "Give a row id, OWNER/REPO#N, OWNER/REPO or inbox."
    raise InvalidError("bad_target", f"{word[:80]!r} is not something to watch", hint)


def parse_events(listed: str | None, *, workflow: str | None = None) -> frozenset[EventKind]:
    """Read --events. The default is the outcomes and stall, and the verdicts of a workflow that is named."""
    if listed is None:
        return _DEFAULT_EVENTS | {EventKind.VERDICT} if workflow else _DEFAULT_EVENTS
    try:
        events = frozenset(EventKind(word.strip().lower()) for word in listed.split(","))
    except ValueError:
        hint = f"Choose from {', '.join(EventKind)}."
        raise InvalidError("bad_event", f"{listed[:80]!r} is not a list of events", hint) from None
    return events | _LANDED if events & _LANDED else events


@dataclass(frozen=True)
class Spec:
    """The arguments of a watch."""

    targets: tuple[Target, ...] = ()
    in_flight: bool = False
    events: frozenset[EventKind] = _DEFAULT_EVENTS
    workflow: str | None = None
    stall: timedelta = DEFAULT_STALL
    interval: timedelta | None = None
    timeout: timedelta | None = None
    auto_rearm: bool = False
    notify_cmd: str | None = None

    def __post_init__(self) -> None:
        if not (self.targets or self.in_flight):
            raise InvalidError("usage", "there is nothing to watch", "Give a target, or --in-flight.")
        if len(self.targets) > text.MAX_LIST:
            raise InvalidError("too_long", f"a watch has at most {text.MAX_LIST:,} targets")
        if not self.stall:
            raise InvalidError("bad_duration", "--stall must be longer than zero", "Or leave stall out of --events.")
        if self.interval is not None and self.interval < SHORTEST_INTERVAL:
            raise InvalidError("bad_duration", "--interval must be 50ms at least")
        if self.events == {EventKind.MESSAGE} and InboxTarget() not in self.targets:
            raise InvalidError("usage", "only the target `inbox` has messages", "Run: work-task watch inbox")
        only_repos = not self.in_flight and all(isinstance(target, RepoTarget) for target in self.targets)
        if only_repos and not self.events & _OF_A_REPO:
            message = "a whole repository has only the events merged, closed, verdict and stall"
            raise InvalidError("usage", message, "Name a pull request or an issue: OWNER/REPO#N")
        text.checked("workflow's name", self.workflow or "", text.MAX_LABEL)
        text.checked("notify command", self.notify_cmd or "", text.MAX_NOTE)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return convert({**data, "targets": tuple(map(parse_target, data["targets"]))}, cls)

    def to_json(self) -> dict[str, Any]:
        return {**plain(self), "targets": _words(self.targets)}

    def key(self, owner: str) -> str:
        """Identify the watch, so that a later run carries on from its cursors. Timeout and interval are left out."""
        what = (owner, _words(self.targets), self.in_flight, self.events, self.workflow, self.stall, self.notify_cmd)
        return hashlib.sha256(json.dumps(plain(what)).encode()).hexdigest()

    @property
    def arguments(self) -> str:
        """The command line that every seat can list. It leaves out the notify command, which may hold a secret."""
        words = _words(self.targets) + ["--in-flight"] * self.in_flight
        if self.events != parse_events(None, workflow=self.workflow):
            words += ["--events", ",".join(sorted(self.events))]
        if self.workflow:
            words += ["--workflow", shlex.quote(self.workflow)]
        if self.stall != DEFAULT_STALL:
            words += ["--stall", format_duration(self.stall)]
        return " ".join(words + ["--auto-rearm"] * self.auto_rearm)

    @property
    def board_pace(self) -> float:
        """Seconds between polls of the board: less than the interval, which also covers replacing a dead connection."""
        interval = (self.interval or BOARD_INTERVAL).total_seconds()
        return max(interval - 1.5 * FIRST_DEADLINE, interval / 2)

    @property
    def remote_pace(self) -> float:
        return (self.interval or min(timedelta(minutes=1), max(self.stall / 4, SHORTEST_INTERVAL))).total_seconds()


def _words(targets: Iterable[Target]) -> list[str]:
    return sorted(set(map(str, targets)))
