"""The process between a supervisor and its command. It holds the deadline, which a frozen supervisor would miss.

It reads lines of JSON on standard input: the tree's id with a `KeeperOrder`, then each new deadline. The end of that
input, which the kernel delivers however the supervisor dies, is the order to kill. It writes two lines: the command's
pid or why it could not start, then the `Exit`. Running processes of earlier releases start this module too, so its name
and this protocol are fixed.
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

from workboard.adapters.host.processes import uptime
from workboard.adapters.host.tree import Tree, adopt_orphans, die_with_parent, reap
from workboard.core.decoding import convert

# No timeout of select() counts suspend, so the clock is read this often.
_TICK = 0.1


class KeeperOrder(NamedTuple):
    """What to run, and until when by `uptime`. `stdin` and `log` are files."""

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
    """How a command ended. `code` is negative for a signal, and unset unless it ended by itself."""

    cause: ExitCause
    code: int | None
    all_gone: bool


def main() -> None:
    # Unbuffered, or a deadline could lie in a buffer where select() doesn't see it.
    requests = os.fdopen(sys.stdin.fileno(), "rb", buffering=0)
    # Parsed by json, since msgspec's parser refuses the escapes that stand for bytes that aren't UTF-8.
    job_id, order = convert(json.loads(requests.readline()), tuple[str, KeeperOrder])
    tree = Tree(job_id, home=Path(order.home))
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: signals.append(received))
    adopted = adopt_orphans()
    try:
        child = _start(order._replace(env=order.env | tree.environment))
    except OSError as error:
        _reply(str(error))
        return
    tree.adopt_children(os.getpid(), since=0)
    tree.adopt_session(child.pid)

    deadline, cause, code = order.deadline, ExitCause.STOPPED, None
    try:
        _reply(child.pid)
        while not signals:
            if reaped := reap(child.pid):
                cause, code = ExitCause.EXITED, reaped.code
                break
            if uptime() >= deadline:
                cause = ExitCause.DEADLINE
                break
            if not adopted:
                tree.processes()  # note who is there, before a parent's exit cuts the trail to its children
            if select.select([requests], [], [], _TICK)[0]:
                if not (line := requests.readline()):
                    break
                deadline = json.loads(line)
    finally:
        all_gone = tree.end()
        reap(child.pid)
    _reply(Exit(cause, code, all_gone))


def _start(order: KeeperOrder) -> subprocess.Popen[bytes]:
    if uptime() >= order.deadline:
        raise TimeoutError("its claim was about to expire")
    with Path(order.stdin).open("rb") as stdin, Path(order.log).open("ab") as log:
        return subprocess.Popen(
            order.argv,
            cwd=order.cwd,
            env=order.env,
            stdin=stdin,
            stdout=log,
            stderr=log,
            start_new_session=True,
            preexec_fn=die_with_parent,
        )


def _reply(reply: object) -> None:
    with suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), json.dumps(reply).encode() + b"\n")


if __name__ == "__main__":
    main()
