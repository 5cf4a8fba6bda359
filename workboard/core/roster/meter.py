"""A vendor's keys for its quota meter."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Meter:
    usage_dir: Path | None = None
    reserve_percent: float = 15
    unmetered: bool = False
