"""How short of memory a machine is, and the `host` gate's verdict on that."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Self

from workboard.core.errors import RefusedError
from workboard.core.roster.model import MemoryPolicy


class Level(StrEnum):
    NORMAL = "normal"
    LOADED = "loaded"
    CRITICAL = "critical"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class HostMemory:
    """A reading. `stall_percent`, on Linux, is the share of the last ten seconds in which a task waited for memory."""

    total_bytes: int
    available_bytes: int
    stall_percent: float | None = None


@dataclass(frozen=True)
class Pressure:
    """A reading judged by the roster's limits, or the reason why there is none."""

    level: Level
    reason: str
    data_at: datetime | None = None
    total_bytes: int | None = None
    available_bytes: int | None = None
    available_percent: float | None = None
    stall_percent: float | None = None

    @classmethod
    def judge(cls, memory: HostMemory, policy: MemoryPolicy, at: datetime) -> Self:
        available = round(100 * memory.available_bytes / memory.total_bytes, 2)
        level, reason = _level(available, memory.stall_percent or 0, policy)
        return cls(level, reason, at, memory.total_bytes, memory.available_bytes, available, memory.stall_percent)

    def refusal(self, machine: str = "this machine") -> RefusedError | None:
        if self.level is Level.NORMAL:
            return None
        if self.level is Level.UNKNOWN:
            return RefusedError("host", f"the memory of {machine} is unknown: {self.reason}", "Fix that, and retry.")
        hint = "Wait, or end something there. `workboard host status` lists its jobs."
        return RefusedError("host", f"{machine} is under memory load: {self.reason}", hint)


def _level(available: float, stall: float, policy: MemoryPolicy) -> tuple[Level, str]:
    for level, least_available, most_stall in (
        (Level.CRITICAL, policy.freeze_available_percent, policy.freeze_stall_percent),
        (Level.LOADED, policy.min_available_percent, policy.max_stall_percent),
    ):
        if available < least_available:
            return level, f"{available:g}% of memory is available, under the limit of {least_available:g}%"
        if stall > most_stall:
            return level, f"tasks wait for memory {stall:g}% of the time, over the limit of {most_stall:g}%"
    return Level.NORMAL, f"{available:g}% of memory is available"
