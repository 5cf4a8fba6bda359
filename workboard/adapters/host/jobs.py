"""The jobs that workboard launched on this machine, one file each. The governor touches nothing that isn't here."""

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
from workboard.core.files import write_whole
from workboard.core.text import inert


@dataclass(frozen=True)
class Job:
    """`seat`, with `fence` or `unit`, names the lease that the job works under. `reaper` inherits its orphans."""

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
            tree.adopt(self.pid)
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
    job = Job(tree.mark, described(argv), pid, reference(pid), time.time(), seat, fence, unit, reaper)
    write_whole(_path(home, job.id), json.dumps(asdict(job)))
    try:
        yield job
    finally:
        forget(home, job.id)


def described(argv: Sequence[str]) -> str:
    return inert(shlex.join(argv)[:200])


def launched(home: Path) -> list[Job]:
    """Oldest first. A launcher that was killed leaves its file, so a job listed here may have ended."""
    jobs = []
    for path in _folder(home).glob("*.json"):
        with suppress(OSError, ValueError, TypeError):  # its launcher removed it just now, or it is no job
            jobs.append(Job(**json.loads(path.read_text())))
    return sorted(jobs, key=lambda job: job.launched_at)


def forget(home: Path, job_id: str) -> None:
    _path(home, job_id).unlink(missing_ok=True)


def prepare(home: Path) -> None:
    """Fail before a job starts, not after, if it couldn't be recorded."""
    _folder(home).mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=_folder(home)).close()


def _folder(home: Path) -> Path:
    return home / "host/jobs"


def _path(home: Path, job_id: str) -> Path:
    return _folder(home) / f"{job_id}.json"


# Events about jobs, kept on disk until the board has them. A host short of memory may not reach its board.


MAX_WAITING = 1000


@dataclass(frozen=True)
class JobEvent:
    kind: str
    seat: str | None
    data: Mapping[str, object]


def post(home: Path, kind: str, seat: str | None, *, job: str, command: str, reason: str, **more: object) -> None:
    name = f"{time.time_ns()}-{os.urandom(4).hex()}"
    data = {"job": job, "command": command, "host": machine_name(), "reason": reason, **more}
    data |= {"id": name, "happened_at": datetime.now(UTC).isoformat()}
    write_whole(_outbox(home) / f"{name}.json", json.dumps(asdict(JobEvent(kind, seat, data))))
    for path in _waiting(home)[:-MAX_WAITING]:  # a machine with no board never delivers
        path.unlink(missing_ok=True)


def deliver(home: Path, send: Callable[[JobEvent], None]) -> None:
    """Oldest first, and each at least once. Stops at the first that `send` raises on."""
    for path in _waiting(home):
        try:
            event = JobEvent(**json.loads(path.read_text()))
        except (OSError, ValueError, TypeError):  # another process has delivered it, or it is no event
            continue
        send(event)
        path.unlink(missing_ok=True)


def _waiting(home: Path) -> list[Path]:
    return sorted(_outbox(home).glob("*.json"))


def _outbox(home: Path) -> Path:
    return home / "host/events"
