"""Hold a process tree to a memory limit: by a version 2 cgroup where Linux gives one, else by watching it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from enum import StrEnum
from pathlib import Path

from workboard.adapters.host.tree import Tree, proportional_bytes, resident_bytes
from workboard.core.errors import UnavailableError
from workboard.core.process import run, until

_MOUNT = Path("/sys/fs/cgroup")
_BOOTED_BY_SYSTEMD = Path("/run/systemd/system")
_MANAGER = ("org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager")


class Method(StrEnum):
    """The ways to cap a job, best first."""

    SYSTEMD = "systemd"
    CGROUP = "cgroup"
    WATCH = "watch"


class KernelCap:
    """A cap that the kernel enforces on a cgroup."""

    def __init__(self, method: Method, cgroup: Path) -> None:
        self.method = method
        self.peak_bytes = 0
        self._cgroup = cgroup

    def enter(self) -> None:
        _join(self._cgroup)

    def is_passed(self) -> bool:
        peak = self._cgroup / "memory.peak"  # new in Linux 5.19
        used = int((peak if peak.exists() else self._cgroup / "memory.current").read_text())
        self.peak_bytes = max(self.peak_bytes, used)
        events = dict(line.split() for line in (self._cgroup / "memory.events").read_text().splitlines())
        # `oom_kill` alone also counts kills for want of memory on the whole machine.
        return int(events["oom"]) > 0 and int(events["oom_kill"]) > 0


class WatchedCap:
    """A cap that adds up the tree's memory each time it is asked, so a job can overshoot in between."""

    method = Method.WATCH

    def __init__(self, tree: Tree, limit: int) -> None:
        self.peak_bytes = 0
        self._tree = tree
        self._limit = limit

    def enter(self) -> None:
        """Do nothing: the tree finds the job's processes."""

    def is_passed(self) -> bool:
        processes = self._tree.processes()
        used = resident_bytes(processes)
        if used > self.peak_bytes and len(processes) > 1:
            used = proportional_bytes(processes)
        self.peak_bytes = max(self.peak_bytes, used)
        return used > self._limit


Cap = KernelCap | WatchedCap


@contextmanager
def capped(tree: Tree, limit: int, only: Method | None = None) -> Iterator[Cap]:
    """Set up the best cap that this machine offers, or the `only` one that will do."""
    name = f"workboard-job-{tree.id}"
    with ExitStack() as stack:
        cap: Cap = WatchedCap(tree, limit)
        for method in (Method.SYSTEMD, Method.CGROUP):
            if only not in (None, method):
                continue
            try:
                if method is Method.SYSTEMD:
                    _enter_scope(name)
                cap = KernelCap(method, stack.enter_context(_limited(name, limit)))
                break
            except UnavailableError as error:
                if only:
                    hint = "Leave out --method to use the best one that works."
                    raise UnavailableError("no_cap", f"can't cap by {only}: {error.message}", hint) from None
        yield cap


@contextmanager
def _limited(name: str, limit: int) -> Iterator[Path]:
    """Make a cgroup inside this process's own, so that the limits already on this process still hold."""
    with ExitStack() as undo:
        try:
            own = _own()
            if "memory" not in _words(own / "cgroup.subtree_control"):
                _share_out_memory(own, f"{name}-launcher", undo)
            job = _child(own, name, undo)
            (job / "memory.max").write_text(str(limit))
            if (swap := job / "memory.swap.max").exists():
                swap.write_text("0")  # or the job would thrash the host instead of ending
        except OSError as error:
            raise UnavailableError("no_cap", f"can't set up a cgroup: {error.strerror}: {error.filename}") from None
        yield job


def _enter_scope(name: str) -> None:
    """Have systemd move this process into a scope that it may divide up.

    A scope made by `systemd-run -p MemoryMax` is gone when its job is, and the peak and the cause of death with it.
    """
    if not _BOOTED_BY_SYSTEMD.is_dir():
        raise UnavailableError("no_cap", "systemd is not running")
    _own()
    unit = f"{name}.scope"
    properties = ("2", "PIDs", "au", "1", str(os.getpid()), "Delegate", "b", "true")
    call = ("call", *_MANAGER, "StartTransientUnit", "ssa(sv)a(sa(sv))", unit, "fail", *properties, "0")
    done = run(["busctl", "--user" if os.geteuid() else "--system", *call], timeout=10)
    if not done.ok:
        raise UnavailableError("no_cap", f"systemd gave no scope: {done.complaint}")
    if not until(lambda: _own().name == unit, 5):
        raise UnavailableError("no_cap", f"systemd did not start {unit}")


def _own() -> Path:
    if (_MOUNT / "cgroup.controllers").exists():
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            if line.startswith("0::/"):
                return _MOUNT / line.removeprefix("0::/")
    raise UnavailableError("no_cap", "this machine has no version 2 cgroups")


def _share_out_memory(own: Path, name: str, undo: ExitStack) -> None:
    """Move this process down a level, since a cgroup can limit its children only while no process is in it."""
    if "memory" not in _words(own / "cgroup.controllers"):
        raise UnavailableError("no_cap", f"the cgroup {own} has no memory controller")
    if _words(own / "cgroup.procs") != [str(os.getpid())]:
        raise UnavailableError("no_cap", f"other processes share the cgroup {own}")
    _join(_child(own, name, undo))
    undo.callback(_step_back, own)
    (own / "cgroup.subtree_control").write_text("+memory")


def _join(cgroup: Path) -> None:
    (cgroup / "cgroup.procs").write_text(str(os.getpid()))


def _step_back(own: Path) -> None:
    with suppress(OSError):
        (own / "cgroup.subtree_control").write_text("-memory")
        _join(own)


def _child(parent: Path, name: str, undo: ExitStack) -> Path:
    child = parent / name
    child.mkdir()
    undo.callback(_remove, child)
    return child


def _remove(cgroup: Path) -> None:
    with suppress(OSError):  # something that the job may not end, such as the board's server, is still inside
        cgroup.rmdir()


def _words(path: Path) -> list[str]:
    return path.read_text().split()
