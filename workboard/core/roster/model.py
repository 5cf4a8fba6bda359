"""The roster as values. Each field is a key of the TOML file, and its type says what the key accepts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from workboard.core.errors import InvalidError
from workboard.core.roster.fleet import FleetPolicy
from workboard.core.roster.memory import MemoryPolicy
from workboard.core.roster.review import ReviewPolicy

HUMAN = "human"
INLINE = {"inline": True}  # marks a field whose own keys stand directly in its owner's table


@dataclass(frozen=True)
class Repo:
    name: str
    path: Path
    base: str = "main"
    max_units: int | None = None
    max_reviews: int | None = None
    worktrees: Path | None = None
    copy: tuple[str, ...] = ()
    setup: str | None = None
    setup_timeout: timedelta = timedelta(minutes=10)
    review: ReviewPolicy = field(default_factory=ReviewPolicy, metadata=INLINE)


@dataclass(frozen=True)
class Host:
    name: str
    ssh: str


@dataclass(frozen=True)
class Seat:
    name: str
    vendor: str
    model: str | None = None
    effort: str | None = None
    host: str | None = None
    can: tuple[str, ...] = ()
    account: str | None = None

    @property
    def is_human(self) -> bool:
        return self.vendor == HUMAN


@dataclass(frozen=True)
class Roster:
    path: Path
    repos: Mapping[str, Repo] = field(default_factory=dict)
    hosts: Mapping[str, Host] = field(default_factory=dict)
    seats: Mapping[str, Seat] = field(default_factory=dict)
    memory: MemoryPolicy = field(default_factory=MemoryPolicy)
    fleet: FleetPolicy = field(default_factory=FleetPolicy)

    def seat(self, name: str) -> Seat:
        if name not in self.seats:
            raise InvalidError("unknown_seat", f"seat {name!r} is not in the roster {self.path}")
        return self.seats[name]

    def repo(self, name: str) -> Repo:
        if name not in self.repos:
            raise InvalidError("unknown_repo", f"repository {name!r} is not in the roster {self.path}")
        return self.repos[name]
