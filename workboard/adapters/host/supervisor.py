"""Run a command so that nothing it starts outlives a deadline, or the process that started it."""

import json
import os
import select
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import IO, Any, Self

from workboard.adapters.host import keeper
from workboard.adapters.host.keeper import Exit, ExitCause, KeeperOrder
from workboard.adapters.host.tree import Tree, uptime
from workboard.core.errors import UnavailableError
from workboard.core.text import masked
from workboard.core.units import format_duration

# -P keeps the current folder, which may be an agent's checkout, off the import path.
KEEPER = (sys.executable, "-P", "-m", keeper.__name__)
_START_PATIENCE = 60
_KILL_PATIENCE = 15


class Fenced:
    """A running command. Deadlines are readings of `clock.uptime`. Leaving the `with` block kills what is left."""

    def __init__(self, launch: KeeperOrder) -> None:
        self.tree = Tree(home=Path(launch.home))
        self._exit: Exit | None = None
        # In its own session, so that a signal to the runner's process group can't kill the keeper before the agent.
        self._keeper = subprocess.Popen(
            KEEPER, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, start_new_session=True
        )
        assert self._keeper.stdin
        assert self._keeper.stdout
        self._orders, self._news = self._keeper.stdin, self._keeper.stdout
        self._order([self.tree.mark, launch])
        started = self._hear() if self._has_news(_START_PATIENCE) else None
        if not isinstance(started, int):
            self._dismiss()
            raise UnavailableError("cannot_run", f"can't start {launch.argv[0]}: {started or 'its keeper failed'}")
        self.pid, self.reaper = started, self._keeper.pid
        self.tree.adopt(started)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def allow_until(self, deadline: float) -> None:
        if self._exit is None:
            self._order(deadline)

    def wait(self, seconds: float) -> Exit | None:
        """How it ended, once the command and all that it started are gone; None while it runs."""
        if self._exit is None and self._has_news(seconds):
            self._exit = self._conclude(self._hear())
        return self._exit

    def kill(self) -> Exit:
        self._orders.close()
        self._exit = self.wait(_KILL_PATIENCE) or self._conclude(None)
        return self._exit

    def _conclude(self, news: Any) -> Exit:
        # Without news the keeper was killed or frozen, so its job falls to this process.
        ended = Exit(ExitCause(news[0]), *news[1:]) if news else Exit(ExitCause.STOPPED, None, self.tree.end())
        self._dismiss()
        return ended

    def _dismiss(self) -> None:
        self._orders.close()
        self._news.close()
        self._keeper.kill()
        self._keeper.wait()

    def _order(self, order: object) -> None:
        line = json.dumps(order).encode() + b"\n"
        with suppress(BrokenPipeError):  # the keeper has ended, which the next wait() reports
            while line:
                line = line[self._orders.write(line) :]

    def _has_news(self, seconds: float) -> bool:
        return bool(select.select([self._news], [], [], seconds)[0])

    def _hear(self) -> Any:
        return json.loads(self._news.readline() or "null")


# An operator's long shell commands, with their output in a log file.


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
        launch = KeeperOrder(argv, str(self.cwd), dict(self.env), os.devnull, str(self.log), str(self.home), deadline)
        with Fenced(launch) as running:
            while not (ended := running.wait(60)):
                pass
        if ended.ending is ExitCause.STOPPED:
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
