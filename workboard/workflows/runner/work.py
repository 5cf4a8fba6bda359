"""What a runner needs of a claim provider, and the values that pass between them.

A work key has one provider, fixed by where the work lives: a row of the board has a lease, an issue has a git ref.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Protocol

from workboard.core.errors import RefusedError

STOPPED = "its runner stopped before the work was finished"


@dataclass(frozen=True)
class Item:
    """A row or an issue. `key` names it on every machine, `repo` in the roster."""

    key: str
    number: int
    repo: str | None


@dataclass(frozen=True)
class Assignment:
    """Where an agent works, and what it is told."""

    folder: Path
    brief: str
    env: Mapping[str, str] = field(default_factory=dict)
    fence: int | None = None


class RunOutcome(StrEnum):
    COMPLETED = "completed"  # done or in review; for an issue, closed or with a pull request
    SET_ASIDE = "set_aside"  # the agent blocked or cancelled it, or its label is gone
    FAILED = "failed"  # it will be tried again
    EXHAUSTED = "exhausted"  # it has failed too often
    STOPPED = "stopped"  # not the item's fault, and not counted against it
    FENCED = "fenced"
    LOST = "lost"


class Settled(NamedTuple):
    key: str
    outcome: RunOutcome
    detail: str


class Journal(Protocol):
    """Where a runner's lines go, from any thread."""

    def say(self, line: str) -> None: ...

    def warn(self, line: str) -> None: ...


class SeatBusyError(RefusedError):
    """It is the seat that can't take work now, not the item that can't be taken."""


class Claim(Protocol):
    """`renew` and `linger` raise LeaseLostError when the claim is gone, with the code `fenced` or `expired`."""

    @property
    def items(self) -> Sequence[Item]: ...

    def renew(self) -> None:
        """Hold for a whole ttl from now."""

    def linger(self) -> float | None:
        """A cheap look between renewals. Once the agent has given the claim back: the seconds that it may still run."""

    def settle(self, failure: str | None) -> list[Settled]:
        """Give the claim up. What is unfinished has failed because of `failure`, or without one was only stopped."""

    def close(self) -> None:
        """Free what this process holds for the claim, which stays as it is."""


class Provider(Protocol):
    @property
    def claims_together(self) -> bool:
        """Whether a batch is one claim, rather than a claim for each item."""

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


def failed(key: str, attempt: int, max_attempts: int, why: str) -> Settled:
    outcome = RunOutcome.FAILED if attempt < max_attempts else RunOutcome.EXHAUSTED
    return Settled(key, outcome, f"attempt {attempt} of {max_attempts}: {why}")
