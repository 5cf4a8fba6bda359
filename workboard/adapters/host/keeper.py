"""The process between a runner and its agent. It holds the deadline, so a dead or frozen runner can't miss it.

It reads lines of JSON on standard input: the tree's mark with a `Launch`, then each new deadline. The end of that
input, which the kernel delivers however the runner dies, is the order to kill. It writes two lines: the agent's pid,
then the `Exit`.
"""

import json
import os
import select
import signal
import subprocess
import sys
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from workboard.adapters.host.tree import Tree, adopt_orphans, die_with_parent, reap, uptime

# No timeout of select() counts suspend, so the clock is read this often.
_TICK = 0.1


class KeeperOrder(NamedTuple):
    argv: list[str]
    cwd: str
    env: dict[str, str]
    stdin: str
    log: str
    home: str
    deadline: float


class ExitCause(StrEnum):
    EXITED = "exited"
    DEADLINE = "deadline"
    STOPPED = "stopped"


class Exit(NamedTuple):
    """`code` is negative for a signal, and unset unless the agent ended by itself."""

    ending: ExitCause
    code: int | None
    all_gone: bool


def main() -> None:
    # Unbuffered, or a deadline could lie in a buffer where select() doesn't see it.
    orders = os.fdopen(sys.stdin.fileno(), "rb", buffering=0)
    mark, fields = json.loads(orders.readline())
    launch = KeeperOrder(*fields)
    tree = Tree(mark, home=Path(launch.home))
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: signals.append(received))
    adopted = adopt_orphans()
    try:
        agent = _start(launch._replace(env=launch.env | tree.environment))
    except OSError as error:
        _tell(str(error))
        return
    tree.adopt_children(os.getpid(), since=0)

    deadline, ending, code = launch.deadline, ExitCause.STOPPED, None
    try:
        _tell(agent.pid)
        while not signals:
            if reaped := reap(agent.pid):
                ending, code = ExitCause.EXITED, reaped.code
                break
            if uptime() >= deadline:
                ending = ExitCause.DEADLINE
                break
            if not adopted:
                tree.processes()  # note who is there, before a parent's exit cuts the trail to its children
            if select.select([orders], [], [], _TICK)[0]:
                if not (order := orders.readline()):
                    break
                deadline = json.loads(order)
    finally:
        all_gone = tree.end()
        reap(agent.pid)
    _tell(Exit(ending, code, all_gone))


def _start(launch: KeeperOrder) -> subprocess.Popen[bytes]:
    if uptime() >= launch.deadline:
        raise TimeoutError("its claim was about to expire")
    with Path(launch.stdin).open("rb") as stdin, Path(launch.log).open("ab") as log:
        return subprocess.Popen(
            launch.argv,
            cwd=launch.cwd,
            env=launch.env,
            stdin=stdin,
            stdout=log,
            stderr=log,
            start_new_session=True,
            preexec_fn=die_with_parent,
        )


def _tell(news: object) -> None:
    with suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), json.dumps(news).encode() + b"\n")


if __name__ == "__main__":
    main()
