"""The folder that Postgres owns, and the processes that run in it.

Each program started here inherits an open, flocked descriptor of the folder, and hands it on to its own children.
That does two jobs. The lock is held exactly while any of them lives, which a pid file can't tell after a reboot. And
the unprivileged user who stands in for root reaches the folder through /proc, though every folder above is shut to it.
"""

import fcntl
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from workboard.board.server.account import owner_of

_INHERITED = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
_START_TIME_SLACK = 10


class Cluster(NamedTuple):
    folder: Path
    log: Path

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @property
    def pid_file(self) -> Path:
        return self.data / "postmaster.pid"

    def spawn(
        self, argv: Sequence[str | Path], *, data: Path, env: Mapping[str, str] | None = None
    ) -> subprocess.Popen[bytes]:
        """Start a Postgres program on `data`, out of reach of the caller's terminal, locale and PG* variables."""
        account = owner_of(self.folder)
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            if not account.is_caller:
                # The shell's pid becomes the program's, so the path that Postgres reports is true for others too.
                argv = ["/bin/sh", "-c", f'PGDATA=/proc/$$/fd/{descriptor}/{data.name} exec "$@"', "sh", *argv]
            with self.log.open("ab") as log:
                return subprocess.Popen(
                    argv,
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    cwd="/",
                    env={**inherited, "LC_ALL": "C", "TZ": "UTC", "PGDATA": str(data), **(env or {})},
                    pass_fds=[descriptor],
                    start_new_session=True,
                    umask=0o077,
                    **account.switch,
                )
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

    def last_words(self) -> str:
        """The end of the log on one line, for an error message."""
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - 2000))
            lines = [line.strip() for line in log.read().decode(errors="replace").splitlines() if line.strip()]
        return " ".join(lines[-4:])[-600:]
