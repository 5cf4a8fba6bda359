"""`workboard doctor`: check every part that the fleet depends on, change nothing, and say how to fix it."""

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from workboard.adapters.forge.address import token_variables
from workboard.adapters.git.clone import REMOTE, Clone
from workboard.adapters.git.command import git, try_git
from workboard.adapters.host.processes import machine_name
from workboard.adapters.terminal.tmux import Tmux
from workboard.board import leases, location, rosters, schema
from workboard.board.connection import ServerFullError
from workboard.board.server.facts import read_facts
from workboard.board.server.private import PrivateServer
from workboard.core import state
from workboard.core.budget import Account
from workboard.core.errors import InvalidError, UnavailableError, WorkboardError
from workboard.core.forge import ForgeDeniedError, HostedForge
from workboard.core.quota import DEFAULT_ACCOUNT
from workboard.core.roster.model import Repo, Seat
from workboard.core.roster.vendor import Vendor
from workboard.core.settings import Settings
from workboard.core.text import some
from workboard.core.units import to_second
from workboard.vendors import hook_settings
from workboard.vendors.config_files import FileEdits
from workboard.vendors.environment import launch_command, vendor_environment
from workboard.vendors.program import Program, programs
from workboard.workflows.limits import meters
from workboard.workflows.setup import roster_sync
from workboard.workflows.work import forges
from workboard.workflows.work.session import Session

_OLDEST_GIT = (2, 39)  # for `merge-tree --stdin`
_REMOTE_TIMEOUT = 30
_NO_SUCH_REF = 2  # from `git ls-remote --exit-code`


class Severity(StrEnum):
    OK = "ok"
    WARNING = "warning"  # work goes on, with less than it could have
    FAILED = "failed"
    SKIPPED = "skipped"  # it needs a part that failed


class Diagnosis(NamedTuple):
    """One thing that a check found. `fix` is a shell command."""

    state: Severity
    message: str
    fix: str | None = None


def ok(message: str) -> Diagnosis:
    return Diagnosis(Severity.OK, message)


def warning(message: str, fix: str) -> Diagnosis:
    return Diagnosis(Severity.WARNING, message, fix)


def failed(message: str, fix: str) -> Diagnosis:
    return Diagnosis(Severity.FAILED, message, fix)


def guarded(findings: Iterable[Diagnosis], fix: str, subject: str = "") -> Iterator[Diagnosis]:
    """Yield the findings up to an error, and then the error as one more, so that the other checks still run."""
    try:
        yield from findings
    except (WorkboardError, OSError) as error:
        message = error.with_hint if isinstance(error, WorkboardError) else str(error)
        yield failed(f"{subject}: {message}" if subject else message, fix)


@dataclass(frozen=True)
class CheckResult:
    """A finding as `doctor` prints it. `mend`, a released key, is the command that fixes it."""

    check: str
    state: Severity
    message: str
    mend: str | None


def examine(settings: Settings) -> list[CheckResult]:
    """Run the checks in order. One that needs a part which failed is skipped."""
    report = _Results()
    if report.run("server", check_server(settings), "workboard init"):
        settings = settings._replace(url=location.board_url(settings))  # a server named by URL is never restarted
    with Session(settings) as session:
        edit = edit_roster(session)
        report.run("schema", check_schema(session), "workboard db upgrade", needs=["server"])
        roster_loads = report.run("roster", check_roster(session), edit)
        report.run("clones", check_clones(session), edit, needs=["roster"])
        report.run("tmux", check_tmux(session), "export WORKBOARD_TMUX_SOCKET=PATH", needs=["roster"])
        report.run("hooks", check_hooks(session), edit, needs=["roster"])
        report.run("meters", check_meters(session), edit, needs=["roster"])
        report.run("forge", check_forges(session), edit, needs=["roster"])
        report.run("worktrees", check_worktrees(session), "workboard cleanup", needs=["schema", "roster"])
        if roster_loads and "schema" in report.passed:
            report.add("roster", guarded(check_roster_synced(session), "workboard roster sync"))
    return [check for checks in report.checks.values() for check in checks]


class _Results:
    def __init__(self) -> None:
        self.checks: dict[str, list[CheckResult]] = {}
        self.passed: set[str] = set()

    def run(self, name: str, findings: Iterable[Diagnosis], fix: str, *, needs: Iterable[str] = ()) -> bool:
        """Run a check, unless one that it needs has failed, and say whether it passed. `fix` is for any error in it."""
        if lacking := [part for part in needs if part not in self.passed]:
            self.add(name, [Diagnosis(Severity.SKIPPED, f"it needs the {' and the '.join(lacking)}")])
            return False
        self.add(name, list(guarded(findings, fix)) or [ok("nothing to report")])
        if all(check.state is not Severity.FAILED for check in self.checks[name]):
            self.passed.add(name)
        return name in self.passed

    def add(self, name: str, findings: Iterable[Diagnosis]) -> None:
        self.checks.setdefault(name, []).extend(CheckResult(name, *finding) for finding in findings)


# The server, the schema and the roster, which the other checks stand on


def check_server(settings: Settings) -> Iterator[Diagnosis]:
    private = PrivateServer(settings.home)
    if not settings.url and location.recorded(settings.home) is None:
        yield failed(f"no board is set up in {settings.home}", "workboard init")
    elif not location.is_private(settings):
        yield from guarded(_reach(settings), "export WORKBOARD_URL=URL" if settings.url else "workboard init --url URL")
    elif not private.exists:
        fix = "workboard init && workboard db restore FILE"
        yield failed(f"the private server's data is gone from {private.cluster.data}", fix)
    elif private.pid is None:
        yield failed("the private server is stopped", "workboard db start")
    else:
        yield from guarded(_reach(settings), "workboard db stop && workboard db start")


def check_schema(session: Session) -> Iterator[Diagnosis]:
    found = schema.status(location.board_url(session.settings))
    if not found.level:
        yield failed("this database holds no board", "workboard init  # or: workboard db restore FILE")
    elif found.stale:
        yield failed(f"it is at level {found.level}, but its SQL is not this program's", "workboard db upgrade")
    elif not found.current:
        yield failed(f"it is at level {found.level}, and this program needs {found.wanted}", "workboard db upgrade")
    else:
        session.board.query("select from workboard.board limit 1")
        yield ok(f"level {found.level}" + ", newer than this program" * (found.level > found.wanted))


def check_roster(session: Session) -> Iterator[Diagnosis]:
    path = session.settings.roster_path
    if not os.path.lexists(path):
        yield failed(f"there is no roster at {path}", "workboard init")
        return
    warnings = roster_sync.check(session)
    yield ok(f"{path}; seats: {len(session.roster.seats)}, repositories: {len(session.roster.repos)}")
    yield from (warning(message, edit_roster(session)) for message in warnings)


def check_roster_synced(session: Session) -> Iterator[Diagnosis]:
    if differences := rosters.differences(session.board, session.roster):
        yield failed(f"the board's copy differs from the file in {some(differences)}", "workboard roster sync")


def edit_roster(session: Session) -> str:
    return f"${{EDITOR:-vi}} {shlex.quote(str(session.settings.roster_path))}"


def _reach(settings: Settings) -> Iterator[Diagnosis]:
    try:
        facts = read_facts(location.board_url(settings))
    except ServerFullError as error:
        yield failed(error.with_hint, "workboard db status  # once some clients have closed")
        return
    except UnavailableError as error:
        raise UnavailableError(error.code, error.message) from None  # its hint is to run a check like this one
    facts.check()
    yield ok(f"Postgres {facts.major}, {'the private server' if location.is_private(settings) else facts.address}")


# What the agents on this machine need: tmux, their programs, hooks and quota meters


def check_tmux(session: Session) -> Iterator[Diagnosis]:
    seats = _agents_here(session)
    if not seats:
        return
    if not shutil.which("tmux"):
        yield failed("tmux is not on PATH", "apt install tmux  # or: brew install tmux")
        return
    yield ok(f"seats with a pane: {len(Tmux(session.settings.tmux_socket).panes())}")
    for vendor, _, env in _programs_here(session):
        if vendor.command and not shutil.which(command := launch_command(vendor)[0], path=env.get("PATH")):
            yield warning(f"{vendor.name} seats can't be launched: {command} is not on PATH", edit_roster(session))


def check_hooks(session: Session) -> Iterator[Diagnosis]:
    checked = set()  # several vendors may be one program with one config folder
    for vendor, program, env in _programs_here(session):
        if (path := program.config_files(env).hooks) not in checked:
            checked.add(path)
            fix = f"${{EDITOR:-vi}} {shlex.quote(str(path))} && workboard setup {vendor.name}"
            yield from guarded(_hooks(vendor.name, program, path), fix, vendor.name)


def check_meters(session: Session) -> Iterator[Diagnosis]:
    seats = _agents_here(session)
    for account in meters.accounts(seats):
        meter = session.roster.vendor(account.vendor).meter
        found = meters.read(session, account, seats)
        if meter.unmetered:
            yield ok(f"{account}: unmetered")
        elif found is None:
            yield warning(f"{account} has no meter, so it needs a figure set by hand", _set_by_hand(account))
        elif found.problem and meter.usage_command:
            yield failed(f"{account}: {found.problem}", edit_roster(session))
        elif not found.samples:
            yield warning(f"{account}: {found.problem or 'no reading yet'}", _set_by_hand(account))
        else:
            yield ok(f"{account}: {found.source}, data from {to_second(found.samples[-1].data_at)}")


def _agents_here(session: Session) -> list[Seat]:
    return [seat for seat in session.roster.seats.values() if not seat.is_human and seat.host is None]


def _programs_here(session: Session) -> Iterator[tuple[Vendor, Program, dict[str, str]]]:
    """Yield each vendor with seats on this machine and hooks to set up, its program, and its agents' environment."""
    for vendor in map(session.roster.vendor, sorted({seat.vendor for seat in _agents_here(session)})):
        if program := programs().get(vendor.profile):
            yield vendor, program, vendor_environment(session.settings, vendor)


def _hooks(vendor: str, program: Program, path: Path) -> Iterator[Diagnosis]:
    try:
        with FileEdits().editing(path) as draft, draft.as_table(comments=program.allows_comments) as table:
            hooked = hook_settings.hooked_programs(table)
    except InvalidError as error:
        raise InvalidError(error.code, error.message) from None  # its hint is for a command that writes
    fix = f"workboard setup {vendor}"
    if gone := sorted({command for command in hooked.values() if not shutil.which(command)}):
        yield failed(f"{vendor}: its hooks run {gone[0]}, which is gone", fix)
    elif missing := [event for event in program.events if event not in hooked]:
        which = f" for {', '.join(missing)}" if hooked else ""
        yield warning(f"{vendor}: {path} has no workboard hooks{which}", fix)
    else:
        yield ok(f"{vendor}: {path}")


def _set_by_hand(account: Account) -> str:
    named = [] if account.name == DEFAULT_ACCOUNT else ["--account", account.name]
    return shlex.join(["workboard", "budget", "set", account.vendor, "PERCENT", *named])


# Each repository: its clone, its forge, and the worktrees that takes have left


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
