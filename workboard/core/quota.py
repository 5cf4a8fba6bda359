"""What a quota meter reads."""

import hashlib
import json
from dataclasses import dataclass
from datetime import datetime, timedelta

from workboard.core.durations import format_duration

DEFAULT_ACCOUNT = "default"
# Data dated further ahead than this comes from a wrong clock, and would pass for fresh long after it was.
CLOCK_SLACK = timedelta(minutes=5)


@dataclass(frozen=True)
class Window:
    """One of a vendor's limits. It is known by its length, since vendors reorder them."""

    minutes: int | None
    used_percent: float
    resets_at: datetime | None = None

    @property
    def name(self) -> str:
        return format_duration(timedelta(minutes=self.minutes)) if self.minutes else "quota"


@dataclass(frozen=True)
class Sample:
    """The windows as the vendor gave them at `data_at`. Samples with one `fingerprint` repeat one answer."""

    data_at: datetime
    windows: tuple[Window, ...]
    fingerprint: str


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]
