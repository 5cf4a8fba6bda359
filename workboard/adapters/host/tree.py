"""Find, measure and end every process that one command started, those that detached from it included.

Parentage alone loses a child whose parent has exited, and a process group loses one that calls setsid. So the command
starts with a tag in its environment, and its tree is whatever carries the tag, is in its session, was seen in the tree
before, or descends from any of those. On Linux the command's parent also inherits its orphans.
"""

import ctypes
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from workboard.adapters.host.processes import Process, find, has_ended, if_readable
from workboard.core import state
from workboard.core.process import until

# A pid that was seen to be a stranger's is not looked at again, for less time than pids take to be reused.
_STRANGERS_KEPT = 5.0
# Threads that read all processes at once hand the GIL over at each system call, so they are quicker in turn.
_SCANNING = threading.Lock()
_INSIDE, _OUTSIDE = "1", "0"
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


class Tree:
    """A command's processes. Start it with `environment` added to its own, then `adopt` its pid.

    Any command may start the board's Postgres, whose data lies in `home`/postgres, or the seats' tmux server, which
    workboard starts without the tag. No job owns those.

    A tree that is not `tagged` was started without `environment`, which spares reading that of every process.
    """

    def __init__(self, job_id: str | None = None, *, home: Path | None = None, tagged: bool = True) -> None:
        self.id = job_id or os.urandom(8).hex()
        # The id is in the name, so that a job inside a job belongs to both.
        self._variable = f"WORKBOARD_JOB_{self.id}"
        self._tagged = tagged
        # Not all of `home`: worktrees lie there too, and a Postgres that an agent's tests start is the agent's.
        self._server_folder = state.postgres(home).resolve() if home else None
        self._members: dict[int, psutil.Process] = {}
        self._reaper: tuple[int, float] | None = None
        self._session: int | None = None
        self._strangers: set[int] = set()
        self._strangers_since = time.monotonic()

    @property
    def environment(self) -> dict[str, str]:
        return {self._variable: _INSIDE}

    @property
    def outside(self) -> dict[str, str]:
        """The environment for a child of the tree's reaper that must not pass for one of the orphans."""
        return {self._variable: _OUTSIDE}

    def adopt(self, pid: int) -> None:
        self._strangers.discard(pid)
        with suppress(psutil.Error):
            self._members.setdefault(pid, psutil.Process(pid))

    def adopt_session(self, leader: int) -> None:
        """Adopt a process and its session, which gives away an orphan whose environment is cleared or hidden."""
        self.adopt(leader)
        self._session = leader

    def adopt_children(self, reaper: int, since: float) -> None:
        """Count in the children of a process that inherits the tree's orphans, but not those it had before `since`."""
        self._reaper = reaper, since

    def processes(self) -> list[psutil.Process]:
        """The live members, each parent before its children."""
        self._members = {pid: member for pid, member in self._members.items() if member.is_running()}
        if time.monotonic() - self._strangers_since > _STRANGERS_KEPT:
            self._strangers, self._strangers_since = set(), time.monotonic()
        pids = set(psutil.pids())
        self._strangers &= pids
        if self._session in pids - self._members.keys():
            self._session = None  # the leader's pid has been reused, so its session had ended
        self._sort_newcomers(pids - self._strangers - self._members.keys() - {os.getpid()})
        if not self._members:
            self._session = None
        live = (member for member in self._members.values() if not has_ended(member))
        return [member for member in _parents_first(live) if not self._is_board_server(member)]

    def end(self, grace: float = 0) -> bool:
        """Ask with SIGTERM, then after `grace` seconds kill what is left. True once nothing is."""
        if grace:
            members = self.processes()
            send(members, signal.SIGTERM)
            send(members, signal.SIGCONT)  # a frozen process can't act on the request
            if until(lambda: not self.processes(), grace):
                return True

        def kill() -> bool:
            members = self._stop_all()
            send(members, signal.SIGKILL)
            return not members

        return until(kill, 10)

    def _stop_all(self) -> list[psutil.Process]:
        """Stop every member, since an untagged child forked at the last moment is found only while its parent lives."""
        self._strangers.clear()  # one that was looked at just as it was orphaned is taken for a stranger
        stopped: list[psutil.Process] = []
        for _ in range(20):
            running = [member for member in self.processes() if member not in stopped]
            if not running:
                break
            send(running, signal.SIGSTOP)
            stopped += running
        return stopped

    def _sort_newcomers(self, pids: set[int]) -> None:
        children: dict[int, list[int]] = {}
        with _SCANNING:
            found = list(filter(None, map(find, pids)))
        for process in found:
            tag = process.variable(self._variable) if self._tagged else None
            if tag == _OUTSIDE or (tag is None and process.name.startswith("tmux")):
                continue
            children.setdefault(process.parent, []).append(process.pid)
            if tag or self._is_orphan(process) or (self._session and process.session == self._session):
                self.adopt(process.pid)
        parents = list(self._members)
        while parents:
            for child in children.pop(parents.pop(), ()):
                self.adopt(child)
                parents.append(child)
        self._strangers |= pids - self._members.keys()

    def _is_orphan(self, process: Process) -> bool:
        if self._reaper is None:
            return False
        reaper, since = self._reaper
        with if_readable():
            return process.parent == reaper and psutil.Process(process.pid).create_time() >= since
        return False

    def _is_board_server(self, process: psutil.Process) -> bool:
        folder = self._server_folder
        with if_readable():
            return bool(folder and is_postgres(process) and Path(process.cwd()).is_relative_to(folder))
        return False


def send(processes: Iterable[psutil.Process], number: int) -> None:
    """Signal each process. psutil checks its start time first, so a pid that was reused gets no signal."""
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def is_postgres(process: psutil.Process) -> bool:
    return process.name() in ("postgres", "postmaster")


def resident_bytes(processes: Iterable[psutil.Process]) -> int:
    """Add up resident memory: quick, and too high where forked processes share pages."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def proportional_bytes(processes: Iterable[psutil.Process]) -> int:
    """Add up memory, counting a shared page once. That is slower, and only Linux keeps the figure."""
    total = 0
    for process in processes:
        try:
            usage = process.memory_full_info()
            total += getattr(usage, "pss", usage.rss)
        except psutil.Error:
            total += resident_bytes([process])
    return total


def _parents_first(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    parent_of = {}
    for process in processes:
        with suppress(psutil.Error):
            parent_of[process] = process.ppid()
    pids = {process.pid for process in parent_of}
    children: dict[int, list[psutil.Process]] = {}
    for process, parent in parent_of.items():
        children.setdefault(parent if parent in pids else 0, []).append(process)
    ordered = children.pop(0, [])
    for process in ordered:  # grows as it is walked
        ordered += children.pop(process.pid, ())
    return ordered


class Reaped(NamedTuple):
    """A child that has ended: its code, negative for a signal, and the most that it or any one child of it held."""

    code: int
    largest_bytes: int


def adopt_orphans() -> bool:
    """Become the parent of every descendant whose own parent exits. False where the system can't, as on macOS."""
    return _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def die_with_parent() -> None:
    """Have Linux kill this process when its parent dies."""
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def reap(wanted: int) -> Reaped | None:
    """Collect every child that has ended, adopted ones included. Returns the one with this pid, if it is among them."""
    found = None
    with suppress(ChildProcessError):
        while (ended := os.wait4(-1, os.WNOHANG))[0]:
            pid, status, usage = ended
            if pid == wanted:
                unit = 1 if sys.platform == "darwin" else 1024
                found = Reaped(os.waitstatus_to_exitcode(status), usage.ru_maxrss * unit)
    return found


def _prctl(option: int, value: int) -> bool:
    return sys.platform == "linux" and bool(ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0) == 0)
