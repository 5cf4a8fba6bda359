"""Git-ref claims: one ref for each work key, whose commit message says who holds it and until when."""

import hashlib
import json
import os
import re
import shlex
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from workboard.adapters.git.refs import RefMovedError, RefRejectedError, RemoteRefs, StoredMessage
from workboard.core.answers import HIDDEN
from workboard.core.claims import ClaimRecord, ClaimState, Timing, key_digest, record_fields
from workboard.core.errors import InvalidError, LeaseLostError, RefusedError
from workboard.core.forge import Issue
from workboard.core.units import format_duration

BRANCH_PREFIX = "refs/heads/workboard-claims/"

_DIGEST = re.compile("[0-9a-f]{40}")
_PREFIX = re.compile(r"refs/(?!(heads|tags)/$)([\w][\w.-]*/)+([\w][\w.-]*)?", re.ASCII)


@dataclass(frozen=True)
class RefClaim:
    """A claim as it was read. One whose record doesn't parse has no `holder`."""

    ref: str
    commit: str
    state: ClaimState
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
        if earlier and earlier.state is not ClaimState.EXPIRED:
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
        if claim.state in (ClaimState.LIVE, ClaimState.EXPIRED):
            assert claim.expires_at
            wait = format_duration(claim.expires_at + self.timing.skew - self.now())
            message = f"{name} is held by {claim.holder}; unless renewed, it can be taken over in {wait}"
            return RefusedError("held", message, claim=claim)
        fault = "doesn't parse" if claim.state is ClaimState.UNREADABLE else "expires implausibly late"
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

    def _still_ours(self, claim: RefClaim, found: StoredMessage | None) -> RefClaim:
        """The ref has moved. That was this grant's own doing if a renewal landed and its answer was lost."""
        if found is None:
            raise LeaseLostError("fenced", f"the claim on {claim.key} was deleted")
        current = self._judged(claim.ref, found)
        if (current.key, current.holder, current.nonce) != (claim.key, claim.holder, claim.nonce):
            raise LeaseLostError("fenced", f"the claim on {claim.key} was taken over by {current.holder or 'someone'}")
        return current

    def _judged(self, ref: str, stored: StoredMessage) -> RefClaim:
        record = ClaimRecord.loads(stored.message)
        if record is None:
            return RefClaim(ref, stored.commit, ClaimState.UNREADABLE)
        state = record.standing(self.now(), self.timing.skew)
        return RefClaim(
            ref, stored.commit, state, record.key, record.holder, record.runner, record.expires_at, record.nonce
        )


# Failed attempts at an issue, counted in a ref beside its claim, so that every machine sees one count.


KEPT = timedelta(days=30)


@dataclass(frozen=True)
class Attempts:
    """Only the holder of an issue's claim changes its count. A count is for one wording: an edit starts a new one."""

    remote: RemoteRefs
    claim_prefix: str

    def all(self) -> dict[str, StoredMessage]:
        """Every count, by its key's digest, for `failures`."""
        return self.remote.read_all(self._prefix)

    def read(self, key: str) -> StoredMessage | None:
        return self.remote.read(self._prefix + key_digest(key))

    def add(self, key: str, issue: Issue, earlier: StoredMessage | None) -> StoredMessage | None:
        record = {"key": key, "failures": failures(earlier, issue) + 1, "wording": _wording(issue)}
        message = json.dumps(record | {"at": int(time.time() * 1000), "nonce": os.urandom(8).hex()})
        try:
            return self.remote.put(self._prefix + key_digest(key), message, expected=earlier and earlier.commit)
        except RefMovedError as moved:
            return moved.found

    def forget(self, key: str, count: StoredMessage) -> None:
        self._delete(key_digest(key), count)

    def prune(self) -> None:
        """Forget old counts, most of which are of issues that a person has closed since."""
        for digest, count in self.all().items():
            at = record_fields(count.message).get("at")
            if isinstance(at, int) and at < (time.time() - KEPT.total_seconds()) * 1000:
                self._delete(digest, count)

    def _delete(self, digest: str, count: StoredMessage) -> None:
        with suppress(RefMovedError):
            self.remote.delete(self._prefix + digest, expected=count.commit)

    @property
    def _prefix(self) -> str:
        return f"{self.claim_prefix.rstrip('/')}-attempts/"


def failures(count: StoredMessage | None, issue: Issue) -> int:
    record = record_fields(count.message) if count else {}
    number = record.get("failures")
    return number if isinstance(number, int) and record.get("wording") == _wording(issue) else 0


def _wording(issue: Issue) -> str:
    return hashlib.sha256(json.dumps([issue.title, issue.body]).encode()).hexdigest()[:16]
