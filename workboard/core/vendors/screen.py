"""A profile's `[screen]` table: the shape of a vendor's terminal."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ScreenRules:
    commands: tuple[str, ...] = ()
