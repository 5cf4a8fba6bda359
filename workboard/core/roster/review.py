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

    def __post_init__(self) -> None:
        if not self.run.strip():
            raise ValueError("run must be a command")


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

    disposable: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.approvals < 0:
            raise ValueError("approvals must be 0 or more")
        if self.forge_url and (not self.forge_url.startswith(("http://", "https://")) or "@" in self.forge_url):
            raise ValueError("forge_url must be the repository's web address, with no user or token in it")
        if self.token_env and not (self.token_env.isidentifier() and self.token_env.isupper()):
            raise ValueError("token_env must be the name of an environment variable, in capitals, not the token")
        for key in ("forge_url", "token_env", "trusted_accounts", "required_checks"):
            if self.forge == "none" and getattr(self, key):
                raise ValueError(f"{key} must go with a forge of github or gitea")
        for key in ("gate_timeout", "deploy_timeout"):
            if not getattr(self, key):
                raise ValueError(f"{key} must be longer than 0s")
