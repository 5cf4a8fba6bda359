"""What the parts of a runner share: its settings, what it needs of a claim provider, and the values between them.

A work key has one provider, fixed by where the work lives: a row of the board has a lease, an issue has a git ref.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, Protocol, TypeVar

from workboard.core.errors import InvalidError, RefusedError
from workboard.core.rests import Limit
from workboard.core.roster.model import ClaimsPolicy, RunnerPolicy

STOPPED = "its runner stopped before the work was finished"

Policy = TypeVar("Policy", ClaimsPolicy, RunnerPolicy)


@dataclass(frozen=True)
class Item:
    """A row or an issue. `key` names it on every machine, `repo` in the roster."""

    key: str
    number: int
    repo: str | None
    can_wait: bool = field(default=False, compare=False)  # an account's pace holds it back
    start: str | None = field(default=None, compare=False)  # names what its worktree starts from, if not the base


@dataclass(frozen=True)
class Assignment:
    """Where an agent works, and what it is told."""

    folder: Path
    brief: str
    env: Mapping[str, str] = field(default_factory=dict)
    fence: int | None = None


class RunOutcome(StrEnum):
    COMPLETED = "completed"  # done or in review; for an issue, closed or with a pull request
    SET_ASIDE = "set_aside"  # the agent blocked or cancelled it, or asked a question; or its label is gone
    FAILED = "failed"  # it will be tried again
    EXHAUSTED = "exhausted"  # it has failed too often
    STOPPED = "stopped"  # not the item's fault, and not counted against it
    FENCED = "fenced"
    LOST = "lost"


class Settled(NamedTuple):
    """How an item stood when its claim was given up."""

    key: str
    outcome: RunOutcome
    detail: str


class Journal(Protocol):
    """Where a runner's lines go, from any thread."""

    def say(self, line: str) -> None: ...

    def warn(self, line: str) -> None: ...


class Stop:
    """An order to stop that a signal handler may give: it takes no lock, as an Event would."""

    def __init__(self) -> None:
        self.given = False
        self.draining = False
        self._wakes: SimpleQueue[None] = SimpleQueue()

    def give(self) -> None:
        self.given = True
        self.wake()

    def drain(self) -> None:
        """Start nothing more, and stop once what runs has ended."""
        self.draining = True
        self.wake()

    def wake(self) -> None:
        self._wakes.put(None)

    def sleep(self, seconds: float) -> None:
        """Sleep until the next wake. All those that have come since the last sleep count as one."""
        with suppress(Empty):
            self._wakes.get(timeout=seconds)
            while True:
                self._wakes.get_nowait()


class SeatBusyError(RefusedError):
    """The seat can't take any work now, whatever the item."""


class Claim(Protocol):
    """A hold on some items. `renew` and `linger` raise LeaseLostError, as `fenced` or `expired`, once it is gone."""

    @property
    def items(self) -> Sequence[Item]: ...

    def renew(self) -> None:
        """Hold for a whole ttl from now."""

    def linger(self) -> float | None:
        """Check cheaply, between renewals, if the agent has given the claim back, and how long it may then run."""

    def settle(self, failure: str | Limit | None) -> list[Settled]:
        """Give the claim up. What is unfinished has failed if there are words for why, and else was only stopped."""

    def close(self) -> None:
        """Free what this process holds for the claim, which stays as it is."""


class Provider(Protocol):
    """A source of work, and of claims on it."""

    @property
    def claims_together(self) -> bool:
        """Whether a batch is one claim, rather than a claim for each item."""

    @property
    def has_board(self) -> bool:
        """Whether its work is on the board, which also keeps the rests of accounts."""

    def candidates(self, skip: Collection[str]) -> list[Item]:
        """Eligible items, most urgent first, less those whose keys are in `skip`."""

    def acquire(self, items: Sequence[Item], slot: int) -> Claim:
        """Win the first item, and the rest too if that is possible. Raises RefusedError for held, or UnavailableError.

        `slot` tells a runner's concurrent agents apart.
        """

    def prepare(self, claims: Sequence[Claim], folder: Path) -> Path:
        """Make the place to work in. `folder` is the run's own."""

    def assign(self, claims: Sequence[Claim], place: Path) -> Assignment:
        """The brief for those claims that are still held."""


def stopped(key: str, limit: Limit | None) -> Settled:
    return Settled(key, RunOutcome.STOPPED, f"its agent was cut short: {limit.words}" if limit else STOPPED)


def failed(key: str, attempt: int, max_attempts: int, why: str) -> Settled:
    outcome = RunOutcome.FAILED if attempt < max_attempts else RunOutcome.EXHAUSTED
    return Settled(key, outcome, f"attempt {attempt} of {max_attempts}: {why}")


def overridden(policy: Policy, flags: Mapping[str, Any]) -> Policy:
    """Apply flags over a table of the roster. One that was not given is None, and leaves the file's value."""
    try:
        return replace(policy, **{name: value for name, value in flags.items() if value is not None})
    except ValueError as error:
        raise InvalidError("usage", str(error)) from None
