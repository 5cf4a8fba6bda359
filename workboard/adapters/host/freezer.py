"""Stopping a job's processes and continuing them."""

import re
import signal
from contextlib import suppress
from pathlib import PurePath

import psutil

from workboard.adapters.host.tree import Tree, is_postgres, send
from workboard.core.waiting import until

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
