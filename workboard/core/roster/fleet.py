"""The roster's `[fleet]` table."""

from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True)
class FleetPolicy:
    interval: timedelta = timedelta(minutes=15)
