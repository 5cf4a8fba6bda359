"""The roster's `[notify]` table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NotifyPolicy:
    command: str | None = None
