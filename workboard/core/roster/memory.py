"""The roster's `[memory]` table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MemoryPolicy:
    min_available_percent: float = 15
