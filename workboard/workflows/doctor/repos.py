"""Checks of each repository: its clone, its forge, and the worktrees that takes have left."""

import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from workboard.adapters.forge.address import token_variables
from workboard.adapters.git.clone import REMOTE, Clone
from workboard.adapters.git.command import git, try_git
from workboard.adapters.host.processes import machine_name
from workboard.board import leases
from workboard.core import state
from workboard.core.errors import WorkboardError
from workboard.core.forge import ForgeDeniedError, HostedForge
from workboard.core.roster.model import Repo
from workboard.workflows.doctor.findings import Diagnosis, edit_roster, failed, guarded, ok, warning
from workboard.workflows.work import forges
from workboard.workflows.work.session import Session

_OLDEST_GIT = (2, 39)  # for `merge-tree --stdin`
_REMOTE_TIMEOUT = 30
_NO_SUCH_REF = 2  # from `git ls-remote --exit-code`


def check_clones(session: Session) -> Iterator[Diagnosis]:
    if session.roster.repos and not shutil.which("git"):
        yield failed("git is not on PATH", "apt install git  # or: brew install git")
        return
    if session.roster.repos and (version := _git_version()) < _OLDEST_GIT:
        have, need = (".".join(map(str, each)) for each in (version, _OLDEST_GIT))
        yield warning(f"git is version {have}, and merging needs {need}", "apt install git  # or: brew install git")
    for repo in session.roster.repos.values():
        yield from guarded(_clone(session, repo), edit_roster(session), repo.name)


def check_forges(session: Session) -> Iterator[Diagnosis]:
    # A forge's client keeps a cache in the state folder, so it is given a throwaway one.
    with tempfile.TemporaryDirectory(prefix="workboard-doctor-") as home:
        apart = Session(session.settings._replace(home=Path(home)))
        for repo in filter(forges.is_hosted, session.roster.repos.values()):
            yield from guarded(_forge(apart, repo), edit_roster(session), repo.name)


def check_worktrees(session: Session) -> Iterator[Diagnosis]:
    known = leases.leftovers(session.board, machine_name())
    present = [each for each in known if each.path.is_dir()]
    for each in known:
        if each.holder and each.made and not each.path.is_dir():
            fix = shlex.join(["work-task", "take", *map(str, each.rows), "--as", each.holder])
            yield failed(f"{each.path} is gone, and {each.holder} holds a lease on it; restore it in that seat", fix)
    if finished := [each for each in present if not each.holder and not each.unfinished]:
        yield warning(f"worktrees of finished rows: {len(finished)}", "workboard cleanup")
    accounted = {each.path.resolve() for each in present}
    for root, repo in _roots(session).items():
        for folder in sorted(root.iterdir()) if root.is_dir() else ():
            if (folder / ".git").is_file() and folder.resolve() not in accounted:
                # Without --force, git refuses to remove one with uncommitted work, and it keeps the branch.
                fix = _git(folder if repo is None else repo.path, "worktree", "remove", str(folder))
                yield warning(f"{folder} is an orphan: the board knows no lease that made it", fix)


def _clone(session: Session, repo: Repo) -> Iterator[Diagnosis]:
    if not repo.path.exists():
        fix = shlex.join(["git", "clone", repo.review.forge_url or "URL", str(repo.path)])
        yield failed(f"{repo.name}: there is no clone at {repo.path}", fix)
        return
    git_dir = Clone(repo.path).git_dir
    if not try_git(git_dir, "remote", "get-url", REMOTE).ok:
        yield failed(f"{repo.name}: the clone has no remote {REMOTE}", _git(repo.path, "remote", "add", REMOTE, "URL"))
        return
    if try_git(git_dir, "config", "--local", "--type=bool", f"remote.{REMOTE}.mirror").stdout.strip() == "true":
        unset = _git(repo.path, "config", "--unset", f"remote.{REMOTE}.mirror")
        track = _git(repo.path, "config", f"remote.{REMOTE}.fetch", f"+refs/heads/*:refs/remotes/{REMOTE}/*")
        message = "the clone is a --mirror, where an agent's `git push` is refused or overwrites every branch"
        yield failed(f"{repo.name}: {message}", f"{unset} && {track}")
        return
    found = try_git(repo.path, "ls-remote", "--exit-code", REMOTE, f"refs/heads/{repo.base}", timeout=_REMOTE_TIMEOUT)
    if found.ok:
        yield ok(f"{repo.name}: {repo.path}")
    elif found.code == _NO_SUCH_REF:
        yield failed(f"{repo.name}: {REMOTE} has no branch {repo.base}, the roster's base", edit_roster(session))
    else:
        fix = _git(repo.path, "remote", "set-url", REMOTE, "URL")
        yield failed(f"{repo.name}: can't read {REMOTE}: {found.complaint}", fix)


def _forge(session: Session, repo: Repo) -> Iterator[Diagnosis]:
    """Make the reads that a merge makes. A valid token may still not see this repository, or its checks."""
    address, forge = forges.address_of(repo), forges.hosted_forge(session, repo)
    variables = token_variables(address, repo.review.token_env)
    new_token = f"export {variables[0]}=TOKEN"
    try:
        forge.open_pulls()
        account = _account(forge, repo)
        faults = [*_settings(forge, repo, account, edit_roster(session), new_token), *_checks(forge, repo, new_token)]
    except ForgeDeniedError as error:
        fix = "export SSL_CERT_FILE=FILE" if error.code == "forge_certificate" else new_token
        yield failed(f"{repo.name}: {error.with_hint}", fix)
    else:
        yield from faults or [ok(f"{repo.name}: {address.url}" + f", as {account}" * bool(account))]


def _account(forge: HostedForge, repo: Repo) -> str | None:
    """The token's login. It is needed only to know whose verdicts count, which the roster can say instead."""
    try:
        return forge.account()
    except ForgeDeniedError as denied:
        if repo.review.trusted_accounts:
            return None
        denied.hint += " If the token is an App's, set trusted_accounts in the roster."
        raise


def _settings(forge: HostedForge, repo: Repo, account: str | None, edit: str, new_token: str) -> Iterator[Diagnosis]:
    address, settings = forges.address_of(repo), forge.settings()
    if settings.slug.lower() != address.slug.lower():
        message = f"{address.slug} is now {settings.slug}; give that name in forge_url or the clone's origin"
        yield warning(f"{repo.name}: {message}", edit)
    if settings.archived:
        yield failed(f"{repo.name}: {address.url} is archived, and takes no changes", edit)
    elif settings.can_push is False and account and not account.endswith("[bot]"):  # Apps are always shown none
        yield warning(f"{repo.name}: {account} may not write to {address.url}, so can't merge there", new_token)
    if repo.review.merge_method not in settings.merge_methods:
        allowed = " or ".join(settings.merge_methods) or "others"
        yield failed(f"{repo.name}: merge_method is {repo.review.merge_method}, and the forge allows {allowed}", edit)


def _checks(forge: HostedForge, repo: Repo, new_token: str) -> Iterator[Diagnosis]:
    tip = None
    with suppress(WorkboardError):  # the check of the clone reports that
        tip = Clone(repo.path).remote_branches().get(repo.base)
    if tip:
        forge.checks(tip)
        if hidden := forge.hidden_checks(tip):
            yield warning(f"{repo.name}: the token can't see {hidden}", new_token)


def _git_version() -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]+", git(Path("/"), "version"))[:2]))


def _roots(session: Session) -> dict[Path, Repo | None]:
    """The folders that hold worktrees, those of repositories that have left the roster included."""
    home = session.settings.home
    roots: dict[Path, Repo | None] = dict.fromkeys(sorted(state.worktrees(home).glob("*")))
    return roots | {repo.worktree_root(home): repo for repo in session.roster.repos.values()}


def _git(folder: Path, *args: str) -> str:
    return shlex.join(["git", "-C", str(folder), *args])
