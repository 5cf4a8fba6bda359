"""Run the autopilot as a service: a systemd user unit on Linux, a launchd agent on macOS.

The service is only `workboard autopilot run`, which starts the private Postgres and the seats. Those outlive it.
"""

import hashlib
import os
import plistlib
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from workboard.adapters.forge.address import USUAL_VARIABLES
from workboard.board.location import board_url
from workboard.core.errors import InvalidError, UnavailableError
from workboard.core.files import write_whole
from workboard.core.process import Finished, run, until
from workboard.core.settings import Settings
from workboard.vendors.environment import own_command
from workboard.vendors.program import programs
from workboard.workflows.work.session import Session

Command = tuple[str, ...]

# Not SSH_AUTH_SOCK, which is stale after a reboot, nor WORKBOARD_SEAT: the autopilot is no seat.
_PLAIN = ("LANG", "LC_ALL", "LC_CTYPE", "TMUX_TMPDIR", "XDG_CONFIG_HOME")
_SECRET = ("WORKBOARD_URL", "PGPASSWORD", *USUAL_VARIABLES)
_LOOKS_LIKE_A_KEY = ("_API_KEY", "_AUTH_TOKEN", "_OAUTH_TOKEN")
_TIMEOUT = 120  # systemd gives a service 90 seconds to stop

_UNIT = """\
# Written by `workboard service install`, which replaces it. To add settings: systemctl --user edit {name}

[Unit]
Description=workboard autopilot
StartLimitIntervalSec=0

[Service]
ExecStart={program} autopilot run
{environment}
EnvironmentFile={secrets}
Restart=always
RestartSec=10
# tmux, the agents and Postgres start in this unit's cgroup. Stopping the autopilot must leave them running,
KillMode=process
# and one agent that runs out of memory must not stop the autopilot.
OOMPolicy=continue

[Install]
WantedBy=default.target
"""


@dataclass(frozen=True)
class ServiceChange:
    """The files written or removed, and the commands left to run because the service manager failed."""

    name: str
    files: tuple[Path, ...]
    left: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()


@dataclass(frozen=True)
class ServiceStatus:
    name: str
    path: Path
    installed: bool
    running: bool
    starts_by_itself: bool
    log: str
    warnings: tuple[str, ...]


class _Failures(NamedTuple):
    commands: tuple[str, ...] = ()  # as a person would type them
    reasons: tuple[str, ...] = ()


class _Report(NamedTuple):
    running: bool = False
    starts_by_itself: bool = False
    warnings: tuple[str, ...] = ()


def install(session: Session, also: Sequence[str] = ()) -> ServiceChange:
    """Write the service and start it, with the caller's board, PATH and forge tokens, and the variables in `also`."""
    board_url(session.settings)  # with no board, the service could only fail over and over
    plain, secret = _plain_variables(session.settings), _secret_variables(session, also)
    manager = _manager(session.settings)
    try:
        manager.write(own_command("workboard"), plain, secret)
    except OSError as error:
        raise InvalidError("cannot_write", f"can't write {manager.path}: {error.strerror}") from None
    left, failures = manager.start()
    unsaved = [name for name in sorted(os.environ) if name.endswith(_LOOKS_LIKE_A_KEY) and name not in secret]
    notes = [f"the service won't have {name}. If the agents need it, add: --env {name}" for name in unsaved]
    return ServiceChange(manager.name, manager.files, left, (*failures, *notes), (*plain, *secret))


def uninstall(settings: Settings) -> ServiceChange:
    """Stop the autopilot and remove the service. Seats, Postgres and lingering stay as they are."""
    manager = _manager(settings)
    if not (files := tuple(path for path in manager.files if path.exists())):
        return ServiceChange(manager.name, ())
    left, failures = manager.stop()
    for path in files:
        path.unlink()
    manager.forget()
    return ServiceChange(manager.name, files, left, failures)


def status(settings: Settings) -> ServiceStatus:
    manager = _manager(settings)
    installed = manager.path.exists()
    running, by_itself, warnings = manager.ask() if installed else _Report()
    return ServiceStatus(manager.name, manager.path, installed, running, by_itself, manager.log, warnings)


def _plain_variables(settings: Settings) -> dict[str, str]:
    names = (*_PLAIN, *(program.folder_variable for program in programs().values()))
    found = {name: os.environ[name] for name in names if os.environ.get(name)}
    found |= {
        "PATH": os.pathsep.join(str(Path(folder).absolute()) for folder in os.get_exec_path() if folder),
        "WORKBOARD_HOME": str(settings.home),
        "WORKBOARD_ROSTER": str(settings.roster_path),
    }
    # Inside tmux, commands go to the server that TMUX names.
    socket = settings.tmux_socket or Path(os.environ.get("TMUX", "default").rsplit(",", 2)[0] or "default")
    if settings.tmux_socket or socket.name != "default":
        found["WORKBOARD_TMUX_SOCKET"] = str(socket)
    return _printable(found)


def _secret_variables(session: Session, also: Sequence[str]) -> dict[str, str]:
    for name in also:
        if not (re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name in os.environ):
            shown = name.partition("=")[0]
            raise InvalidError("bad_variable", f"--env {shown}: give only the name of a variable that is exported")
    tokens = [repo.review.token_env for repo in session.roster.repos.values() if repo.review.token_env]
    found = {name: os.environ[name].strip() for name in (*_SECRET, *tokens) if os.environ.get(name)}
    return _printable(found | {name: os.environ[name] for name in also})


def _printable(variables: dict[str, str]) -> dict[str, str]:
    for name, value in variables.items():
        if not value.isprintable():
            raise InvalidError("bad_variable", f"a service can't be given {name}: it has a character that won't print")
    return variables


def _manager(settings: Settings) -> "_Systemd | _Launchd":
    """Pick this system's manager. Each state folder has its own service, so that a second board replaces nothing."""
    name, home = "workboard-autopilot", settings.home.resolve()
    if home != Settings.from_env({}).home.resolve():
        name += "-" + hashlib.sha256(os.fsencode(home)).hexdigest()[:8]
    return _Launchd(name) if sys.platform == "darwin" else _Systemd(name)


class _Systemd:
    def __init__(self, name: str) -> None:
        self.name = f"{name}.service"
        self.path = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd/user" / self.name
        self.secrets = self.path.with_suffix(".env")  # any user can ask systemd for a unit's Environment= lines
        self.files: tuple[Path, ...] = (self.path, self.secrets)
        self.log = f"journalctl --user -u {self.name}"

    def write(self, program: Path, plain: Mapping[str, str], secret: Mapping[str, str]) -> None:
        if re.search(r"""["'\\]""", str(program)):
            message = f"systemd runs no program with a quote or backslash in its path: {program}"
            raise InvalidError("bad_path", message, "Install workboard in another folder.")
        unit = _UNIT.format(
            name=self.name,
            program=self._word(str(program)),  # systemd expands no `$` in the program's path, nor in Environment=
            environment="\n".join(f"Environment={self._word(f'{name}={value}')}" for name, value in plain.items()),
            secrets=_escaped(str(self.secrets), "\\*?[{").replace("%", "%%"),  # a glob, which takes no quotes
        )
        values = {name: _escaped(value, '\\"`$') for name, value in secret.items()}
        write_whole(self.secrets, "".join(f'{name}="{value}"\n' for name, value in values.items()))
        write_whole(self.path, unit, mode=0o644)

    def start(self) -> _Failures:
        return _run_each(
            self._command("daemon-reload"),
            self._command("enable", self.name),
            self._command("restart", self.name),
            # Without lingering, a user's services run only between their login and their logout.
            *([] if self._lingers() else [("loginctl", "enable-linger", str(os.getuid()))]),
        )

    def stop(self) -> _Failures:
        return _run_each(self._command("stop", self.name), self._command("disable", self.name))

    def forget(self) -> None:
        _try(self._command("daemon-reload"))

    def ask(self) -> _Report:
        shown = _try(self._command("show", "--property=ActiveState,UnitFileState", self.name))
        if not shown.ok:
            return _Report(warnings=(f"can't ask systemd: {shown.complaint}",))
        lines = shown.stdout.split()
        running, enabled = "ActiveState=active" in lines, "UnitFileState=enabled" in lines
        if not self._lingers():
            return _Report(running, False, ("it runs only while you are logged in. Fix: loginctl enable-linger",))
        return _Report(running, enabled)

    @staticmethod
    def _lingers() -> bool:
        return _try(("loginctl", "show-user", str(os.getuid()), "--property=Linger")).stdout.strip() == "Linger=yes"

    @staticmethod
    def _command(*words: str) -> Command:
        return ("systemctl", "--user", *words)

    @staticmethod
    def _word(text: str) -> str:
        return '"' + _escaped(text, '\\"').replace("%", "%%") + '"'


class _Launchd:
    def __init__(self, name: str) -> None:
        self.name = f"local.{name}"
        self.path = Path.home() / "Library/LaunchAgents" / f"{self.name}.plist"
        self.files: tuple[Path, ...] = (self.path,)
        self.log = str(Path.home() / "Library/Logs" / f"{name}.log")
        self._domain = f"gui/{os.getuid()}"  # the login session, which has the keychain that agents sign in with
        self._target = f"{self._domain}/{self.name}"

    def write(self, program: Path, plain: Mapping[str, str], secret: Mapping[str, str]) -> None:
        agent = {
            "Label": self.name,
            "ProgramArguments": [str(program), "autopilot", "run"],
            "EnvironmentVariables": {**plain, **secret},
            "RunAtLoad": True,
            "KeepAlive": True,
            "AbandonProcessGroup": True,  # or launchd kills what is left of the group when the autopilot ends
            "ProcessType": "Interactive",  # or the agents inherit limits on processor and disk
            "StandardOutPath": self.log,
            "StandardErrorPath": self.log,
        }
        Path(self.log).parent.mkdir(parents=True, exist_ok=True)
        write_whole(self.path, plistlib.dumps(agent).decode(), mode=0o600)

    def start(self) -> _Failures:
        # `bootout` returns before the job has gone, and until it has, `bootstrap` fails.
        if _try(("launchctl", "bootout", self._target)).ok:
            until(lambda: not self._print().ok, 30, pause=0.2)
        return _run_each(
            ("launchctl", "enable", self._target), ("launchctl", "bootstrap", self._domain, str(self.path))
        )

    def stop(self) -> _Failures:
        return _run_each(("launchctl", "bootout", self._target)) if self._print().ok else _Failures()

    def forget(self) -> None:
        """launchd keeps nothing of a job that was booted out."""

    def ask(self) -> _Report:
        shown = self._print()
        if not shown.ok:
            return _Report(warnings=(f"launchd doesn't have it: {shown.complaint}",))
        return _Report("state = running" in shown.stdout, starts_by_itself=True)

    def _print(self) -> Finished:
        return _try(("launchctl", "print", self._target))


def _run_each(*commands: Command) -> _Failures:
    """Run every command, whether or not an earlier one failed."""
    failed = {command: done for command in commands if not (done := _try(command)).ok}
    reasons = dict.fromkeys(f"{command[0]} failed: {done.complaint}" for command, done in failed.items())
    return _Failures(tuple(map(shlex.join, failed)), tuple(reasons))


def _try(command: Command) -> Finished:
    try:
        return run(command, timeout=_TIMEOUT)
    except UnavailableError as error:
        return Finished(127, "", error.message)


def _escaped(text: str, special: str) -> str:
    return "".join(f"\\{character}" if character in special else character for character in text)
