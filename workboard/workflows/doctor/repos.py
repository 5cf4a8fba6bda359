"""Checks of each repository: its clone, its forge, and the worktrees that takes have left."""

import shlex
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from workboard.adapters.forge.address import token_variables
from workboard.adapters.git.clone import REMOTE, Clone
from workboard.adapters.git.command import try_git
from workboard.adapters.host.processes import machine_name
from workboard.board import leases
from workboard.core import state
from workboard.core.forge import ForgeDeniedError
from workboard.core.roster.model import Repo
from workboard.workflows.doctor.board import edit_roster
from workboard.workflows.doctor.findings import Finding, failed, guarded, ok, warning
from workboard.workflows.work import forges
from workboard.workflows.work.session import Session

_REMOTE_TIMEOUT = 30
_NO_SUCH_REF = 2  # from `git ls-remote --exit-code`


def check_clones(session: Session) -> Iterator[Finding]:
    if session.roster.repos and not shutil.which("git"):
        yield failed("git is not on PATH", "apt install git  # or: brew install git")
        return
    for repo in session.roster.repos.values():
        yield from guarded(_clone(session, repo), edit_roster(session), repo.name)


def check_forges(session: Session) -> Iterator[Finding]:
    # A forge's client keeps a cache in the state folder, so it is given a throwaway one.
    with tempfile.TemporaryDirectory(prefix="workboard-doctor-") as home:
        apart = Session(session.settings._replace(home=Path(home)))
        for repo in filter(forges.is_hosted, session.roster.repos.values()):
            yield from guarded(_forge(apart, repo), edit_roster(session), repo.name)


def check_worktrees(session: Session) -> Iterator[Finding]:
    known = leases.leftovers(session.board, machine_name())
    present = [each for each in known if each.path.is_dir()]
    for each in known:
        if each.holder and each.made and not each.path.is_dir():
            mend = shlex.join(["work-task", "take", *map(str, each.rows), "--as", each.holder])
            yield failed(f"{each.path} is gone, and {each.holder} holds a lease on it; mend it in that seat", mend)
    if finished := [each for each in present if not each.holder and not each.unfinished]:
        yield warning(f"worktrees of finished rows: {len(finished)}", "workboard cleanup")
    accounted = {each.path.resolve() for each in present}
    for root, repo in _roots(session).items():
        for folder in sorted(root.iterdir()) if root.is_dir() else ():
            if (folder / ".git").is_file() and folder.resolve() not in accounted:
                # Without --force, git refuses to remove one with uncommitted work, and it keeps the branch.
                mend = _git(folder if repo is None else repo.path, "worktree", "remove", str(folder))
                yield warning(f"{folder} is an orphan: the board knows no lease that made it", mend)


def _clone(session: Session, repo: Repo) -> Iterator[Finding]:
    if not repo.path.exists():
        mend = shlex.join(["git", "clone", repo.review.forge_url or "URL", str(repo.path)])
        yield failed(f"{repo.name}: there is no clone at {repo.path}", mend)
        return
    git_dir = Clone(repo.path).git_dir
    if not try_git(git_dir, "remote", "get-url", REMOTE).ok:
        yield failed(f"{repo.name}: the clone has no remote {REMOTE}", _git(repo.path, "remote", "add", REMOTE, "URL"))
        return
    found = try_git(repo.path, "ls-remote", "--exit-code", REMOTE, f"refs/heads/{repo.base}", timeout=_REMOTE_TIMEOUT)
    if found.ok:
        yield ok(f"{repo.name}: {repo.path}")
    elif found.code == _NO_SUCH_REF:
        yield failed(f"{repo.name}: {REMOTE} has no branch {repo.base}, the roster's base", edit_roster(session))
    else:
        mend = _git(repo.path, "remote", "set-url", REMOTE, "URL")
        yield failed(f"{repo.name}: can't read {REMOTE}: {found.complaint}", mend)


def _forge(session: Session, repo: Repo) -> Iterator[Finding]:
    address, forge = forges.address_of(repo), forges.hosted_forge(session, repo)
    try:
        account = forge.account()
        forge.open_pulls()  # a valid token may still not see this repository
    except ForgeDeniedError as error:
        variables = token_variables(address, repo.review.token_env)
        mend = f"export {variables[0]}=TOKEN" if variables else edit_roster(session)
        yield failed(f"{repo.name}: {error.message}. {error.hint}", mend)
    else:
        yield ok(f"{repo.name}: {address.url}, as {account}")


def _roots(session: Session) -> dict[Path, Repo | None]:
    """The folders that hold worktrees, those of repositories that have left the roster included."""
    home = session.settings.home
    roots: dict[Path, Repo | None] = dict.fromkeys(sorted(state.worktrees(home).glob("*")))
    return roots | {repo.worktree_root(home): repo for repo in session.roster.repos.values()}


def _git(folder: Path, *args: str) -> str:
    return shlex.join(["git", "-C", str(folder), *args])
