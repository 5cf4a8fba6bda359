"""The roster's `[memory]` table."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path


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
