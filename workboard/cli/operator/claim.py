from typing import Annotated

import typer

from workboard.cli.frame import commands, session
from workboard.cli.operator._claims import Prefix, Remote, Skew, Ttl, duration
from workboard.cli.options import DryRun
from workboard.cli.output import Table, reply, warn
from workboard.core.units import to_second
from workboard.workflows.runner import claim as workflow
from workboard.workflows.runner.ref_claims import RefClaim, RefClaims

app = commands("Take, inspect, delete and prune git-ref claims. Needs no board.")

Key = Annotated[str, typer.Argument(metavar="KEY", help="The work key, such as github:org/repo#123.")]


@app.command()
def acquire(key: Key, remote: Remote = None, ttl: Ttl = None, skew: Skew = None, prefix: Prefix = None) -> None:
    """Claim a key. Exits 0 for won, 1 for held, 69 for unavailable."""
    won = workflow.acquire(session(), _claims(remote, ttl, skew, prefix), key)
    reply({"claim": won}, f"won {key} as {won.holder} until {_expiry(won)}")


@app.command()
def show(key: Key, remote: Remote = None, ttl: Ttl = None, skew: Skew = None, prefix: Prefix = None) -> None:
    """Show the claim on a key, if there is one."""
    found = _claims(remote, ttl, skew, prefix).find(key)
    reply({"claim": found}, *([_table([found]), f"ref {found.ref}"] if found else [f"{key} is not claimed"]))


@app.command()
def release(
    key: Key,
    remote: Remote = None,
    ttl: Ttl = None,
    skew: Skew = None,
    prefix: Prefix = None,
    expect: Annotated[
        str | None, typer.Option(metavar="SHA", help="Delete anyone's claim, if it is this commit.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Delete anyone's claim, as it is now.")] = False,
) -> None:
    """Delete this machine's claim on a key, or an expired one."""
    gone = workflow.release(session(), _claims(remote, ttl, skew, prefix), key, expect=expect, force=force)
    reply({"claim": gone}, f"released {key}" if gone else f"{key} is not claimed")


@app.command()
def ls(remote: Remote = None, skew: Skew = None, prefix: Prefix = None) -> None:
    """List the claims on a remote."""
    found = _claims(remote, None, skew, prefix).all()
    reply({"claims": found}, _table(found) if found else "no claims")


@app.command()
def prune(remote: Remote = None, skew: Skew = None, prefix: Prefix = None, dry_run: DryRun = False) -> None:
    """Delete the claims that are past their expiry and the skew."""
    done = workflow.prune(_claims(remote, None, skew, prefix), dry_run=dry_run)
    for claim in done.strange:
        warn(f"left alone, as it is {claim.state}: {claim.key or claim.ref} at {claim.commit}")
    summary = f"{'would prune' if dry_run else 'pruned'} {len(done.pruned)}, live {done.live}"
    reply(vars(done), *([_table(done.pruned)] if done.pruned else []), summary)


def _claims(remote: str | None, ttl: str | None, skew: str | None, prefix: str | None) -> RefClaims:
    return workflow.connect(session(), warn, remote=remote, ttl=duration(ttl), skew=duration(skew), ref_prefix=prefix)


def _table(claims: list[RefClaim]) -> Table:
    lines = [(claim.key or claim.ref, claim.state, claim.holder, _expiry(claim), claim.commit[:12]) for claim in claims]
    return Table(("KEY", "STATE", "HOLDER", "EXPIRES", "COMMIT"), lines)


def _expiry(claim: RefClaim) -> str | None:
    return to_second(claim.expires_at) if claim.expires_at else None
