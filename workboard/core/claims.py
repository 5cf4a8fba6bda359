"""The timing of a claim, and the record that a git-ref claim carries."""

import hashlib
import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Self, TypeVar

from workboard.core.decoding import DecodeError, decode
from workboard.core.errors import InvalidError
from workboard.core.text import checked
from workboard.core.units import format_duration

MIN_TTL = timedelta(seconds=30)
MAX_TTL = timedelta(hours=24)
MAX_SKEW = timedelta(hours=1)
MAX_KEY = 1_000
MAX_RECORD = 64_000

T = TypeVar("T")

_EPOCH = datetime.fromtimestamp(0, UTC)
_MILLISECOND = timedelta(milliseconds=1)


@dataclass(frozen=True)
class Timing:
    """How long a claim lasts, and how far the clocks of two machines may differ."""

    ttl: timedelta
    skew: timedelta

    def __post_init__(self) -> None:
        if not timedelta(0) <= self.skew <= MAX_SKEW:
            message = f"the skew must be from 0s to 1h, not {format_duration(self.skew)}"
            raise InvalidError("bad_timing", message, "Set --skew.")

    def checked(self) -> Self:
        """Refuse a ttl with which claims can't be made. Reading them takes only the skew."""
        ttl, skew = format_duration(self.ttl), format_duration(self.skew)
        if not MIN_TTL <= self.ttl <= MAX_TTL:
            raise InvalidError("bad_timing", f"the ttl must be from 30s to 24h, not {ttl}", "Set --ttl.")
        if self.ttl <= 2 * self.skew:
            raise InvalidError(
                "bad_timing",
                f"the ttl ({ttl}) must be more than twice the skew ({skew})",
                "Raise --ttl or lower --skew.",
            )
        return self

    @property
    def renew_every(self) -> timedelta:
        return self.ttl / 3

    @property
    def retry_every(self) -> timedelta:
        return self.ttl / 30

    @property
    def kill_after(self) -> timedelta:
        """How long an agent may run on one renewal. The rest of the ttl is for the kill itself."""
        return self.ttl - min(self.ttl / 6, timedelta(seconds=30))


class ClaimState(StrEnum):
    LIVE = "live"
    EXPIRED = "expired"  # past its expiry and the skew: anyone may take it over
    IMPLAUSIBLE = "implausible"
    UNREADABLE = "unreadable"


@dataclass(frozen=True)
class _StoredClaim:
    """A claim's JSON. Only `holder` and `expiresAt` must be right, so that one written by hand is respected."""

    holder: str
    expiresAt: int | float  # noqa: N815
    key: object = None
    nonce: object = None
    runner: object = None


@dataclass(frozen=True)
class ClaimRecord:
    """A claim's commit message. `nonce` is drawn for each grant; `runner` is unset in a claim made by hand."""

    key: str | None
    holder: str
    expires_at: datetime
    nonce: str | None
    runner: str | None = None

    def dumps(self) -> str:
        expiry = (self.expires_at - _EPOCH) // _MILLISECOND
        return json.dumps(
            {"key": self.key, "holder": self.holder, "expiresAt": expiry, "nonce": self.nonce, "runner": self.runner}
        )

    @classmethod
    def loads(cls, text: str) -> Self | None:
        stored = read_record(text, _StoredClaim)
        if stored is None or not stored.holder:
            return None
        key, nonce, runner = (x if isinstance(x, str) else None for x in (stored.key, stored.nonce, stored.runner))
        try:
            return cls(key, stored.holder, _EPOCH + stored.expiresAt * _MILLISECOND, nonce, runner)
        except OverflowError:
            return None

    def state(self, now: datetime, skew: timedelta) -> ClaimState:
        # Judged by the widest timing that any runner may have, since the writer's own is unknown.
        if self.expires_at > now + MAX_TTL + MAX_SKEW:
            return ClaimState.IMPLAUSIBLE
        return ClaimState.EXPIRED if now > self.expires_at + skew else ClaimState.LIVE


def read_record(text: str, into: type[T]) -> T | None:
    """Decode a record that anyone with push access may have written. None if it is too long, or no such record."""
    try:
        return decode(text.removeprefix("\ufeff"), into) if len(text) <= MAX_RECORD else None
    except DecodeError:
        return None


def key_digest(key: str) -> str:
    if not key.strip():
        raise InvalidError("bad_key", "the work key is empty", "A key looks like github:org/repo#123.")
    return hashlib.sha1(checked("work key", key, MAX_KEY).encode(), usedforsecurity=False).hexdigest()
