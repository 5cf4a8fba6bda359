"""Naming a process so that the name is never reused, and telling whether it still lives.

psutil's `create_time` moves when the clock is set, which would make a live process look dead. So Linux is read from
/proc, whose start times count from boot, and elsewhere psutil's hash of a process stands for its start time.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil

_PROC = Path("/proc")


class Process(NamedTuple):
    pid: int
    parent: int
    session: int
    has_terminal: bool
    started: str
    name: str

    @property
    def reference(self) -> str:
        """Machine, boot, pid namespace, pid and start time."""
        return "/".join((*_scope(), str(self.pid), self.started))

    def argv(self) -> list[str]:
        """Empty if it can't be read."""
        if _has_proc():
            return _fields(self.pid, "cmdline")
        import psutil

        with suppress(psutil.Error):
            return psutil.Process(self.pid).cmdline()
        return []

    def variable(self, name: str) -> str | None:
        """From the environment that the process started with."""
        if _has_proc():
            entries = (entry.partition("=") for entry in _fields(self.pid, "environ"))
            return next((value for key, _, value in entries if key == name), None)
        import psutil

        with suppress(psutil.Error):
            return psutil.Process(self.pid).environ().get(name)
        return None


def machine_name() -> str:
    return os.uname().nodename


def find(pid: int) -> Process | None:
    """None for a process that has ended or can't be read."""
    if not _has_proc():
        return _find_with_psutil(pid)
    try:
        head, _, tail = (_PROC / str(pid) / "stat").read_text(errors="replace").rpartition(")")
    except OSError:
        return None
    state, parent, _, session, terminal, *rest = tail.split()
    if state in "ZX":
        return None
    return Process(pid, int(parent), int(session), terminal != "0", rest[14], head.partition("(")[2])


def reference(pid: int) -> str | None:
    """Tells a live process from any earlier or later one with its pid."""
    process = find(pid)
    return process.reference if process else None


def still_runs(pid: int, earlier: str | None) -> bool:
    """Whether the process with this pid is the one whose reference was taken earlier."""
    return earlier is not None and reference(pid) == earlier


def ancestors() -> Iterator[Process]:
    """Nearest first."""
    pid = os.getppid()
    while pid > 0 and (process := find(pid)):
        yield process
        pid = process.parent


def is_dead(reference: str) -> bool:
    """True only with proof. A process on another machine or in another container can't be seen, so is not dead."""
    try:
        machine, boot, namespace, pid, started = reference.split("/")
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
    return _is_zombie(number)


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


def _is_zombie(pid: int) -> bool:
    import psutil

    with suppress(psutil.Error):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return False


def _find_with_psutil(pid: int) -> Process | None:
    import psutil

    try:
        found = psutil.Process(pid)
        if found.status() == psutil.STATUS_ZOMBIE:
            return None
        started = f"{abs(hash(found)):x}"  # of the pid and the start time as the kernel keeps it
        return Process(pid, found.ppid(), os.getsid(pid), found.terminal() is not None, started, found.name())
    except (psutil.Error, OSError):
        return None


# The `git commit` processes of this machine. One that waits for a signature leaves no other trace.


_COMMITTING = ("commit", "commit-tree", "merge", "rebase", "cherry-pick", "revert")
_TAKES_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")


def commits_in_progress() -> dict[Path, float]:
    """By working folder, when the oldest one there started. Git moves to the top of its worktree."""
    started: dict[Path, float] = {}
    for process in psutil.process_iter(["name"]):
        try:
            if process.info["name"] == "git" and _subcommand(process.cmdline()) in _COMMITTING:
                folder, at = Path(process.cwd()), process.create_time()
                started[folder] = min(at, started.get(folder, at))
        except psutil.Error:
            continue  # it has ended, or is another user's
    return started


def _subcommand(argv: Sequence[str]) -> str | None:
    words = iter(argv[1:])
    for word in words:
        if word in _TAKES_A_VALUE:
            next(words, None)
        elif not word.startswith("-"):
            return word
    return None


# Which processes are inside a folder.


def occupant(folder: Path) -> str | None:
    """A process that works in the folder or has a file open there. Other users' processes can't be seen."""
    real = folder.resolve()
    for process in psutil.process_iter():
        for paths in (_working_folder, _open_files):
            with suppress(psutil.Error, OSError):
                if any(Path(path).is_relative_to(real) for path in paths(process)):
                    return f"process {process.pid} ({process.name()})"
    return None


def _working_folder(process: psutil.Process) -> list[str]:
    return [process.cwd()]


def _open_files(process: psutil.Process) -> list[str]:
    return [file.path for file in process.open_files()]
