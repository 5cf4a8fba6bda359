"""Creating, starting, stopping and removing the private server of one state folder."""

import fcntl
import locale
import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from psycopg.pq import PGconn, Ping

from workboard.board import location
from workboard.board.location import DATABASE, PORT, ROLE
from workboard.board.server import account, binaries
from workboard.board.server.account import nss_wrapper_env, owner_of
from workboard.core import state
from workboard.core.errors import InvalidError, UnavailableError
from workboard.core.files import locked, read_end
from workboard.core.process import run, until
from workboard.core.text import last_lines

_LOCK_WAIT = 300
_WAIT = 120
_ANSWER_WAIT = 10
_LOG_LIMIT = 10_000_000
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


class PrivateServer:
    """The Postgres server in a state folder. Call `create`, `start`, `stop` and `remove` inside `lock()`."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.folder = state.postgres(home)
        self.cluster = Cluster(state.cluster(home), log=self.folder / "server.log")
        # Seats restart the server too, and their PATH need not lead to the programs that made it.
        self.binaries_link = self.folder / "bin"
        # There from `db stop` until the next start: the data folder looks the same after a machine's shutdown.
        self.stop_note = self.folder / "stopped"

    @property
    def url(self) -> str:
        return location.private_url(self.home)

    @property
    def exists(self) -> bool:
        return self.cluster.data.is_dir()

    @property
    def pid(self) -> int | None:
        """The server's main process, if it runs."""
        postmaster = self.cluster.postmaster()
        return postmaster.pid if postmaster else None

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Let one process at a time set up this state folder. An OSError inside becomes a clear error."""
        try:
            with locked(state.setup_lock(self.home), wait=_LOCK_WAIT):
                yield
        except OSError as error:
            raise InvalidError(
                "bad_home",
                f"can't use {error.filename or self.home}: {error.strerror}",
                "Fix that, or set WORKBOARD_HOME to a folder of your own.",
            ) from None

    def create(self, *, durable: bool = True) -> None:
        """Make the data folder, which must not exist. Without `durable`, a power cut may corrupt it."""
        owner = account.for_new_server()
        programs = binaries.find(owner)
        self._wait_until(lambda: not self.cluster.in_use(), "an earlier initdb to end")
        try:
            for folder in (self.folder, self.cluster.folder):
                folder.mkdir(mode=0o700, exist_ok=True)
                folder.chmod(0o700)
            self._hand_over(owner)
            _link(self.binaries_link, programs)
            _make_data_folder(self.cluster, programs, durable=durable)
        except BaseException:
            if not self.exists:
                self.remove()
            raise

    def binaries(self) -> Path:
        """The folder of Postgres programs whose version matches the data."""
        major = (self.cluster.data / "PG_VERSION").read_text(errors="replace").strip()
        if not major.isdecimal():
            raise UnavailableError("server_failed", f"{self.cluster.data}/PG_VERSION is damaged", "Restore a backup.")
        return binaries.find(account.owner_of(self.cluster.folder), major=int(major), first=[self.binaries_link])

    def start(self) -> bool:
        """Return once the server answers: True if it had to be started."""
        if not self.exists:
            raise UnavailableError(
                "server_missing",
                f"the private server's data is gone from {self.cluster.data}",
                "Put it back, or run `workboard init` for a new, empty board.",
            )
        self.stop_note.unlink(missing_ok=True)
        if link := location.socket_link(self.home):
            link.parent.mkdir(mode=0o700, exist_ok=True)
            link.parent.chmod(0o700)
            _link(link, self.cluster.folder)
        if self._socket.exists():
            self._wait_until(lambda: self.cluster.has_started() or self._gone(), "the server to start or stop")
            self._wait_until(lambda: self._answers() or self._gone(), "the running server to answer", _ANSWER_WAIT)
            if not self._gone():
                return False
        self.stop()  # it may be running with its socket deleted
        self._launch()
        self._claim_socket()
        return True

    def stop(self) -> bool:
        """Return once every process has gone: True if the server was running. Open transactions are rolled back."""
        was_running = self.pid is not None

        def stopped() -> bool:
            # Asked at every poll, since a server that is only just starting has no pid file yet.
            if postmaster := self.cluster.postmaster():
                with suppress(psutil.NoSuchProcess):
                    postmaster.send_signal(signal.SIGINT)
            return self._gone()

        self._wait_until(stopped, "the server to stop")
        return was_running

    def remove(self) -> None:
        """Stop the server and delete it with all its data."""
        self.stop()
        if link := location.socket_link(self.home):
            link.unlink(missing_ok=True)
        if self.exists:
            self.cluster.data.rename(self.cluster.folder / "removed")  # a half-deleted one must not pass for a board
        shutil.rmtree(self.folder, ignore_errors=True)
        if location.recorded(self.home) == location.PRIVATE:
            state.board_url(self.home).unlink()

    @property
    def _socket(self) -> Path:
        return self.cluster.folder / f".s.PGSQL.{location.PORT}"

    def _hand_over(self, owner: account.ServerUser) -> None:
        if owner.is_caller:
            return
        try:
            os.chown(self.cluster.folder, owner.uid, owner.gid)
            self.cluster.folder.chmod(0o711)  # see `_claim_socket`; the folder above keeps other users out
        except OSError as error:
            raise InvalidError(
                "no_account",
                f"Postgres won't run as root, and user id {owner.uid} can't own {self.folder}: {error.strerror}",
                "Run workboard as an ordinary user, or use `workboard init --url`.",
            ) from None

    def _claim_socket(self) -> None:
        """Give root the socket: in an agent's sandbox it has lost its powers, and can open only what it owns."""
        if os.geteuid() == 0:
            os.lchown(self._socket, *account.owner_of(self.folder))  # not always root: sudo may restart a user's server

    def _launch(self) -> None:
        # Nothing of the old server lives, but Postgres would believe these files if their pid has been reused.
        for stale in (self.cluster.pid_file, Path(f"{self._socket}.lock")):
            stale.unlink(missing_ok=True)
        log = self.cluster.log
        if log.exists() and log.stat().st_size > _LOG_LIMIT:
            log.replace(log.with_suffix(".old.log"))
        process = self.cluster.spawn(self.binaries() / "postgres")
        self._wait_until(lambda: process.poll() is not None or self.cluster.has_started(), "the server to start")
        if process.returncode is not None:
            said = last_lines(read_end(log, 2000), 4)[-600:]
            raise UnavailableError("server_failed", f"the private server did not start: {said}", f"See {log}.")

    def _answers(self) -> bool:
        url = self.url
        with location.shielded(url):
            return PGconn.ping(f"{url}&connect_timeout=2".encode()) not in (Ping.REJECT, Ping.NO_RESPONSE)

    def _gone(self) -> bool:
        return not self.cluster.in_use() and self.cluster.postmaster() is None

    def _wait_until(self, condition: Callable[[], bool], what: str, seconds: float = _WAIT) -> None:
        if not until(condition, seconds):
            raise UnavailableError("timeout", f"waited {seconds:g}s for {what}", f"See {self.cluster.log}.")


def _link(link: Path, target: Path) -> None:
    if link.resolve() != target.resolve():
        link.unlink(missing_ok=True)
        link.symlink_to(target)


class Cluster(NamedTuple):
    """The folder that Postgres owns, which holds its socket and its data, and the processes that run in it.

    Each program started here inherits an open, flocked descriptor of the folder, and hands it on to its own children.
    So the lock is held exactly while any of them lives, which a pid file can't tell after a reboot. And the user who
    stands in for root reaches the folder through /proc, though every folder above is shut to it.
    """

    folder: Path
    log: Path

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @property
    def pid_file(self) -> Path:
        return self.data / "postmaster.pid"

    def spawn(self, program: Path) -> subprocess.Popen[bytes]:
        """Start the server, detached from the caller's terminal."""
        with self.command([program], self.data) as (argv, options), self.log.open("ab") as log:
            options |= {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            return subprocess.Popen(argv, start_new_session=True, **options)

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
        """Whether the process runs in this data folder. A copy of a live state folder has the original's pid file."""
        try:
            return self.data.samefile(process.cwd())
        except (OSError, psutil.AccessDenied):
            return True


def _make_data_folder(cluster: Cluster, binaries: Path, *, durable: bool) -> None:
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
