"""An operator's long shell commands, with their output in a log file."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import IO

from workboard.adapters.host.clock import uptime
from workboard.adapters.host.fence import Fenced
from workboard.adapters.host.keeper import Ending, Launch
from workboard.adapters.host.tree import Tree
from workboard.core.durations import format_duration
from workboard.core.errors import UnavailableError
from workboard.core.secrets import masked

_TAIL = 6000
_GRACE = 10


@dataclass(frozen=True)
class LoggedShell:
    """Each way of running gives None for success, else a few words on how the command failed.

    `secrets` are masked wherever a command or its output is quoted.
    """

    cwd: Path
    env: Mapping[str, str]
    log: Path
    timeout: timedelta
    home: Path
    secrets: tuple[str, ...] = ()

    def run_contained(self, command: str) -> str | None:
        """Nothing that the command starts outlives it, its timeout, or this process."""
        self._announce(command)
        deadline = uptime() + self.timeout.total_seconds()
        argv = ["sh", "-c", command]
        launch = Launch(argv, str(self.cwd), dict(self.env), os.devnull, str(self.log), str(self.home), deadline)
        with Fenced(launch) as running:
            while not (ended := running.wait(60)):
                pass
        if ended.ending is Ending.STOPPED:
            message = f"`{masked(command, self.secrets)}` was stopped from outside, so its result is unknown"
            raise UnavailableError("stopped", message)
        return self._failure(command, ended.code)

    def run_holding(self, command: str, lock: IO[str]) -> str | None:
        """The command may leave services running. It keeps `lock` until it ends, even if this process is killed."""
        self._announce(command)
        tree = Tree(home=self.home)
        # The outer shell holds the lock as its standard input, which the command and its services don't inherit.
        argv = ["sh", "-c", 'sh -c "$1" </dev/null; exit $?', "sh", command]
        with self.log.open("ab") as log:
            env = {**self.env, **tree.environment}
            process = subprocess.Popen(argv, cwd=self.cwd, env=env, stdin=lock, stdout=log, stderr=log)
        tree.adopt(process.pid)
        try:
            return self._failure(command, process.wait(self.timeout.total_seconds()))
        except subprocess.TimeoutExpired:
            tree.end(_GRACE)
            process.wait()
            return self._failure(command, None)

    def tail(self) -> str:
        with self.log.open("rb") as log:
            # More is read than is given, since a secret that was cut in two would not be recognised.
            log.seek(max(0, self.log.stat().st_size - 2 * _TAIL))
            text = log.read(2 * _TAIL).decode(errors="replace").replace("\0", "")
        return masked(text, self.secrets)[-_TAIL:].strip()

    def _announce(self, command: str) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with self.log.open("ab") as log:
            log.write(os.fsencode(f"$ {masked(command, self.secrets)}\n"))

    def _failure(self, command: str, code: int | None) -> str | None:
        command = masked(command, self.secrets)
        if code is None:
            return f"`{command}` did not finish in {format_duration(self.timeout)}"
        return f"`{command}` exited with {code}" if code else None
