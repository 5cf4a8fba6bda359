"""The roster as values. Each field is a key of the TOML file, and its type says what the key accepts.

The comment on a field describes its key in the handbook: `scripts/reference` writes that page.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from workboard.core import state
from workboard.core.errors import InvalidError
from workboard.core.roster.decode import INLINE, resolve_path
from workboard.core.text import suggestion

if TYPE_CHECKING:
    from workboard.core.roster.vendor import Vendor

HUMAN = "human"
PROFILES = Path(__file__).parents[2] / "vendors"
MAX_AT_ONCE = 100
MAX_COUNT = 1_000_000

MergeMethod = Literal["merge", "squash", "rebase"]

# What `git check-ref-format --branch` refuses.
_BAD_BRANCH = re.compile(r"^[-/.]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|//|/\.|@\{|\.lock(/|$)|[/.]$")


@cache
def shipped_vendors() -> frozenset[str]:
    return frozenset(path.stem for path in PROFILES.iterdir() if path.suffix == ".toml")


@dataclass(frozen=True)
class FleetPolicy:
    """The `[fleet]` table."""

    interval: timedelta = timedelta(minutes=15)  # How often leads tick. Two intervals of silence count as death.

    def __post_init__(self) -> None:
        if not self.interval:
            raise ValueError("interval must be longer than zero")


@dataclass(frozen=True)
class MemoryPolicy:
    """The `[memory]` table."""

    min_available_percent: float = 15  # With less memory available, a machine is `loaded`.
    max_stall_percent: float = 10  # With more time stalled on memory, it is `loaded`.
    freeze_available_percent: float = 7  # With less memory available, it is `critical`.
    freeze_stall_percent: float = 30  # With more time stalled on memory, it is `critical`.
    thaw_after: timedelta = timedelta(minutes=1)  # How long pressure must stay normal before each thaw.
    interval: timedelta = timedelta(seconds=2)  # How often the governor looks.
    meminfo_file: Path | None = None  # Read instead of `/proc/meminfo`, for `MemTotal` and `MemAvailable`.
    pressure_file: Path | None = None  # Read instead of `/proc/pressure/memory`: a cgroup's, say.

    def __post_init__(self) -> None:
        for key in ("min_available_percent", "max_stall_percent", "freeze_available_percent", "freeze_stall_percent"):
            if not 0 <= getattr(self, key) <= 100:
                raise ValueError(f"{key} must be from 0 to 100")
        if self.interval < timedelta(milliseconds=10):
            raise ValueError("interval must be at least 10ms")


@dataclass(frozen=True)
class NotifyPolicy:
    """The `[notify]` table."""

    command: str | None = None  # A shell command, run when something new needs the operator.


@dataclass(frozen=True)
class BatchGate:
    """A test command of the batch lane."""

    run: str  # A shell command.
    paths: tuple[str, ...] = ()  # Path patterns. It runs if a change touches one, or always if there are none.

    def __post_init__(self) -> None:
        if not self.run.strip():
            raise ValueError("run must be a command")


@dataclass(frozen=True)
class ReviewPolicy:
    """A repository's keys for its forge, review, merge and deploy."""

    forge: Literal["none", "github", "gitea"] = "none"  # Where pull requests live.
    forge_url: str | None = None  # The repository's web address. Default: from the clone's origin.
    token_env: str | None = None  # The only variable to read the forge's token from.
    trusted_accounts: tuple[str, ...] = ()  # Forge accounts whose verdicts and issues count. Default: the token's own.

    review_rows: bool = False  # Add a review row for each approval that a change lacks.
    approvals: int = 1  # How many seats must approve.
    other_vendor: bool = False  # One approval must be from a person, or from a family that no author has.
    human_paths: tuple[str, ...] = ()  # A change to these path patterns needs a person's approval.
    human_labels: tuple[str, ...] = ()  # So does one of these labels, on a row or the pull request.

    required_checks: tuple[str, ...] = ()  # Checks that must pass; `*` matches any text. Default: all that report.
    merge_method: MergeMethod = "merge"  # How a change lands.
    bypass_protection: bool = False  # Merge past the forge's branch protection, where the token may.
    delete_merged_branch: bool = False  # Delete a merged change's branch from the remote.
    gates: tuple[BatchGate, ...] = ()  # The test commands of the batch lane.
    gate_timeout: timedelta = timedelta(hours=1)  # For each of them. One that overruns has failed.

    deploy: str | None = None  # A shell command that deploys a merged commit.
    verify: str | None = None  # A shell command that checks the deploy.
    deploy_timeout: timedelta = timedelta(minutes=30)  # For each of those two.

    disposable: tuple[str, ...] = ()  # Path patterns of ignored files that cleanup may delete.

    def __post_init__(self) -> None:
        if not 0 <= self.approvals <= MAX_COUNT:
            raise ValueError(f"approvals must be 0 or more, and at most {MAX_COUNT:,}")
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


class ClaimProvider(StrEnum):
    BOARD = "board"
    GIT_REF = "git-ref"


@dataclass(frozen=True)
class ClaimsPolicy:
    """The `[claims]` table. The timing is checked by whoever uses it, after flags have had their say."""

    provider: ClaimProvider = ClaimProvider.BOARD  # Where a runner claims work. The flag is `--claims`.
    ttl: timedelta = timedelta(minutes=15)  # A claim's term: 30s to 24h, and over twice the skew.
    skew: timedelta = timedelta(minutes=2)  # How far machines' clocks may differ: at most 1h.
    remote: str | None = None  # A URL, a path or a remote's name. Default: the clone's `origin`.
    ref_prefix: str = "refs/workboard/claims/"  # Only runners with the same remote and prefix exclude each other.


@dataclass(frozen=True)
class RunnerPolicy:
    """The `[runner]` table."""

    labels: tuple[str, ...] = ()  # Work must have all of these. Issues need at least one.
    max_agents: int = 1  # Agents at once.
    batch: int = 1  # Items of one repository for each agent.
    max_attempts: int = 3  # Failed attempts before an item is given up.
    interval: timedelta | None = None  # The wait between rounds and retries. Default: 5s; for issues 30s.
    timeout: timedelta | None = None  # An agent that runs longer is killed, which is a failed attempt.

    def __post_init__(self) -> None:
        for key, count in (("max_agents", self.max_agents), ("batch", self.batch), ("max_attempts", self.max_attempts)):
            if not 1 <= count <= MAX_AT_ONCE:
                raise ValueError(f"{key} must be from 1 to {MAX_AT_ONCE}")
        for key, span in (("interval", self.interval), ("timeout", self.timeout)):
            if span is not None and not timedelta(0) < span <= timedelta(days=30):
                raise ValueError(f"{key} must be longer than zero and at most 30d")


@dataclass(frozen=True)
class IssuePolicy:
    """Which of a repository's issues the autopilot brings in."""

    label: str  # Open issues with this label become rows.
    write_back: bool = False  # Keep one comment on each up to date, and close it when its row is done.


@dataclass(frozen=True)
class Repo:
    """A shared clone, and the rules for work in it."""

    name: str
    path: Path  # The shared clone. Its remote is `origin`.
    base: str = "main"  # The branch that work starts from and merges into.
    max_units: int | None = None  # The most rows held at once.
    max_reviews: int | None = None  # The most rows in review at once.
    worktrees: Path | None = None  # Where worktrees go. Default: `worktrees/NAME` in the state folder.
    copy: tuple[str, ...] = ()  # Files, folders or globs to copy from the clone, never over a file.
    setup: str | None = None  # A shell command, run in each new worktree.
    setup_timeout: timedelta = timedelta(minutes=10)  # How long it may take.
    auto_merge: bool = False  # The autopilot merges approved changes, by the batch lane.
    auto_deploy: bool = False  # The autopilot runs `deploy` when something new has merged.
    issues: IssuePolicy | None = None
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
        if self.auto_deploy and not self.review.deploy:
            raise ValueError("auto_deploy must go with a deploy command")
        if self.issues and self.review.forge == "none":
            raise ValueError("issues must go with a forge of github or gitea")

    def worktree_root(self, home: Path) -> Path:
        return self.worktrees or state.worktrees(home) / self.name


@dataclass(frozen=True)
class Host:
    """Another machine with seats on this board."""

    name: str
    ssh: str  # A destination that logs in without a question. Ports and keys go in `~/.ssh/config`.
    command: str = "workboard"  # Shell text that starts workboard there.

    def __post_init__(self) -> None:
        if self.ssh.startswith("-") or " " in self.ssh or not self.ssh.isprintable():
            raise ValueError("ssh takes one destination, such as me@second. Options belong in ~/.ssh/config")


@dataclass(frozen=True)
class Seat:
    """A named agent terminal, or a person."""

    name: str
    vendor: str  # `human`, or the name of a vendor.
    model: str | None = None  # Given to the agent at launch, and checked before work is sent.
    effort: str | None = None  # The same, for reasoning effort.
    host: str | None = None  # A name under `[hosts]`. Default: this machine.
    can: tuple[str, ...] = ()  # A row labelled `needs:gpu` goes only to a seat with `"gpu"` here.
    account: str | None = None  # Which of the vendor's accounts pays for the seat.
    dir: str | None = None  # Where its agent starts. `~` is the home on the seat's own host.
    dispatch: bool = True  # If false, it is never picked, cleared or nudged unless named: a coordinator, say.
    run: str | None = None  # A shell command that makes the seat headless. The autopilot keeps a runner going with it.

    def __post_init__(self) -> None:
        if self.run and self.is_human:
            raise ValueError("run must not go with a person's seat")

    @property
    def is_human(self) -> bool:
        return self.vendor == HUMAN

    @property
    def takes_dispatches(self) -> bool:
        """Whether a dispatch may pick it without being told to."""
        return self.dispatch and not self.run and not self.is_human


@dataclass(frozen=True)
class BriefPolicy:
    """The `[briefs]` table."""

    command: str | None = None  # A shell command that judges each brief that has passed the rules.
    timeout: timedelta = timedelta(minutes=1)  # How long it may take.

    def __post_init__(self) -> None:
        if not self.timeout:
            raise ValueError("timeout must be longer than zero")


@dataclass(frozen=True)
class DispatchPolicy:
    """The `[dispatch]` table."""

    max_attempts: int = 3  # Failed attempts before a row is blocked.

    def __post_init__(self) -> None:
        if not 1 <= self.max_attempts <= MAX_COUNT:
            raise ValueError(f"max_attempts must be from 1 to {MAX_COUNT:,}")


@dataclass(frozen=True)
class AutopilotPolicy:
    """The `[autopilot]` table."""

    interval: timedelta = timedelta(seconds=30)  # The poll, and the first wait before a retry. Events wake it at once.
    nudge_after: timedelta = timedelta(minutes=2)  # How long a seat may sit idle on a row that waits for nothing.
    max_reworks: int = 3  # How often one change is returned for rework. The next time, its rows are blocked.

    def __post_init__(self) -> None:
        if not timedelta(milliseconds=10) <= self.interval <= timedelta(days=1):
            raise ValueError("interval must be from 10ms to 1d")
        if self.nudge_after > timedelta(days=30):
            raise ValueError("nudge_after must be at most 30d")
        if not 0 <= self.max_reworks <= MAX_COUNT:
            raise ValueError(f"max_reworks must be from 0 to {MAX_COUNT:,}")


@dataclass(frozen=True)
class PlanSchedule:
    """A plan that the autopilot files again and again."""

    name: str
    cron: str  # When: minute, hour, day, month and weekday, as in a crontab.
    plan: Path  # The plan's file.
    timezone: str | None = None  # Such as `Europe/Berlin`. Default: that of the autopilot's machine.
    repo: str | None = None  # The repository of the rows that name none.
    set: Mapping[str, str] = field(default_factory=dict)  # The plan's values, as `--set` gives them.

    def __post_init__(self) -> None:
        self.next_after(datetime.now(UTC))

    @property
    def times(self) -> str:
        return f"{self.cron} {self.timezone or ''}".strip()

    def next_after(self, moment: datetime) -> datetime:
        from workboard.core.cron import next_time  # most rosters have no schedule

        return next_time(self.cron, self.timezone, moment)


@dataclass(frozen=True)
class Roster:
    """The whole file. `path`, `warnings` and `text` come from the loader, and are not keys."""

    path: Path
    repos: Mapping[str, Repo] = field(default_factory=dict)
    hosts: Mapping[str, Host] = field(default_factory=dict)
    seats: Mapping[str, Seat] = field(default_factory=dict)
    vendors: Mapping[str, object] = field(default_factory=dict)  # the user's tables as written: see `vendor`
    schedules: Mapping[str, PlanSchedule] = field(default_factory=dict)
    briefs: BriefPolicy = BriefPolicy()
    dispatch: DispatchPolicy = DispatchPolicy()
    autopilot: AutopilotPolicy = AutopilotPolicy()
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
        """A hash of `synced`, which ignores comments, order and layout. Earlier releases compare it too."""
        import hashlib
        import json

        by_name = {section: {each["name"]: each for each in entries} for section, entries in self.synced().items()}
        return hashlib.sha256(json.dumps(by_name, sort_keys=True).encode()).hexdigest()
