"""The roster's `[claims]` and `[runner]` tables."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal


@dataclass(frozen=True)
class ClaimsPolicy:
    provider: Literal["board", "git-ref"] = "board"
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
    interval: timedelta = timedelta(seconds=30)
    timeout: timedelta | None = None
