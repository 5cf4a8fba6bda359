"""Git-ref claims by hand: take one, look at them, delete one safely, and clear out the expired."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from workboard.adapters.git.refs import RemoteRefs
from workboard.core.claims import ClaimState, Timing
from workboard.core.errors import InvalidError, RefusedError
from workboard.core.roster.model import ClaimsPolicy
from workboard.workflows.runner.ref_claims import Attempts, RefClaim, RefClaims, holder_name
from workboard.workflows.runner.work import overridden
from workboard.workflows.work.session import Session


@dataclass(frozen=True)
class Pruning:
    """What `prune` did. `strange` claims need a person: they are unreadable, or expire implausibly late."""

    pruned: list[RefClaim]
    live: int
    strange: list[RefClaim]


def connect(session: Session, warn: Callable[[str], None], **flags: object) -> RefClaims:
    """Open the claims on a remote. `flags` are keys of the roster's `[claims]`; there need be no roster."""
    policy = ClaimsPolicy()
    if session.settings.roster_path.exists():
        policy = session.roster.claims
        for warning in session.roster.warnings:
            warn(warning)
    policy = overridden(policy, flags)
    if policy.remote is None:
        raise InvalidError("no_remote", "no claims remote is named", "Give --remote URL, or set remote under [claims].")
    remote = RemoteRefs.named(policy.remote, Path.cwd())
    return RefClaims(remote, policy.ref_prefix, Timing(policy.ttl, policy.skew), holder="")  # looking needs no name


def acquire(session: Session, claims: RefClaims, key: str) -> RefClaim:
    claims.timing.checked()
    return replace(claims, holder=holder_name(session.settings.home)).acquire(key)[0]


def release(
    session: Session, claims: RefClaims, name: str, *, expect: str | None = None, force: bool = False
) -> RefClaim | None:
    """Delete this machine's own claim or an expired one; any other only by its commit, or by force."""
    if expect is not None and not re.fullmatch("[0-9a-fA-F]{7,40}", expect):
        raise InvalidError("usage", "--expect takes 7 to 40 digits of a commit", "`workboard claim ls` shows it.")
    claim = claims.find(name)
    if claim is None:
        return None
    if expect and not claim.commit.startswith(expect.lower()):
        raise RefusedError("changed", f"the claim on {name} is at {claim.commit}, not {expect}", claim=claim)
    by_hand = claim.state is ClaimState.LIVE and claim.runner is None
    ours = by_hand and claim.holder == holder_name(session.settings.home)
    if not (expect or force or ours or claim.state is ClaimState.EXPIRED):
        refusal = claims.refusal(claim)
        refusal.hint = refusal.hint or "To delete it anyway, which fences its holder, add --force."
        raise refusal
    if not claims.remove(claim):
        raise RefusedError("changed", f"the claim on {name} changed just now, and was left alone", "Look at it again.")
    return claim


def prune(claims: RefClaims, *, dry_run: bool = False) -> Pruning:
    found = claims.all()
    strange = [claim for claim in found if claim.state in (ClaimState.UNREADABLE, ClaimState.IMPLAUSIBLE)]
    pruned = [claim for claim in found if claim.state is ClaimState.EXPIRED and (dry_run or claims.remove(claim))]
    if not dry_run:
        Attempts(claims.remote, claims.prefix).prune()
    return Pruning(pruned, len(found) - len(strange) - len(pruned), strange)
