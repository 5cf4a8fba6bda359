"""This machine's processes: whether one is alive, under a name that is never reused, and what they are doing.

psutil's `create_time` moves when the clock is set, which would make a live process look dead. So Linux is read from
/proc, whose start times count from boot, and elsewhere psutil's hash of a process stands for its start time. psutil is
imported where it is used, since every `take` loads this module.
"""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import psutil

_PROC = Path("/proc")
_COMMITTING = ("commit", "commit-tree", "merge", "rebase", "cherry-pick", "revert")
_TAKES_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")


class Process(NamedTuple):
    """A process that was alive when it was read."""

    pid: int
    parent: int
    session: int
    has_terminal: bool
    started: str
    name: str

    @property
    def reference(self) -> str:
        """A name that no other process ever has: machine, boot, pid namespace, pid and start time."""
        return "/".join((*_scope(), str(self.pid), self.started))

    def argv(self) -> list[str]:
        """Its command line, or nothing if that can't be read."""
        if _has_proc():
            return _fields(self.pid, "cmdline")
        import psutil

        with if_readable():
            return psutil.Process(self.pid).cmdline()
        return []

    def variable(self, name: str) -> str | None:
        """Read a variable of the environment that it started with. Apple's own programs hide theirs."""
        if _has_proc():
            entries = (entry.partition("=") for entry in _fields(self.pid, "environ"))
            return next((value for key, _, value in entries if key == name), None)
        import psutil

        with if_readable():
            return psutil.Process(self.pid).environ().get(name)
        return None


def machine_name() -> str:
    return os.uname().nodename


def uptime() -> float:
    """Read the clock for deadlines: it can't be set, all processes share it, and it runs on during suspend."""
    # time.monotonic() stands still while a laptop sleeps, on both systems; a lease does not.
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.clock_gettime(time.CLOCK_MONOTONIC)


def find(pid: int) -> Process | None:
    """Read a process, or give None if it has ended or can't be read."""
    if not _has_proc():
        return _find_with_psutil(pid)
    try:
        with open(f"{_PROC}/{pid}/stat", "rb", buffering=0) as file:  # noqa: PTH123 - a scan reads hundreds of these
            head, _, tail = file.read(4096).decode(errors="replace").rpartition(")")
    except OSError:
        return None
    state, parent, _, session, terminal, *rest = tail.split()
    if state in "ZX" and int(rest[12]) <= 1:  # as in `has_ended`, other threads may outlive the first
        return None
    return Process(pid, int(parent), int(session), terminal != "0", rest[14], head.partition("(")[2])


def reference(pid: int) -> str | None:
    """Name a live process so as to tell it from any earlier or later one with its pid."""
    process = find(pid)
    return process.reference if process else None


def still_runs(pid: int, earlier: str | None) -> bool:
    """Whether the process with this pid is the one whose reference was taken earlier."""
    return earlier is not None and reference(pid) == earlier


def ancestors() -> Iterator[Process]:
    """This process's ancestors, nearest first."""
    pid = os.getppid()
    while pid > 0 and (process := find(pid)):
        yield process
        pid = process.parent


def is_dead(reference: str | None) -> bool:
    """Whether a process has provably ended. One on another machine or in another container can't be seen, so hasn't."""
    try:
        machine, boot, namespace, pid, started = (reference or "").split("/")
        number = int(pid)
    except ValueError:
        return False
    here = _scope()
    if machine != here[0]:
        return False
    if boot != here[1]:
        return True
    if namespace != here[2]:
        return False
    if process := find(number):
        return process.started != started
    try:
        os.kill(number, 0)  # sends nothing; tells a missing process from one that /proc hides
    except ProcessLookupError:
        return True
    except PermissionError:
        return False
    import psutil

    with if_readable():
        return has_ended(psutil.Process(number))
    return False


def before_reboot(reference: str | None) -> bool:
    """Whether a process ran on this machine before it last started."""
    scope = (reference or "").split("/")[:2]
    return scope[0] == _scope()[0] and scope[1:] != [_scope()[1]]


def has_ended(process: "psutil.Process") -> bool:
    """Whether a process that psutil has found is gone, or only waits to be reaped."""
    import psutil

    try:
        # A process whose first thread has exited reads as a zombie while its other threads run.
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
    except psutil.NoSuchProcess:
        return True
    except psutil.AccessDenied:
        return False


def if_readable() -> AbstractContextManager[None]:
    """Skip the rest of a block if the process that it reads has ended, or may not be read."""
    import psutil

    return suppress(psutil.Error, OSError, SystemError)  # the last is how psutil on macOS can report a refusal


def commits_in_progress() -> dict[Path, float]:
    """Find when each worktree's oldest `git commit` started. One that waits for a signature shows nowhere else."""
    import psutil

    started: dict[Path, float] = {}
    for process in psutil.process_iter():
        with if_readable():
            if process.name() == "git" and _subcommand(process.cmdline()) in _COMMITTING:
                folder, at = Path(process.cwd()), process.create_time()  # git moves to the top of its worktree
                started[folder] = min(at, started.get(folder, at))
    return started


def occupant(folder: Path) -> str | None:
    """Name a process that works in the folder or has a file open there. Other users' processes can't be seen."""
    import psutil

    real = folder.resolve()
    for process in psutil.process_iter():
        paths = []
        with if_readable():
            paths.append(process.cwd())
        with if_readable():
            paths += [file.path for file in process.open_files()]
        with if_readable():
            if any(Path(path).is_relative_to(real) for path in paths):
                return f"process {process.pid} ({process.name()})"
    return None


@cache
def _has_proc() -> bool:
    return (_PROC / "self/stat").exists()


@cache
def _scope() -> tuple[str, str, str]:
    def first_characters(path: str) -> str:
        with suppress(OSError):
            return Path(path).read_text().strip()[:8]
        return ""

    namespace = ""
    with suppress(OSError):
        namespace = str((_PROC / "self/ns/pid").stat().st_ino)
    machine = f"{machine_name()}.{first_characters('/etc/machine-id')}"
    return machine, first_characters("/proc/sys/kernel/random/boot_id"), namespace


def _fields(pid: int, name: str) -> list[str]:
    with suppress(OSError):
        return os.fsdecode((_PROC / str(pid) / name).read_bytes()).rstrip("\0").split("\0")
    return []


def _find_with_psutil(pid: int) -> Process | None:
    import psutil

    with if_readable():
        if not has_ended(found := psutil.Process(pid)):
            started = f"{abs(hash(found)):x}"  # of the pid and the start time as the kernel keeps it
            return Process(pid, found.ppid(), os.getsid(pid), found.terminal() is not None, started, found.name())
    return None


def _subcommand(argv: Sequence[str]) -> str | None:
    words = iter(argv[1:])
    for word in words:
        if word in _TAKES_A_VALUE:
            next(words, None)
        elif not word.startswith("-"):
            return word
    return None
