"""Stopping a job's processes and continuing them."""

import json
import re
import signal
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePath

import psutil

from workboard.adapters.host.jobs import Job
from workboard.adapters.host.processes import reference, still_runs
from workboard.adapters.host.tree import Tree, is_postgres, send
from workboard.core.files import locked, write_whole
from workboard.core.process import until

_VERIFY_SECONDS = 2
_TERMINAL = re.compile(r"(tmux|screen|SCREEN)($|: |-[0-9])")  # as in "tmux: server" and "screen-4.9"
_OWN_COMMANDS = ("workboard", "work-task")


def freezable(tree: Tree) -> list[psutil.Process]:
    """The tree without its terminals, database servers and workboard commands, and without their children.

    Everyone else may be waiting on those: a sender or a take holds a lock that never expires.
    """
    spared: set[int] = set()
    chosen = []
    for process in tree.processes():
        with suppress(psutil.Error):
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


# What the governor has frozen. It is on disk before the first signal, so no crash leaves a job stopped unlisted.


@dataclass(frozen=True)
class Frozen:
    """`processes` names each member: one without the job's mark can't be found again once its parent has gone."""

    job: Job
    since: float
    processes: Mapping[str, str | None] = field(default_factory=dict)

    def tree(self, home: Path) -> Tree:
        tree = self.job.tree(home)
        for pid, named in self.processes.items():
            if still_runs(int(pid), named):
                tree.adopt(int(pid))
        return tree


def changing(home: Path) -> AbstractContextManager[object]:
    """Keeps a freeze and a thaw from interleaving."""
    return locked(home / "host/frozen.lock", wait=60)


def listed(home: Path) -> list[Frozen]:
    """In the order of launch."""
    found = []
    for path in (home / "host/frozen").glob("*.json"):
        with suppress(OSError, ValueError, TypeError, KeyError):  # thawed just now, or no record of ours
            stored = json.loads(path.read_text())
            found.append(Frozen(Job(**stored["job"]), stored["since"], stored["processes"]))
    return sorted(found, key=lambda frozen: frozen.job.launched_at)


def note(home: Path, job: Job, since: float, tree: Tree) -> None:
    processes = {str(process.pid): reference(process.pid) for process in tree.processes()}
    write_whole(_path(home, job), json.dumps(asdict(Frozen(job, since, processes))))


def strike(home: Path, job: Job) -> None:
    _path(home, job).unlink(missing_ok=True)


def _path(home: Path, job: Job) -> Path:
    return home / "host/frozen" / f"{job.id}.json"
