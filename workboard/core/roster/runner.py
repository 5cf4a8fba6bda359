"""The roster's `[claims]` and `[runner]` tables."""

from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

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
