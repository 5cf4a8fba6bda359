"""The timing of a claim, and the record that a git-ref claim carries."""

import hashlib
import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Self

from workboard.core.errors import InvalidError
from workboard.core.json_objects import object_or_empty
from workboard.core.text import checked
from workboard.core.units import format_duration

MIN_TTL = timedelta(seconds=30)
MAX_TTL = timedelta(hours=24)
MAX_SKEW = timedelta(hours=1)
MAX_KEY = 1_000
MAX_RECORD = 64_000

_EPOCH = datetime.fromtimestamp(0, UTC)
_MILLISECOND = timedelta(milliseconds=1)


@dataclass(frozen=True)
class Timing:
    ttl: timedelta
    skew: timedelta

    def __post_init__(self) -> None:
        if not timedelta(0) <= self.skew <= MAX_SKEW:
            message = f"the skew must be from 0s to 1h, not {format_duration(self.skew)}"
            raise InvalidError("bad_timing", message, "Set --skew.")

    def checked(self) -> Self:
        """For making claims. Looking at them takes only the skew."""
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
class ClaimRecord:
    """`nonce` is drawn for each grant and kept by its renewals. `runner` is unset in a claim made by hand."""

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
        """Only `holder` and `expiresAt` are required, so that a record written by hand is respected."""
        fields = record_fields(text)
        holder, expiry = fields.get("holder"), fields.get("expiresAt")
        if not isinstance(holder, str) or not holder or isinstance(expiry, bool) or not isinstance(expiry, int | float):
            return None
        try:
            expires_at = _EPOCH + expiry * _MILLISECOND
        except OverflowError:
            return None
        key, nonce, runner = (
            value if isinstance(value, str) else None for value in map(fields.get, ("key", "nonce", "runner"))
        )
        return cls(key, holder, expires_at, nonce, runner)

    def standing(self, now: datetime, skew: timedelta) -> ClaimState:
        # Judged by the widest timing that any runner may have, since the writer's own is unknown.
        if self.expires_at > now + MAX_TTL + MAX_SKEW:
            return ClaimState.IMPLAUSIBLE
        return ClaimState.EXPIRED if now > self.expires_at + skew else ClaimState.LIVE


def record_fields(text: str) -> dict[str, object]:
    """The fields of a record that anyone with push access may have written; none if it is not a JSON object."""
    return object_or_empty(text) if len(text) <= MAX_RECORD else {}


def key_digest(key: str) -> str:
    if not key.strip():
        raise InvalidError("bad_key", "the work key is empty", "A key looks like github:org/repo#123.")
    return hashlib.sha1(checked("work key", key, MAX_KEY).encode(), usedforsecurity=False).hexdigest()
