"""Vendors as data: how each agent program is started, cleared, read and metered."""

from functools import cache
from pathlib import Path

HUMAN = "human"
PROFILES = Path(__file__).with_name("profiles")


@cache
def shipped_vendors() -> frozenset[str]:
    return frozenset(path.stem for path in PROFILES.iterdir() if path.suffix == ".toml")
