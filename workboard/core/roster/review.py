"""A repository's keys for its forge, review, merge and deploy."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

MergeMethod = Literal["merge", "squash", "rebase"]


@dataclass(frozen=True)
class BatchGate:
    """A command that the batch lane runs when a change touches one of `paths`, or always if there are none."""

    run: str
    paths: tuple[str, ...] = ()


@dataclass(frozen=True)
class ReviewPolicy:
    forge: Literal["none", "github", "gitea"] = "none"
    forge_url: str | None = None
    token_env: str | None = None
    trusted_accounts: tuple[str, ...] = ()

    review_rows: bool = False
    approvals: int = 1
    other_vendor: bool = False
    human_paths: tuple[str, ...] = ()
    human_labels: tuple[str, ...] = ()

    required_checks: tuple[str, ...] = ()
    merge_method: MergeMethod = "merge"
    gates: tuple[BatchGate, ...] = ()
    gate_timeout: timedelta = timedelta(hours=1)

    deploy: str | None = None
    verify: str | None = None
    deploy_timeout: timedelta = timedelta(minutes=30)
