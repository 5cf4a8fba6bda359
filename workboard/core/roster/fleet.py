"""The roster's `[fleet]` table."""

from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True)
class FleetPolicy:
    interval: timedelta = timedelta(minutes=15)

    def __post_init__(self) -> None:
        if not self.interval:
            raise ValueError("interval must be longer than zero")
