"""Keeping the runners of a machine's headless seats going. They outlive an autopilot that is killed."""

import hashlib
import json
import os
import re
import shlex
import signal
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path

from workboard.adapters.host.processes import reference, still_runs
from workboard.core import process, state
from workboard.core.decoding import decode_file, decode_files
from workboard.core.errors import InvalidError, UnavailableError, WorkboardError
from workboard.core.files import locked, read_end, write_whole
from workboard.core.roster.model import Seat
from workboard.core.text import last_lines, masked
from workboard.vendors.environment import agent_environment, own_command, settings_variables
from workboard.workflows.autopilot.retries import STAYED_UP
from workboard.workflows.machines.calls import Operation
from workboard.workflows.runner.health import runners
from workboard.workflows.work.session import Session

_TIMEOUT = 60
_LOG_LIMIT = 10_000_000
_DETACH = 'log=$1; shift; "$@" >>"$log" 2>&1 </dev/null & echo $!'
_PROGRAM = re.compile(r"\s*([\w./-]+)(?=\s|$)")


class RunnerState(StrEnum):
    STARTED = "started"
    RUNNING = "running"
    DRAINED = "drained"  # it has just been told to stop once its agents have ended
    FAILED = "failed"  # it could not start, or ended soon after it did


@dataclass(frozen=True)
class RunnersOrder:
    """An order for the machine of `seat`. Only the seats in `may_start` get a new runner.

    With `once`, that runner ends when it has tried what is free. With `drain_all`, none is wanted any longer.
    """

    seat: str
    may_start: tuple[str, ...] = ()
    once: bool = False
    drain_all: bool = False
    dry_run: bool = False


@dataclass(frozen=True)
class KeptRunner:
    """A seat's runner, which has been up for `age` seconds."""

    seat: str
    state: RunnerState
    detail: str = ""
    age: float = 0


@dataclass(frozen=True)
class _RunnerRecord:
    """A runner that an autopilot started, on the roster with this digest. `may_end` if it was told to."""

    pid: int
    process: str | None
    roster: str
    started: float
    may_end: bool


def keep_runners(session: Session, order: RunnersOrder) -> list[KeptRunner]:
    """Start the runners that are missing, and drain those that have an old roster or no seat."""
    roster, folder = session.roster, state.kept_runners(session.settings.home)
    host = roster.seat(order.seat).host
    wanted = {seat.name: seat for seat in roster.seats.values() if seat.run and seat.dispatch and seat.host == host}
    if order.drain_all:
        wanted = {}
    names = dict.fromkeys([*wanted, *(path.stem for path in decode_files(folder, _RunnerRecord))])
    found = []
    for name in names:
        # An autopilot that has been deposed may still be here.
        with locked(folder / f"{name}.lock", wait=_TIMEOUT):
            found.append(_keep(session, order, name, wanted.get(name)))
    return list(filter(None, found))


def _keep(session: Session, order: RunnersOrder, name: str, seat: Seat | None) -> KeptRunner | None:
    home = session.settings.home
    path = state.kept_runners(home) / f"{name}.json"
    record = decode_file(path, _RunnerRecord)
    if record and still_runs(record.pid, record.process):
        if record.may_end or (seat and record.roster == _digest(session)):
            return KeptRunner(name, RunnerState.RUNNING, age=time.time() - record.started)
        if not order.dry_run:
            write_whole(path, json.dumps(asdict(record) | {"may_end": True}))
            with suppress(ProcessLookupError):
                os.kill(record.pid, signal.SIGUSR1)
        why = "the autopilot has stopped" if order.drain_all else "the roster has changed"
        return KeptRunner(name, RunnerState.DRAINED, f"{why}; its agents may finish")
    if not order.dry_run:
        path.unlink(missing_ok=True)
    if seat is None:
        return None
    log, why = path.with_suffix(".log"), "it is headless, and has no runner"
    if record and not record.may_end:
        why = f"its runner ended: {_last_words(log)}"
        if time.time() - record.started < STAYED_UP.total_seconds():
            return KeptRunner(name, RunnerState.FAILED, why)
    if by_hand := next((each for each in runners(home) if each.seat == name and each.running), None):
        return KeptRunner(name, RunnerState.RUNNING, age=time.time() - by_hand.started_at.timestamp())
    if name not in order.may_start:
        return None
    try:
        if not order.dry_run:
            write_whole(path, json.dumps(asdict(_start(session, seat, log, once=order.once))))
    except WorkboardError as error:
        return KeptRunner(name, RunnerState.FAILED, error.with_hint)
    return KeptRunner(name, RunnerState.STARTED, why)


def _start(session: Session, seat: Seat, log: Path, *, once: bool) -> _RunnerRecord:
    settings, command = session.settings, _command(session, seat)
    if log.exists() and log.stat().st_size > _LOG_LIMIT:
        log.replace(log.with_suffix(".old"))
    env = {name: value for name, value in os.environ.items() if name not in ("WORKBOARD_INSTANCE", "WORKBOARD_UNIT")}
    env |= settings_variables(settings) | {"WORKBOARD_SEAT": seat.name}
    # Past the limit of `[dispatch]` a row is a need, and must not be started again.
    attempts = min(session.roster.runner.max_attempts, session.roster.dispatch.max_attempts)
    runner = [str(own_command("workboard")), "run", "--as", seat.name, f"--max-attempts={attempts}", *["--once"] * once]
    argv = ["/bin/sh", "-c", _DETACH, "sh", str(log), *runner, "--", "/bin/sh", "-c", command]
    done = process.run(argv, timeout=_TIMEOUT, cwd=session.roster.path.parent, env=env, own_group=True)
    if not done.ok:
        raise UnavailableError("cannot_run", f"can't start its runner: {done.complaint}")
    pid = int(done.stdout)
    return _RunnerRecord(pid, reference(pid), _digest(session), time.time(), may_end=once)


def _command(session: Session, seat: Seat) -> str:
    """Give the seat's `run`, with a relative program made absolute: it must not be looked for in a row's worktree.

    A misspelt one is refused, since a runner would use up every row's attempts on it.
    """
    command = seat.run or ""
    if not (named := _PROGRAM.match(command)):
        return command
    program = str(session.roster.path.parent.absolute() / named[1]) if "/" in named[1] else named[1]
    env = agent_environment(session.settings, seat.name, session.roster.vendor(seat.vendor))
    if not process.run(["/bin/sh", "-c", 'command -v "$1"', "sh", program], timeout=_TIMEOUT, env=env).ok:
        where = "is not there" if "/" in program else "is not on the PATH"
        raise InvalidError("no_command", f"{program} {where}", "Install it, or correct the seat's `run`.")
    return shlex.quote(program) + command[named.end() :]


def _digest(session: Session) -> str:
    return hashlib.sha256(session.roster.text.encode()).hexdigest()


def _last_words(log: Path) -> str:
    with suppress(OSError):
        return f"{masked(last_lines(read_end(log, 2000), 2))[-300:]} (see {log})"
    return "it left no log"


KEEP_RUNNERS = Operation("keep-runners", RunnersOrder, list[KeptRunner], keep_runners)
