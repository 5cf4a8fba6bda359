"""The folder that Postgres owns: making its data, and starting and finding the processes that run in it.

Each program started here inherits an open, flocked descriptor of the folder, and hands it on to its own children.
That does two jobs. The lock is held exactly while any of them lives, which a pid file can't tell after a reboot. And
the unprivileged user who stands in for root reaches the folder through /proc, though every folder above is shut to it.
"""

import fcntl
import locale
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from workboard.board.location import DATABASE, PORT, ROLE
from workboard.board.server.account import nss_wrapper_env, owner_of
from workboard.core.errors import UnavailableError
from workboard.core.process import run

_INHERITED = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
_START_TIME_SLACK = 10
_TIMEOUT = 300

# The socket's folder is given relative to the data, so neither the length nor the letters of the path matter.
_SETTINGS = f"""
# workboard
listen_addresses = ''
port = {PORT}
unix_socket_directories = '..'
unix_socket_permissions = 0700
cluster_name = 'workboard'
max_connections = 300
idle_in_transaction_session_timeout = '60s'
jit = off
log_checkpoints = off
"""
_THROWAWAY_SETTINGS = "fsync = off\nfull_page_writes = off\n"


class Cluster(NamedTuple):
    """`folder` holds the socket and the data folder."""

    folder: Path
    log: Path

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @property
    def pid_file(self) -> Path:
        return self.data / "postmaster.pid"

    def spawn(self, argv: Sequence[str | Path], *, data: Path) -> subprocess.Popen[bytes]:
        """Start the server, detached from the caller's terminal."""
        with self.command(argv, data) as (argv, options), self.log.open("ab") as log:
            return subprocess.Popen(
                argv, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True, **options
            )

    @contextmanager
    def command(
        self, argv: Sequence[str | Path], data: Path, env: Mapping[str, str] = {}
    ) -> Iterator[tuple[Sequence[str | Path], dict[str, Any]]]:
        """Yield the words and options that run a Postgres program on `data`, without our locale or PG* variables."""
        account = owner_of(self.folder)
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            if not account.is_caller:
                # The shell's pid becomes the program's, so the path that Postgres reports is true for others too.
                argv = ["/bin/sh", "-c", f'PGDATA=/proc/$$/fd/{descriptor}/{data.name} exec "$@"', "sh", *argv]
            env = {**inherited, "LC_ALL": "C", "TZ": "UTC", "PGDATA": str(data), **env}
            yield argv, {"cwd": "/", "env": env, "pass_fds": [descriptor], "umask": 0o077, **account.switch}
        finally:
            os.close(descriptor)

    def in_use(self) -> bool:
        """Whether anything started here still lives: the server, a backend that outlived it, or initdb."""
        try:
            descriptor = os.open(self.folder, os.O_RDONLY)
        except FileNotFoundError:
            return False
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        finally:
            os.close(descriptor)
        return False

    def postmaster(self) -> psutil.Process | None:
        """The server's main process. None if the pid file is missing, or names what is now another process."""
        try:
            lines = self._pid_lines()
            process, started_at = psutil.Process(int(lines[0])), int(lines[2])
            if process.name() not in ("postgres", "postmaster") or process.status() == psutil.STATUS_ZOMBIE:
                return None
            # A server that someone started with pg_ctl holds no lock, and is known by its start time.
            if self.in_use() or (abs(process.create_time() - started_at) < _START_TIME_SLACK and self._hosts(process)):
                return process
        except (IndexError, ValueError, OverflowError, psutil.Error):
            pass
        return None

    def has_started(self) -> bool:
        return b"ready" in map(bytes.strip, self._pid_lines())

    def _pid_lines(self) -> list[bytes]:
        try:
            return self.pid_file.read_bytes().splitlines()
        except FileNotFoundError:
            return []

    def _hosts(self, process: psutil.Process) -> bool:
        """A copy of a live state folder has the original's pid file, and must not stop or adopt that server."""
        try:
            return self.data.samefile(process.cwd())
        except (OSError, psutil.AccessDenied):
            return True

    def log_tail(self) -> str:
        """The end of the log on one line, for an error message."""
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - 2000))
            lines = [line.strip() for line in log.read().decode(errors="replace").splitlines() if line.strip()]
        return " ".join(lines[-4:])[-600:]


def make_data_folder(cluster: Cluster, binaries: Path, *, durable: bool) -> None:
    """Run initdb in a draft folder and rename it, so that the data is there whole or not at all."""
    draft = cluster.folder / "draft"
    shutil.rmtree(draft, ignore_errors=True)
    initdb: list[str | Path] = [
        binaries / "initdb",
        f"--username={ROLE}",
        "--auth-local=trust",  # the socket's permissions are the guard
        "--auth-host=reject",
        "--encoding=UTF8",
        "--locale=C",  # a sort order that no upgrade of libc can change under an index
        f"--lc-ctype={_unicode_locale()}",
        *([] if durable else ["--no-sync"]),
    ]
    env = nss_wrapper_env(owner_of(cluster.folder), cluster.folder)
    _run(cluster, initdb, draft, env)
    with (draft / "postgresql.conf").open("a", encoding="utf-8") as file:
        file.write(_SETTINGS if durable else _SETTINGS + _THROWAWAY_SETTINGS)
        file.flush()
        os.fsync(file.fileno())
    single_user: list[str | Path] = [binaries / "postgres", "--single", "-c", "exit_on_error=on", "postgres"]
    _run(cluster, single_user, draft, env, stdin=f"CREATE DATABASE {DATABASE}\n")
    draft.rename(cluster.data)


def _run(cluster: Cluster, argv: Sequence[str | Path], draft: Path, env: Mapping[str, str], *, stdin: str = "") -> None:
    with cluster.command(argv, draft, env) as (argv, options):
        done = run(argv, stdin=stdin, timeout=_TIMEOUT, own_group=True, **options)
    if not done.ok:
        raise UnavailableError(
            "server_failed",
            f"can't create the private server in {cluster.folder}: {done.complaint}",
            "Fix that and run `workboard init` again, or use `workboard init --url`.",
        )


def _unicode_locale() -> str:
    """Pick a UTF-8 locale, if there is one: search folds the case of letters beyond ASCII only under one."""
    before = locale.setlocale(locale.LC_CTYPE)
    for name in ("C.UTF-8", "en_US.UTF-8"):
        try:
            locale.setlocale(locale.LC_CTYPE, name)
        except locale.Error:
            continue
        locale.setlocale(locale.LC_CTYPE, before)
        return name
    return "C"
