"""Deploying a merged commit, checking that it worked, and telling the rows that it carried."""

from enum import StrEnum
from pathlib import Path
from typing import IO, NamedTuple

from workboard.adapters.git.clone import Clone
from workboard.adapters.git.hooks import post_checkout_command
from workboard.adapters.git.worktree import check_out_afresh, sole_use
from workboard.adapters.host.processes import machine_name
from workboard.adapters.host.supervisor import LoggedShell
from workboard.board import reviews
from workboard.core import text
from workboard.core.errors import InvalidError, RefusedError, UnavailableError
from workboard.core.roster.model import Repo
from workboard.workflows.review.commands import MAX_COMMAND, shell_at
from workboard.workflows.work.copied_files import copy_files
from workboard.workflows.work.session import Session

PURPOSE = "deploy"


class DeployOutcome(StrEnum):
    DEPLOYED = "deployed"
    FAILED = "failed"
    VERIFY_FAILED = "verify_failed"
    INTERRUPTED = "interrupted"


class Deploy(NamedTuple):
    """A deploy and its rows. `outcome` is None for a dry run; `verified` is false with no verify command."""

    repo: str
    commit: str
    rows: tuple[int, ...]
    outcome: DeployOutcome | None = None
    verified: bool = False
    failure: str | None = None
    log: Path | None = None


def deploy(
    session: Session,
    name: str | None,
    *,
    commit: str | None = None,
    command: str | None = None,
    verify: str | None = None,
    dry_run: bool = False,
) -> Deploy:
    """Deploy the base branch's newest commit, or an earlier one. The commands default to the roster's."""
    repo = _repository(session, name)
    command, verify = command or repo.review.deploy, verify or repo.review.verify
    if not command:
        hint = f'Set deploy = "COMMAND" under [repos.{repo.name}], or add --command.'
        raise InvalidError("no_deploy", f"repository {repo.name} has no deploy command", hint)
    for each in (command, verify):
        text.checked("command", each or "", MAX_COMMAND)
    if dry_run:
        return _plan(session, repo, commit)

    clone, timeout = Clone(repo.path), repo.review.deploy_timeout
    busy = RefusedError("deploying", f"{repo.name} is being deployed", "Try again when that ends.")
    with sole_use(clone, PURPOSE, busy) as lock:
        plan = _plan(session, repo, commit)
        shell = shell_at(session, repo, PURPOSE, plan.commit, timeout)
        place = f"{machine_name()}:{repo.path}"
        number = reviews.start_deploy(
            session.board, session.actor, repo.name, plan.commit, plan.rows, place, 2 * timeout
        )
        ending, failure = DeployOutcome.INTERRUPTED, None
        try:
            if failure := _check_out(repo, shell, plan.commit, lock) or shell.run_holding(command, lock):
                ending = DeployOutcome.FAILED
            elif verify and (failure := shell.run_holding(verify, lock)):
                ending = DeployOutcome.VERIFY_FAILED
            else:
                ending = DeployOutcome.DEPLOYED
        finally:
            verified = bool(verify) and ending is DeployOutcome.DEPLOYED
            # The log's text stays off the board: deploy commands print secrets.
            detail = f"{failure or ('Verified' if verified else 'Not verified')}. Log: {shell.log}"
            reviews.finish_deploy(session.board, session.actor, number, ending, detail)
    return plan._replace(outcome=ending, verified=verified, failure=failure, log=shell.log)


def _check_out(repo: Repo, shell: LoggedShell, commit: str, lock: IO[str]) -> str | None:
    """Check the commit out, or say why that failed. A service may use the folder, so this is part of the deploy."""
    try:
        check_out_afresh(clone := Clone(repo.path), shell.cwd, commit)
        if (hook := post_checkout_command(clone, shell.cwd)) and (failure := shell.run_holding(hook, lock)):
            return failure
        copy_files(repo, shell.cwd)
    except (UnavailableError, OSError) as error:
        return f"its checkout could not be made: {error}"
    return None


def _repository(session: Session, name: str | None) -> Repo:
    if name:
        return session.roster.repo(name)
    repos = list(session.roster.repos.values())
    candidates = [repo for repo in repos if repo.review.deploy] or repos
    if len(candidates) != 1:
        raise InvalidError("usage", "name the repository to deploy", "See: workboard deploy --help")
    return candidates[0]


def _plan(session: Session, repo: Repo, named: str | None) -> Deploy:
    clone = Clone(repo.path)
    tip = clone.fetch(repo.base)
    commit = tip if named in (None, repo.base) else clone.commit(named or "")
    if commit is None:
        raise InvalidError("unknown_commit", f"{named} is no commit in {repo.path}")
    if not clone.contains(tip, commit):
        raise RefusedError("not_merged", f"{commit[:12]} is not merged into {repo.base} on the remote")
    waiting = reviews.undeployed(session.board, repo.name)
    return Deploy(repo.name, commit, tuple(row for row, merged in waiting.items() if clone.contains(commit, merged)))
