"""Git-ref claims: one ref for each work key, whose commit message says who holds it and until when."""

import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from workboard.adapters.git.refs import RefMovedError, RefRejectedError, RemoteRefs, Stored
from workboard.core.claims import ClaimRecord, Standing, Timing, key_digest
from workboard.core.durations import format_duration
from workboard.core.errors import InvalidError, LeaseLostError, RefusedError
from workboard.core.plain import HIDDEN

BRANCH_PREFIX = "refs/heads/workboard-claims/"

_DIGEST = re.compile("[0-9a-f]{40}")
_PREFIX = re.compile(r"refs/(?!(heads|tags)/$)([\w][\w.-]*/)+([\w][\w.-]*)?", re.ASCII)


@dataclass(frozen=True)
class RefClaim:
    """A claim as it was read. One whose record doesn't parse has no `holder`."""

    ref: str
    commit: str
    state: Standing
    key: str | None = None
    holder: str | None = None
    runner: str | None = None
    expires_at: datetime | None = None
    nonce: str | None = field(default=None, metadata=HIDDEN)


@dataclass(frozen=True)
class RefClaims:
    remote: RemoteRefs
    prefix: str
    timing: Timing
    holder: str
    runner: str | None = None
    now: Callable[[], datetime] = field(default=lambda: datetime.now(UTC))

    def __post_init__(self) -> None:
        if not _PREFIX.fullmatch(self.prefix) or ".." in self.prefix or ".lock/" in self.prefix:
            message = f"{self.prefix[:80]!r} can't be a prefix for claim refs"
            raise InvalidError("bad_ref_prefix", message, f"Use one like refs/workboard/claims/ or {BRANCH_PREFIX}.")

    def show(self, key: str) -> RefClaim | None:
        ref = self.prefix + key_digest(key)
        found = self.remote.read(ref)
        return replace(self._judged(ref, found), key=key) if found else None

    def find(self, name: str) -> RefClaim | None:
        """By work key, or by ref, which is the only name that an unreadable claim has in a list."""
        if not (name.startswith(self.prefix) and _DIGEST.fullmatch(name.removeprefix(self.prefix))):
            return self.show(name)
        found = self.remote.read(name)
        return self._judged(name, found) if found else None

    def all(self) -> list[RefClaim]:
        stored = self.remote.read_all(self.prefix)
        return [self._judged(self.prefix + name, found) for name, found in stored.items() if _DIGEST.fullmatch(name)]

    def acquire(self, key: str) -> tuple[RefClaim, RefClaim | None]:
        """The claim that was won, and the expired one that it replaced, if any."""
        earlier = self.show(key)
        if earlier and earlier.state is not Standing.EXPIRED:
            raise self.refusal(earlier)
        try:
            return self._write(key, os.urandom(16).hex(), earlier.commit if earlier else None), earlier
        except RefMovedError as moved:
            if moved.found:
                raise self.refusal(replace(self._judged(self.prefix + key_digest(key), moved.found), key=key)) from None
            raise RefusedError("held", f"another runner claimed and released {key} just now", "Try again.") from None

    def renew(self, claim: RefClaim) -> RefClaim:
        assert claim.key
        assert claim.expires_at
        if self.now() >= claim.expires_at:
            raise LeaseLostError("expired", f"the claim on {claim.key} has expired")
        # A renewal that hangs must leave time for another.
        timeout = min(self.remote.timeout, self.timing.renew_every.total_seconds())
        prompt = replace(self, remote=replace(self.remote, timeout=timeout))
        try:
            return prompt._write(claim.key, claim.nonce, claim.commit)
        except RefMovedError as moved:
            return self.renew(self._still_ours(claim, moved.found))

    def release(self, claim: RefClaim) -> None:
        """Give up a claim that `acquire` or `renew` returned."""
        try:
            self.remote.delete(claim.ref, expected=claim.commit)
        except RefMovedError as moved:
            self.release(self._still_ours(claim, moved.found))

    def remove(self, claim: RefClaim) -> bool:
        """Delete anybody's claim, unless it has changed since it was read."""
        try:
            self.remote.delete(claim.ref, expected=claim.commit)
        except RefMovedError as moved:
            return moved.found is None
        return True

    def refusal(self, claim: RefClaim) -> RefusedError:
        name = claim.key or claim.ref
        if claim.state in (Standing.LIVE, Standing.EXPIRED):
            assert claim.expires_at
            wait = format_duration(claim.expires_at + self.timing.skew - self.now())
            message = f"{name} is held by {claim.holder}; unless renewed, it can be taken over in {wait}"
            return RefusedError("held", message, claim=claim)
        fault = "doesn't parse" if claim.state is Standing.UNREADABLE else "expires implausibly late"
        hint = f"If nobody is working on it: workboard claim release {shlex.quote(name)} --expect {claim.commit}"
        return RefusedError("bad_claim", f"the claim on {name} {fault}, and was left alone", hint, claim=claim)

    def _write(self, key: str, nonce: str | None, expected: str | None) -> RefClaim:
        ref = self.prefix + key_digest(key)
        record = ClaimRecord(key, self.holder, self.now() + self.timing.ttl, nonce, self.runner)
        try:
            return self._judged(ref, self.remote.put(ref, record.dumps(), expected=expected))
        except RefRejectedError as error:
            if self.prefix.startswith("refs/heads/"):
                error.hint = f"Exempt {self.prefix}* from branch protection, and check the right to push."
            else:
                error.hint = f"If the host takes only branches, give every runner --ref-prefix {BRANCH_PREFIX}"
            raise

    def _still_ours(self, claim: RefClaim, found: Stored | None) -> RefClaim:
        """The ref has moved. That was this grant's own doing if a renewal landed and its answer was lost."""
        if found is None:
            raise LeaseLostError("fenced", f"the claim on {claim.key} was deleted")
        current = self._judged(claim.ref, found)
        if (current.key, current.holder, current.nonce) != (claim.key, claim.holder, claim.nonce):
            raise LeaseLostError("fenced", f"the claim on {claim.key} was taken over by {current.holder or 'someone'}")
        return current

    def _judged(self, ref: str, stored: Stored) -> RefClaim:
        record = ClaimRecord.loads(stored.message)
        if record is None:
            return RefClaim(ref, stored.commit, Standing.UNREADABLE)
        state = record.standing(self.now(), self.timing.skew)
        return RefClaim(
            ref, stored.commit, state, record.key, record.holder, record.runner, record.expires_at, record.nonce
        )
