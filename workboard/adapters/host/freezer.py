"""Stop a job's processes and continue them, and keep the list of what is stopped.

A job is listed on disk before the first signal, so no crash leaves one stopped and unlisted.
"""

import json
import re
import signal
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePath

import psutil

from workboard.adapters.host.jobs import Job
from workboard.adapters.host.processes import if_readable, reference, still_runs
from workboard.adapters.host.tree import Tree, is_postgres, send
from workboard.core import state
from workboard.core.decoding import decode_files
from workboard.core.files import locked, write_whole
from workboard.core.process import until

_VERIFY_SECONDS = 2
_TERMINAL = re.compile(r"(tmux|screen|SCREEN)($|: |-[0-9])")  # as in "tmux: server" and "screen-4.9"
_OWN_COMMANDS = ("workboard", "work-task")


def freezable(tree: Tree) -> list[psutil.Process]:
    """List the tree without its terminals, database servers and workboard commands, and without their children.

    Everyone else may be waiting on those: a sender or a take holds a lock that never expires.
    """
    spared: set[int] = set()
    chosen = []
    for process in tree.processes():
        with if_readable():
            if process.ppid() in spared or _must_run(process):
                spared.add(process.pid)
            else:
                chosen.append(process)
    return chosen


def freeze(tree: Tree) -> list[int]:
    """Stop the tree and look until it has stopped. Returns the pids that would not."""

    def stop() -> bool:
        # Parents first: a shell that saw its child stop would go on to its next command.
        unstopped = running(tree)
        send(unstopped, signal.SIGSTOP)
        return not unstopped

    until(stop, _VERIFY_SECONDS)
    return [process.pid for process in running(tree)]


def thaw(tree: Tree) -> None:
    send(reversed(tree.processes()), signal.SIGCONT)


def running(tree: Tree) -> list[psutil.Process]:
    """List the processes that a freeze has yet to stop."""
    unstopped = []
    for process in freezable(tree):
        with suppress(psutil.NoSuchProcess):
            if process.status() not in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP):
                unstopped.append(process)
    return unstopped


def _must_run(process: psutil.Process) -> bool:
    parent = process.parent()
    # tmux continues a pane's own process as soon as it stops.
    if any(each and _TERMINAL.match(each.name()) for each in (process, parent)):
        return True
    return is_postgres(process) or _is_own_command(process.cmdline())


def _is_own_command(words: list[str]) -> bool:
    if words and PurePath(words[0]).name.lower().startswith("python"):
        words = [word for word in words[1:] if not word.startswith("-")]
    return bool(words) and PurePath(words[0]).name.partition(".")[0] in _OWN_COMMANDS


@dataclass(frozen=True)
class Frozen:
    """A frozen job. `processes` names each member, since one without the job's tag is lost once its parent goes."""

    job: Job
    since: float
    processes: Mapping[str, str | None] = field(default_factory=dict)

    def tree(self, home: Path) -> Tree:
        tree = self.job.tree(home)
        for pid, named in self.processes.items():
            if still_runs(int(pid), named):
                tree.adopt(int(pid))
        return tree


def lock(home: Path) -> AbstractContextManager[object]:
    """Take the lock that keeps a freeze and a thaw from interleaving."""
    return locked(state.frozen_lock(home), wait=60)


def listed(home: Path) -> list[Frozen]:
    """List the frozen jobs, in the order of their launch."""
    return sorted(decode_files(state.frozen(home), Frozen).values(), key=lambda frozen: frozen.job.launched_at)


def record(home: Path, job: Job, since: float, tree: Tree) -> None:
    processes = {str(process.pid): reference(process.pid) for process in tree.processes()}
    write_whole(_path(home, job), json.dumps(asdict(Frozen(job, since, processes))))


def forget(home: Path, job: Job) -> None:
    _path(home, job).unlink(missing_ok=True)


def _path(home: Path, job: Job) -> Path:
    return state.frozen(home) / f"{job.id}.json"
