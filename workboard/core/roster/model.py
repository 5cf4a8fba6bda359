"""Vendors as data: how each agent program is started, cleared, read and metered."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from workboard.core.errors import InvalidError
from workboard.core.roster.decode import INLINE, resolve_path
from workboard.core.text import suggestion

HUMAN = "human"
PROFILES = Path(__file__).parents[2] / "vendors"


@cache
def shipped_vendors() -> frozenset[str]:
    return frozenset(path.stem for path in PROFILES.iterdir() if path.suffix == ".toml")


# The roster's `[fleet]` table.


@dataclass(frozen=True)
class FleetPolicy:
    interval: timedelta = timedelta(minutes=15)

    def __post_init__(self) -> None:
        if not self.interval:
            raise ValueError("interval must be longer than zero")


# The roster's `[memory]` table.


@dataclass(frozen=True)
class MemoryPolicy:
    """Past the first two marks a machine is under load; past the `freeze_` marks the governor freezes jobs."""

    min_available_percent: float = 15
    max_stall_percent: float = 10
    freeze_available_percent: float = 7
    freeze_stall_percent: float = 30
    thaw_after: timedelta = timedelta(minutes=1)
    interval: timedelta = timedelta(seconds=2)
    meminfo_file: Path | None = None
    pressure_file: Path | None = None

    def __post_init__(self) -> None:
        for key in ("min_available_percent", "max_stall_percent", "freeze_available_percent", "freeze_stall_percent"):
            if not 0 <= getattr(self, key) <= 100:
                raise ValueError(f"{key} must be from 0 to 100")
        if self.interval < timedelta(milliseconds=10):
            raise ValueError("interval must be at least 10ms")


# The roster's `[notify]` table.


@dataclass(frozen=True)
class NotifyPolicy:
    command: str | None = None


# A repository's keys for its forge, review, merge and deploy.


MergeMethod = Literal["merge", "squash", "rebase"]


@dataclass(frozen=True)
class BatchGate:
    """A command that the batch lane runs when a change touches one of `paths`, or always if there are none."""

    run: str
    paths: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.run.strip():
            raise ValueError("run must be a command")


@dataclass(frozen=True)
class ReviewPolicy:
    forge: Literal["none", "github", "gitea"] = "none"
    forge_url: str | None = None
    token_env: str | None = None
    trusted_accounts: tuple[str, ...] = ()

    review_rows: bool = False
    approvals: int = 1
    other_vendor: bool = False
    human_paths: tuple[str, ...] = ()
    human_labels: tuple[str, ...] = ()

    required_checks: tuple[str, ...] = ()
    merge_method: MergeMethod = "merge"
    bypass_protection: bool = False
    delete_merged_branch: bool = False
    gates: tuple[BatchGate, ...] = ()
    gate_timeout: timedelta = timedelta(hours=1)

    deploy: str | None = None
    verify: str | None = None
    deploy_timeout: timedelta = timedelta(minutes=30)

    disposable: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.approvals < 0:
            raise ValueError("approvals must be 0 or more")
        if self.forge_url and (not self.forge_url.startswith(("http://", "https://")) or "@" in self.forge_url):
            raise ValueError("forge_url must be the repository's web address, with no user or token in it")
        if self.token_env and not (self.token_env.isidentifier() and self.token_env.isupper()):
            raise ValueError("token_env must be the name of an environment variable, in capitals, not the token")
        for key in ("forge_url", "token_env", "trusted_accounts", "required_checks"):
            if self.forge == "none" and getattr(self, key):
                raise ValueError(f"{key} must go with a forge of github or gitea")
        for key in ("gate_timeout", "deploy_timeout"):
            if not getattr(self, key):
                raise ValueError(f"{key} must be longer than 0s")


# The roster's `[claims]` and `[runner]` tables.


MAX_AT_ONCE = 100


class ClaimProvider(StrEnum):
    BOARD = "board"
    GIT_REF = "git-ref"


@dataclass(frozen=True)
class ClaimsPolicy:
    """The timing is checked by whoever uses it, after flags have had their say."""

    provider: ClaimProvider = ClaimProvider.BOARD
    ttl: timedelta = timedelta(minutes=15)
    skew: timedelta = timedelta(minutes=2)
    remote: str | None = None
    ref_prefix: str = "refs/workboard/claims/"


@dataclass(frozen=True)
class RunnerPolicy:
    labels: tuple[str, ...] = ()
    max_agents: int = 1
    batch: int = 1
    max_attempts: int = 3
    interval: timedelta | None = None
    timeout: timedelta | None = None

    def __post_init__(self) -> None:
        for key, count in (("max_agents", self.max_agents), ("batch", self.batch), ("max_attempts", self.max_attempts)):
            if not 1 <= count <= MAX_AT_ONCE:
                raise ValueError(f"{key} must be from 1 to {MAX_AT_ONCE}")
        for key, span in (("interval", self.interval), ("timeout", self.timeout)):
            if span is not None and not timedelta(0) < span <= timedelta(days=30):
                raise ValueError(f"{key} must be longer than zero and at most 30d")


# The roster as values. Each field is a key of the TOML file, and its type says what the key accepts.


if TYPE_CHECKING:
    from workboard.core.roster.vendor import Vendor

MAX_COUNT = 1_000_000

# What `git check-ref-format --branch` refuses.
_BAD_BRANCH = re.compile(r"^[-/.]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|//|/\.|@\{|\.lock(/|$)|[/.]$")


@dataclass(frozen=True)
class Repo:
    """A shared clone, and the rules for work in it."""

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

    def __post_init__(self) -> None:
        if _BAD_BRANCH.search(self.base):
            raise ValueError(f"base must be a branch name, and git refuses {self.base!r}")
        for key, cap in (("max_units", self.max_units), ("max_reviews", self.max_reviews)):
            if cap is not None and not 1 <= cap <= MAX_COUNT:
                raise ValueError(f"{key} must be from 1 to {MAX_COUNT:,}. Leave it out for no cap")
        for name in self.copy:
            if name.startswith(("/", "~")) or ".." in name.split("/"):
                raise ValueError(f"copy takes paths inside the clone, and {name!r} is not one")
        if not self.setup_timeout:
            raise ValueError("setup_timeout must be longer than zero")

    def worktree_root(self, home: Path) -> Path:
        return self.worktrees or home / "worktrees" / self.name


@dataclass(frozen=True)
class Host:
    """Another machine with seats on this board."""

    name: str
    ssh: str
    command: str = "workboard"  # shell text that starts workboard there

    def __post_init__(self) -> None:
        if self.ssh.startswith("-") or " " in self.ssh or not self.ssh.isprintable():
            raise ValueError("ssh takes one destination, such as me@second. Options belong in ~/.ssh/config")


@dataclass(frozen=True)
class Seat:
    """A named agent terminal, or a person."""

    name: str
    vendor: str
    model: str | None = None
    effort: str | None = None
    host: str | None = None
    can: tuple[str, ...] = ()
    account: str | None = None
    dir: str | None = None  # as written, since ~ is the home on the seat's own host: see Roster.start_dir

    @property
    def is_human(self) -> bool:
        return self.vendor == HUMAN


@dataclass(frozen=True)
class BriefPolicy:
    """The `[briefs]` table."""

    command: str | None = None
    timeout: timedelta = timedelta(minutes=1)

    def __post_init__(self) -> None:
        if not self.timeout:
            raise ValueError("timeout must be longer than zero")


@dataclass(frozen=True)
class DispatchPolicy:
    """The `[dispatch]` table."""

    max_attempts: int = 3

    def __post_init__(self) -> None:
        if not 1 <= self.max_attempts <= MAX_COUNT:
            raise ValueError(f"max_attempts must be from 1 to {MAX_COUNT:,}")


@dataclass(frozen=True)
class Roster:
    """The whole file. `path`, `warnings` and `text` come from the loader, and are not keys."""

    path: Path
    repos: Mapping[str, Repo] = field(default_factory=dict)
    hosts: Mapping[str, Host] = field(default_factory=dict)
    seats: Mapping[str, Seat] = field(default_factory=dict)
    vendors: Mapping[str, object] = field(default_factory=dict)  # the user's tables as written: see `vendor`
    briefs: BriefPolicy = BriefPolicy()
    dispatch: DispatchPolicy = DispatchPolicy()
    memory: MemoryPolicy = field(default_factory=MemoryPolicy)
    fleet: FleetPolicy = field(default_factory=FleetPolicy)
    notify: NotifyPolicy = field(default_factory=NotifyPolicy)
    claims: ClaimsPolicy = field(default_factory=ClaimsPolicy)
    runner: RunnerPolicy = field(default_factory=RunnerPolicy)
    warnings: tuple[str, ...] = field(default=(), compare=False)
    text: str = field(default="", repr=False, compare=False)

    def seat(self, name: str) -> Seat:
        if name not in self.seats:
            message = f"seat {name!r} is not in the roster {self.path}"
            raise InvalidError("unknown_seat", message, suggestion(name, self.seats))
        return self.seats[name]

    def repo(self, name: str) -> Repo:
        if name not in self.repos:
            message = f"repository {name!r} is not in the roster {self.path}"
            raise InvalidError("unknown_repo", message, suggestion(name, self.repos))
        return self.repos[name]

    def vendor(self, name: str) -> "Vendor":
        """The shipped profile, if there is one, under the roster's own `[vendors.NAME]`."""
        from workboard.core.roster.vendor import load_vendor  # most commands need no profile

        return load_vendor(name, self.vendors, self.path, self.text)

    def agent_programs(self) -> frozenset[str]:
        """The names by which an agent is recognised among a command's ancestors. Reads no profile."""
        programs = set(shipped_vendors() - {HUMAN})
        for name, table in self.vendors.items():
            if name != HUMAN and isinstance(table, dict):
                programs.update(table.get("programs", [name]))
        return frozenset(programs)

    def start_dir(self, seat: Seat) -> Path | None:
        """Where the seat's agent starts. Ask on the seat's own host."""
        try:
            return resolve_path(seat.dir, self.path.parent) if seat.dir else None
        except ValueError as error:
            raise InvalidError("bad_roster", f"seats.{seat.name}.dir in {self.path}: {error}") from None

    def synced(self) -> dict[str, list[dict[str, Any]]]:
        """What the board keeps of the roster. It has no paths, so every machine's copy of one file agrees."""
        seat_keys = ("name", "vendor", "model", "effort", "host", "account")
        repo_keys = ("name", "base", "max_units", "max_reviews")
        return {
            "seats": [
                {key: getattr(seat, key) for key in seat_keys} | {"can": sorted(set(seat.can))}
                for seat in self.seats.values()
            ],
            "repos": [
                {key: getattr(repo, key) for key in repo_keys} | {"forge": repo.review.forge}
                for repo in self.repos.values()
            ],
        }

    @property
    def digest(self) -> str:
        """Changes when `synced` does, and not with comments, order or layout."""
        import hashlib
        import json

        by_name = {section: {each["name"]: each for each in entries} for section, entries in self.synced().items()}
        return hashlib.sha256(json.dumps(by_name, sort_keys=True).encode()).hexdigest()
