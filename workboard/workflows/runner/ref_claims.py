"""Git-ref claims: one ref for each work key, whose commit message says who holds it and until when.

Failed attempts at an issue are counted in a ref beside its claim, so that every machine sees one count.
"""

import hashlib
import json
import math
import os
import re
import shlex
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from workboard.adapters.git.refs import RefMovedError, RefRejectedError, RemoteRefs, StoredMessage
from workboard.core import state
from workboard.core.answers import HIDDEN
from workboard.core.claims import ClaimRecord, ClaimState, Timing, key_digest, read_record
from workboard.core.errors import InvalidError, LeaseLostError, RefusedError
from workboard.core.files import locked, write_whole
from workboard.core.forge import Issue
from workboard.core.units import format_duration

BRANCH_PREFIX = "refs/heads/workboard-claims/"
MAX_HOLDER = 200
COUNTS_KEPT = timedelta(days=30)

_DIGEST = re.compile("[0-9a-f]{40}")
_PREFIX = re.compile(r"refs/(?!(heads|tags)/$)([\w][\w.-]*/)+([\w][\w.-]*)?", re.ASCII)


def holder_name(home: Path) -> str:
    """Name this machine: WORKBOARD_MACHINE_ID, else a random pseudonym, since a host name's hash can be guessed."""
    if chosen := os.environ.get("WORKBOARD_MACHINE_ID", "").strip():
        if len(chosen) > MAX_HOLDER or not chosen.isprintable():
            raise InvalidError(
                "bad_machine_id", f"WORKBOARD_MACHINE_ID must be one line of at most {MAX_HOLDER} characters"
            )
        return chosen
    path = state.pseudonym(home)
    try:
        if not path.exists():
            with locked(state.pseudonym_lock(home), wait=60):
                if not path.exists():
                    write_whole(path, f"machine-{os.urandom(6).hex()}\n")
        return path.read_text(errors="replace").strip()[:MAX_HOLDER] or "machine"
    except OSError as error:
        message = f"can't keep this machine's pseudonym in {path}: {error.strerror}"
        raise InvalidError("no_machine_id", message, "Set WORKBOARD_MACHINE_ID or WORKBOARD_HOME.") from None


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
    """The claims under one prefix of one remote, as one holder makes and sees them."""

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
        claim = self.find(self.prefix + key_digest(key))
        return claim and replace(claim, key=key)

    def find(self, name: str) -> RefClaim | None:
        """Read a claim by work key, or by ref, which is the only name that an unreadable claim has in a list."""
        if not (name.startswith(self.prefix) and _DIGEST.fullmatch(name.removeprefix(self.prefix))):
            return self.show(name)
        found = self.remote.read(name)
        return self._parsed(name, found) if found else None

    def all(self) -> list[RefClaim]:
        stored = self.remote.read_all(self.prefix)
        return [self._parsed(self.prefix + name, found) for name, found in stored.items() if _DIGEST.fullmatch(name)]

    def acquire(self, key: str) -> tuple[RefClaim, RefClaim | None]:
        """Win a claim. Returns it, and the expired one that it replaced, if any."""
        earlier = self.show(key)
        if earlier and earlier.state is not ClaimState.EXPIRED:
            raise self.refusal(earlier)
        try:
            return self._write(key, os.urandom(16).hex(), earlier.commit if earlier else None), earlier
        except RefMovedError as moved:
            if moved.found:
                raise self.refusal(replace(self._parsed(self.prefix + key_digest(key), moved.found), key=key)) from None
            raise RefusedError("held", f"another runner claimed and released {key} just now", "Try again.") from None

    def renew(self, claim: RefClaim) -> RefClaim:
        assert claim.key
        assert claim.expires_at
        if self.now() >= claim.expires_at:
            raise LeaseLostError("expired", f"the claim on {claim.key} has expired")
        # A renewal that hangs must leave time for another.
        timeout = min(self.remote.timeout, self.timing.renew_every.total_seconds())
        hurried = replace(self, remote=replace(self.remote, timeout=timeout))
        try:
            return hurried._write(claim.key, claim.nonce, claim.commit)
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
            return self._parsed(ref, self.remote.put(ref, record.dumps(), expected=expected))
        except RefRejectedError as error:
            if self.prefix.startswith("refs/heads/"):
                error.hint = f"Exempt {self.prefix}* from branch protection, and check the right to push."
            else:
                error.hint = f"If the host takes only branches, give every runner --ref-prefix {BRANCH_PREFIX}"
            raise

    def _still_ours(self, claim: RefClaim, found: StoredMessage | None) -> RefClaim:
        """Return the claim whose ref has moved if that was our own renewal, whose answer was lost. Else it is lost."""
        if found is None:
            raise LeaseLostError("fenced", f"the claim on {claim.key} was deleted")
        current = self._parsed(claim.ref, found)
        if (current.key, current.holder, current.nonce) != (claim.key, claim.holder, claim.nonce):
            raise LeaseLostError("fenced", f"the claim on {claim.key} was taken over by {current.holder or 'someone'}")
        return current

    def _parsed(self, ref: str, stored: StoredMessage) -> RefClaim:
        record = ClaimRecord.loads(stored.message)
        if record is None:
            return RefClaim(ref, stored.commit, ClaimState.UNREADABLE)
        found = record.state(self.now(), self.timing.skew)
        return RefClaim(
            ref, stored.commit, found, record.key, record.holder, record.runner, record.expires_at, record.nonce
        )


@dataclass(frozen=True)
class _FailureRecord:
    at: float = math.inf  # in milliseconds
    failures: int = 0
    wording: str = ""


@dataclass(frozen=True)
class Attempts:
    """Counts of failed attempts, changed only by a claim's holder. An edit of the issue starts a new count."""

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
            record = read_record(count.message, _FailureRecord)
            if record and record.at < (time.time() - COUNTS_KEPT.total_seconds()) * 1000:
                self._delete(digest, count)

    def _delete(self, digest: str, count: StoredMessage) -> None:
        with suppress(RefMovedError):
            self.remote.delete(self._prefix + digest, expected=count.commit)

    @property
    def _prefix(self) -> str:
        return f"{self.claim_prefix.rstrip('/')}-attempts/"


def failures(count: StoredMessage | None, issue: Issue) -> int:
    record = count and read_record(count.message, _FailureRecord)
    return record.failures if record and record.wording == _wording(issue) else 0


def _wording(issue: Issue) -> str:
    return hashlib.sha256(json.dumps([issue.title, issue.body]).encode()).hexdigest()[:16]
