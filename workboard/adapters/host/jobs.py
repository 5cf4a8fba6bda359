"""The jobs that workboard launched on this machine, and the events about them that the board has yet to get.

Each is a file: a host short of memory may not reach its board. The governor touches nothing that isn't listed here.
"""

import json
import os
import shlex
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryFile

import psutil

from workboard.adapters.host.processes import machine_name, reference, still_runs
from workboard.adapters.host.tree import Tree
from workboard.core import state
from workboard.core.decoding import decode_files
from workboard.core.files import write_whole
from workboard.core.text import inert

MAX_WAITING = 1000


@dataclass(frozen=True)
class Job:
    """A launched command. `seat`, with `fence` or `unit`, names its lease. `reaper` inherits its orphans."""

    id: str
    command: str
    pid: int
    process: str | None
    launched_at: float
    seat: str | None = None
    fence: int | None = None
    unit: str | None = None
    reaper: int | None = None

    def tree(self, home: Path) -> Tree:
        tree = Tree(self.id, home=home)
        if still_runs(self.pid, self.process):
            tree.adopt_session(self.pid)
            with suppress(psutil.Error):
                root = psutil.Process(self.pid)
                if root.ppid() == self.reaper:  # or the reaper has died, and its pid may be anyone's
                    tree.adopt_children(root.ppid(), since=root.create_time())
        return tree


@contextmanager
def governed(
    home: Path,
    tree: Tree,
    pid: int,
    argv: Sequence[str],
    *,
    seat: str | None = None,
    fence: int | None = None,
    unit: str | None = None,
    reaper: int | None = None,
) -> Iterator[Job]:
    """Put a process that has just started, and its tree, under the governor until the block ends."""
    tree.adopt(pid)
    job = Job(tree.id, described(argv), pid, reference(pid), time.time(), seat, fence, unit, reaper)
    write_whole(_path(home, job.id), json.dumps(asdict(job)))
    try:
        yield job
    finally:
        forget(home, job.id)


def described(argv: Sequence[str]) -> str:
    return inert(shlex.join(argv)[:200])


def launched(home: Path) -> list[Job]:
    """List the jobs, oldest first. A supervisor that was killed leaves its file, so some may have ended."""
    return sorted(decode_files(state.jobs(home), Job).values(), key=lambda job: job.launched_at)


def forget(home: Path, job_id: str) -> None:
    _path(home, job_id).unlink(missing_ok=True)


def prepare(home: Path) -> None:
    """Fail before a job starts, not after, if it couldn't be recorded."""
    state.jobs(home).mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=state.jobs(home)).close()


def _path(home: Path, job_id: str) -> Path:
    return state.jobs(home) / f"{job_id}.json"


@dataclass(frozen=True)
class JobEvent:
    kind: str
    seat: str | None
    data: Mapping[str, object]


def post(home: Path, kind: str, seat: str | None, *, job: str, command: str, reason: str, **more: object) -> None:
    """Queue an event for the board's log."""
    name = f"{time.time_ns()}-{os.urandom(4).hex()}"
    data = {"job": job, "command": command, "host": machine_name(), "reason": reason, **more}
    data |= {"id": name, "happened_at": datetime.now(UTC).isoformat()}
    write_whole(state.job_events(home) / f"{name}.json", json.dumps(asdict(JobEvent(kind, seat, data))))
    for path in sorted(state.job_events(home).glob("*.json"))[:-MAX_WAITING]:  # a machine with no board never delivers
        path.unlink(missing_ok=True)


def deliver(home: Path, send: Callable[[JobEvent], None]) -> None:
    """Send the queued events, oldest first and each at least once. Stops at the first that `send` raises on."""
    for path, event in decode_files(state.job_events(home), JobEvent).items():
        if path.exists():  # or another process has delivered it meanwhile
            send(event)
            path.unlink(missing_ok=True)
