"""Running a command under a memory cap, as if the launcher were not there.

The job shares the launcher's streams and process group, so terminals and pipelines work as usual. The launcher takes
over its whole process: it blocks signals and reaps every child.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from workboard.adapters.host import jobs
from workboard.adapters.host.caps import Cap, Method, capped
from workboard.adapters.host.sentinel import standing_by
from workboard.adapters.host.tree import Tree, adopt_orphans, die_with_parent, reap, send
from workboard.core.errors import InvalidError

CAPPED_EXIT = 128 + signal.SIGKILL
_POLL = 0.05
_GRACE = 2
_FROM_KEYBOARD = {signal.SIGINT, signal.SIGQUIT}
_ENDING = {signal.SIGHUP, signal.SIGTERM, *_FROM_KEYBOARD}
_AWAITED = {signal.SIGCHLD, signal.SIGUSR1, signal.SIGUSR2, *_ENDING}


@dataclass(frozen=True)
class CappedRun:
    """`leftovers` counts the processes that outlived the command, and were ended so as not to outlive the cap."""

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
    jobs.prepare(home)
    tree = Tree(home=home)
    with _signals_held() as usual_mask, capped(tree, limit, method) as cap, standing_by(tree, home):
        on_start(cap.method)
        adopt_orphans()
        child = _Child(argv, tree, cap, usual_mask, stdout)
        try:
            tree.adopt_children(os.getpid(), since=psutil.Process(child.pid).create_time())
            with jobs.governed(home, tree, child.pid, argv, seat=seat, unit=unit, reaper=os.getpid()):
                passed = _supervise(child, tree, cap)
                leftovers = 0 if passed else len(tree.processes())
                tree.end(grace=0 if passed else _GRACE)
        except BaseException:
            tree.end()
            raise
        child.reap()
    exit_code = CAPPED_EXIT if passed or child.exit_code is None else child.exit_code
    peak = max(cap.peak_bytes, child.spike_bytes if cap.method is Method.WATCH else 0)
    return CappedRun(tree.mark, cap.method, exit_code, passed, limit, peak, leftovers)


class _Child:
    """`spike_bytes` is the kernel's record of its largest process, which may have come and gone between two looks."""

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
            # The record starts at the size of the launcher, which the child was forked from.
            self.spike_bytes = largest if largest > psutil.Process().memory_info().rss else 0


def _supervise(child: _Child, tree: Tree, cap: Cap) -> bool:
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
    if sys.platform == "linux":
        info = signal.sigtimedwait(_AWAITED, _POLL)
        return (info.si_signo, info.si_signo in _FROM_KEYBOARD and info.si_pid == 0) if info else (None, False)
    time.sleep(_POLL)  # macOS has no sigtimedwait, and so can't tell who sent a signal
    if not signal.sigpending() & _AWAITED:
        return None, False
    number = signal.sigwait(_AWAITED)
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
