"""Creating, starting, stopping and removing the private server of one state folder."""

import os
import shutil
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from psycopg.pq import PGconn, Ping

from workboard.board import location
from workboard.board.server import account, binaries
from workboard.board.server.cluster import Cluster, make_data_folder
from workboard.core import state
from workboard.core.errors import InvalidError, UnavailableError
from workboard.core.files import locked
from workboard.core.process import until

_LOCK_WAIT = 300
_WAIT = 120
_ANSWER_WAIT = 10
_LOG_LIMIT = 10_000_000


class PrivateServer:
    """The Postgres server in a state folder. Call `create`, `start`, `stop` and `remove` inside `lock()`."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.folder = state.postgres(home)
        self.cluster = Cluster(state.cluster(home), log=self.folder / "server.log")
        # Seats restart the server too, and their PATH need not lead to the programs that made it.
        self.binaries_link = self.folder / "bin"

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
            make_data_folder(self.cluster, programs, durable=durable)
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
        """In an agent's sandbox root has lost its powers, and can open only what it owns."""
        if os.geteuid() == 0:
            os.lchown(self._socket, *account.owner_of(self.folder))  # not always root: sudo may restart a user's server

    def _launch(self) -> None:
        # Nothing of the old server lives, but Postgres would believe these files if their pid has been reused.
        for stale in (self.cluster.pid_file, Path(f"{self._socket}.lock")):
            stale.unlink(missing_ok=True)
        log = self.cluster.log
        if log.exists() and log.stat().st_size > _LOG_LIMIT:
            log.replace(log.with_suffix(".old.log"))
        process = self.cluster.spawn([self.binaries() / "postgres"], data=self.cluster.data)
        if process.stdin:
            process.stdin.close()
        self._wait_until(lambda: process.poll() is not None or self.cluster.has_started(), "the server to start")
        if process.returncode is not None:
            raise UnavailableError(
                "server_failed", f"the private server did not start: {self.cluster.log_tail()}", f"See {log}."
            )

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
