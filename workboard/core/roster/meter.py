"""A vendor's keys for its quota meter."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Meter:
    """`unmetered` beats `usage_command`, which beats `usage_format`. With none, only a figure set by hand counts."""

    usage_format: Literal["codex", "claude"] | None = None
    usage_dir: Path | None = None
    account_dirs: Mapping[str, Path] = field(default_factory=dict)
    usage_command: str | None = None
    unmetered: bool = False
    reserve_percent: float = 15
    task_percent: float = 2
    usage_max_age: timedelta = timedelta(hours=1)

    def __post_init__(self) -> None:
        for key in ("reserve_percent", "task_percent"):
            if not 0 <= getattr(self, key) <= 100:
                raise ValueError(f"{key} must be from 0 to 100")
        if self.usage_max_age <= timedelta(0):
            raise ValueError("usage_max_age must be longer than 0s")

    @property
    def has_source(self) -> bool:
        return not self.unmetered and (bool(self.usage_command) or self.fed_by_seats)

    @property
    def fed_by_seats(self) -> bool:
        """Whether a new reading arrives only when a seat does some work."""
        return not self.usage_command and (self.usage_format is not None or self.usage_dir is not None)
