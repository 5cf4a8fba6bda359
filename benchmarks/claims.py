"""A git-ref claim, against the pushes that it can't do without."""

import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Figure, medians, ratio
from workboard.adapters.git.command import git
from workboard.adapters.git.refs import RemoteRefs
from workboard.core.claims import Timing
from workboard.core.roster.model import ClaimsPolicy
from workboard.workflows.runner.ref_claims import RefClaims


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="workboard-bench-") as name:
        remote, clone, policy, keys = Path(name, "remote.git"), Path(name, "clone"), ClaimsPolicy(), itertools.count()
        git(Path(name), "init", "--bare", remote)
        git(Path(name), "init", clone)
        git(clone, "-c", "user.name=bench", "-c", "user.email=bench@invalid", "commit", "--allow-empty", "-m", "Start")
        claims = RefClaims(RemoteRefs(str(remote)), policy.ref_prefix, Timing(policy.ttl, policy.skew), "bench")

        def push_and_delete() -> None:
            git(clone, "push", remote, "HEAD:refs/bare/claim")
            git(clone, "push", remote, ":refs/bare/claim")

        times = medians({"claim": lambda: claims.release(claims.acquire(str(next(keys)))[0]), "bare": push_and_delete})
    yield ratio("git-ref claim and release / two bare pushes", times["claim"], times["bare"])
