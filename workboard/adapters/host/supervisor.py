"""Run a command under supervision, so that all that it starts can be ended, detached processes included.

- `Supervised` runs it in the background until a deadline that can be moved. It dies with the process that started it.
- `run_capped` runs it in the foreground under a memory cap. It dies with that process too.
- `run_leaving_services` ends its processes only if it overruns: a deploy or set-up may start a server on purpose.
"""

import json
import os
import select
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import IO, Any, Self

import psutil

from workboard.adapters.host import jobs, keeper, sentinel
from workboard.adapters.host.caps import Cap, Method, capped
from workboard.adapters.host.keeper import Exit, ExitCause, KeeperOrder
from workboard.adapters.host.processes import uptime
from workboard.adapters.host.tree import Tree, adopt_orphans, die_with_parent, reap, send
from workboard.core.decoding import convert
from workboard.core.errors import InvalidError, UnavailableError
from workboard.core.files import read_end
from workboard.core.process import watchdog
from workboard.core.text import masked
from workboard.core.units import format_duration

# -P keeps the current folder, which may be an agent's checkout, off the import path.
KEEPER = (sys.executable, "-P", "-m", keeper.__name__)
SENTINEL = (sys.executable, "-P", "-m", sentinel.__name__)
CAPPED_EXIT = 128 + signal.SIGKILL

_START_TIMEOUT = 60
_KILL_TIMEOUT = 15
_SERVICE_GRACE = 10
_LEFTOVER_GRACE = 2
_POLL = 0.05
_TAIL = 6000
_FROM_KEYBOARD = {signal.SIGINT, signal.SIGQUIT}
_ENDING = {signal.SIGHUP, signal.SIGTERM, *_FROM_KEYBOARD}
_AWAITED = {signal.SIGCHLD, signal.SIGUSR1, signal.SIGUSR2, *_ENDING}


class Supervised:
    """A command running under a keeper. Deadlines are by `uptime`. Leaving the `with` block kills what is left."""

    def __init__(self, order: KeeperOrder) -> None:
        self.tree = Tree(home=Path(order.home))
        self._exit: Exit | None = None
        # In its own session, so that a signal to our process group can't kill the keeper before the command.
        self._keeper = subprocess.Popen(
            KEEPER, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, start_new_session=True
        )
        assert self._keeper.stdin
        assert self._keeper.stdout
        self._requests, self._replies = self._keeper.stdin, self._keeper.stdout
        self._send([self.tree.id, order])
        started = self._receive() if self._has_reply(_START_TIMEOUT) else None
        if not isinstance(started, int):
            self._close()
            raise UnavailableError("cannot_run", f"can't start {order.argv[0]}: {started or 'its keeper failed'}")
        self.pid, self.reaper = started, self._keeper.pid
        self.tree.adopt_session(started)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def allow_until(self, deadline: float) -> None:
        if self._exit is None:
            self._send(deadline)

    def wait(self, seconds: float) -> Exit | None:
        """Wait for the command and all that it started to be gone, and say how it ended. None while it runs."""
        if self._exit is None and self._has_reply(seconds):
            self._exit = self._conclude(self._receive())
        return self._exit

    def kill(self) -> Exit:
        self._requests.close()
        self._exit = self.wait(_KILL_TIMEOUT) or self._conclude(None)
        return self._exit

    def _conclude(self, reply: Any) -> Exit:
        # Without a reply the keeper was killed or frozen, so its job falls to this process.
        ended = convert(reply, Exit) if reply else Exit(ExitCause.STOPPED, None, self.tree.end())
        self._close()
        return ended

    def _close(self) -> None:
        self._requests.close()
        self._replies.close()
        self._keeper.kill()
        self._keeper.wait()

    def _send(self, request: object) -> None:
        line = json.dumps(request).encode() + b"\n"
        with suppress(BrokenPipeError):  # the keeper has ended, which the next wait() reports
            while line:
                line = line[self._requests.write(line) :]

    def _has_reply(self, seconds: float) -> bool:
        return bool(select.select([self._replies], [], [], seconds)[0])

    def _receive(self) -> Any:
        return json.loads(self._replies.readline() or "null")


def run_leaving_services(
    command: str,
    *,
    cwd: Path,
    env: Mapping[str, str],
    log: IO[bytes],
    timeout: timedelta,
    home: Path | None = None,
    lock: IO[str] | None = None,
) -> int | None:
    """Run a shell command and return its exit code, or None if it overran and all that it started was ended.

    Given a `lock`, it holds that to its own end, even if this process is interrupted or killed. Its output goes to a
    file, because a pipe would keep us waiting on any server that it leaves running.
    """
    tree = Tree(home=home)
    # The outer shell holds the lock as its standard input, which the command and its services don't inherit.
    argv = ["sh", "-c", 'sh -c "$1" </dev/null; exit $?', "sh", command]
    env = {**env, **tree.environment}
    try:
        child = subprocess.Popen(argv, cwd=cwd, env=env, stdin=lock or subprocess.DEVNULL, stdout=log, stderr=log)
    except (OSError, ValueError) as error:  # the latter for a NUL byte
        raise UnavailableError("cannot_run", f"can't run a shell in {cwd}: {error}") from None
    tree.adopt(child.pid)
    try:
        return child.wait(timeout.total_seconds())
    except subprocess.TimeoutExpired:
        tree.end(_SERVICE_GRACE)
        child.wait()
        return None
    except BaseException:
        if not lock:
            tree.end()
            child.wait()
        raise


@dataclass(frozen=True)
class LoggedShell:
    """Runs an operator's shell commands with their output in a log. Each gives None, or a few words on its failure.

    `secrets` are masked wherever a command or its output is quoted.
    """

    cwd: Path
    env: Mapping[str, str]
    log: Path
    timeout: timedelta
    home: Path
    secrets: tuple[str, ...] = ()

    def run_contained(self, command: str) -> str | None:
        """Run a command so that nothing it starts outlives it, its timeout, or this process."""
        self._announce(command)
        deadline = uptime() + self.timeout.total_seconds()
        argv = ["sh", "-c", command]
        order = KeeperOrder(argv, str(self.cwd), dict(self.env), os.devnull, str(self.log), str(self.home), deadline)
        with Supervised(order) as running:
            while not (ended := running.wait(60)):
                pass
        if ended.cause is ExitCause.STOPPED:
            message = f"`{masked(command, self.secrets)}` was stopped from outside, so its result is unknown"
            raise UnavailableError("stopped", message)
        return self._failure(command, ended.code)

    def run_holding(self, command: str, lock: IO[str]) -> str | None:
        """Run a command that may leave services running. It keeps `lock` to its end, even if we are killed."""
        self._announce(command)
        with self.log.open("ab") as log:
            code = run_leaving_services(
                command, cwd=self.cwd, env=self.env, log=log, timeout=self.timeout, home=self.home, lock=lock
            )
        return self._failure(command, code)

    def tail(self) -> str:
        # More is read than is given, since a secret that was cut in two would not be recognised.
        text = read_end(self.log, 2 * _TAIL).replace("\0", "")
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


@dataclass(frozen=True)
class CappedRun:
    """How a capped job ended. `leftovers` counts the processes that outlived the command, and were ended too."""

    job: str
    method: Method
    exit_code: int
    capped: bool
    limit_bytes: int
    peak_bytes: int
    leftovers: int


def run_capped(
    argv: Sequence[str],
    limit: int,
    home: Path,
    *,
    method: Method | None,
    seat: str | None,
    unit: str | None,
    stdout: int | None,
    on_start: Callable[[Method], None],
) -> CappedRun:
    """Run a command under a memory cap, sharing our streams and process group so that terminals and pipes work.

    This takes over the whole process: it blocks signals, passes them on, and reaps every child.
    """
    jobs.prepare(home)
    tree = Tree(home=home)
    end_job = shlex.join(["exec", *SENTINEL, tree.id, str(home)])  # for SIGKILL, which can't be passed on
    with (
        _signals_held() as usual_mask,
        capped(tree, limit, method) as cap,
        watchdog(end_job, os.environ | tree.outside),
    ):
        on_start(cap.method)
        adopt_orphans()
        child = _CappedChild(argv, tree, cap, usual_mask, stdout)
        try:
            tree.adopt_children(os.getpid(), since=psutil.Process(child.pid).create_time())
            with jobs.governed(home, tree, child.pid, argv, seat=seat, unit=unit, reaper=os.getpid()):
                passed = _watch_cap(child, tree, cap)
                leftovers = 0 if passed else len(tree.processes())
                tree.end(grace=0 if passed else _LEFTOVER_GRACE)
        except BaseException:
            tree.end()
            raise
        child.reap()
    exit_code = CAPPED_EXIT if passed or child.exit_code is None else child.exit_code
    peak = max(cap.peak_bytes, child.spike_bytes if cap.method is Method.WATCH else 0)
    return CappedRun(tree.id, cap.method, exit_code, passed, limit, peak, leftovers)


class _CappedChild:
    """A capped command. `spike_bytes` is the kernel's record of its largest process, which polling may miss."""

    def __init__(self, argv: Sequence[str], tree: Tree, cap: Cap, mask: Iterable[int], stdout: int | None) -> None:
        def prepare() -> None:
            cap.enter()
            die_with_parent()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

        env = os.environ | tree.environment
        try:
            self._process = subprocess.Popen(argv, env=env, stdout=stdout, close_fds=False, preexec_fn=prepare)
        except OSError as error:
            raise InvalidError("cannot_run", f"can't run {argv[0]!r}: {error.strerror}") from None
        self.pid = self._process.pid
        self.exit_code: int | None = None
        self.spike_bytes = 0

    def reap(self) -> None:
        """Collect it, and any orphans, if they have ended."""
        if reaped := reap(self.pid):
            code, largest = reaped
            self._process.returncode = code
            self.exit_code = 128 - code if code < 0 else code
            # The record starts at the size of this process, which the child was forked from.
            self.spike_bytes = largest if largest > psutil.Process().memory_info().rss else 0


def _watch_cap(child: _CappedChild, tree: Tree, cap: Cap) -> bool:
    """Wait for the command to end or to pass its cap. True if it passed."""
    while True:
        child.reap()
        if cap.is_passed():
            return True
        if child.exit_code is not None:
            return False
        number, job_has_it = _next_signal()
        if number not in (None, signal.SIGCHLD) and not job_has_it:
            os.kill(child.pid, number)
        if number in _ENDING:
            send(tree.processes(), signal.SIGCONT)  # the governor may have frozen it


def _next_signal() -> tuple[int | None, bool]:
    """Wait briefly for a signal. The terminal sends Ctrl-C to the job too, and a second one often means "abort"."""
    # Not by sigtimedwait, which in Python returns a made-up signal if this process is stopped past the timeout.
    if not signal.sigpending() & _AWAITED:
        time.sleep(_POLL)
        return None, False
    if sys.platform == "linux":
        info = signal.sigwaitinfo(_AWAITED)
        return info.si_signo, info.si_signo in _FROM_KEYBOARD and info.si_pid == 0
    number = signal.sigwait(_AWAITED)  # macOS can't tell who sent a signal
    return number, number in _FROM_KEYBOARD and _is_in_foreground()


def _is_in_foreground() -> bool:
    try:
        with Path("/dev/tty").open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


@contextmanager
def _signals_held() -> Iterator[set[int | signal.Signals]]:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # ignored, it would lose the exit code
    usual = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    try:
        yield usual
    finally:
        while signal.sigpending() & _AWAITED:  # meant for the job, which has ended
            signal.sigwait(_AWAITED)
        signal.pthread_sigmask(signal.SIG_SETMASK, usual)
