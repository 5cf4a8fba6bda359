"""`workboard host`: memory pressure, the governor and capped jobs."""

import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from workboard.adapters.host.caps import Method
from workboard.cli.frame import group, session
from workboard.cli.output import Shown, Styled, Table, reply, say, wants_json
from workboard.core.answers import plain
from workboard.core.errors import UnavailableError, WorkboardError
from workboard.core.pressure import Level
from workboard.core.units import format_size, parse_size, to_second
from workboard.workflows.limits import capped, host

# A launcher lives as long as its job, so what loads the database driver is imported by the commands that need it.
if TYPE_CHECKING:
    from workboard.workflows.limits.governor import JobAction
    from workboard.workflows.limits.machines import Machine

app = group("Show memory pressure, run the governor, and run jobs under a cap.")

_STDERR = 2
_STYLES = {Level.NORMAL: "green", Level.LOADED: "yellow", Level.CRITICAL: "red", Level.UNKNOWN: "yellow"}
_METHODS = {
    Method.SYSTEMD: "a systemd scope",
    Method.CGROUP: "a cgroup",
    Method.WATCH: "watching the process tree",
}


class JobFailedError(WorkboardError):
    """The job did not succeed, and its exit code is ours."""

    prefix = "workboard"

    def __init__(self, code: str, message: str, exit_code: int, details: dict[str, object]) -> None:
        super().__init__(code, message)
        self.exit_code = exit_code
        self.details = details


@app.command()
def status() -> None:
    """Show memory pressure and launched jobs, here and on each host that has seats."""
    from workboard.workflows.limits import machines

    found = machines.statuses(session())
    hosts = [{"host": each.host, **plain(each.pressure), "jobs": each.jobs} for each in found]
    reply({"hosts": hosts}, *_statuses(found))


@app.command(context_settings={"allow_interspersed_args": False})
def run(
    argv: Annotated[list[str], typer.Argument(metavar="CMD...", help="The command and its arguments, after --.")],
    memory: Annotated[str, typer.Option("--memory", metavar="SIZE", help="The cap, such as 512M or 4G.")],
    method: Annotated[Method | None, typer.Option("--method", help="Cap it this way, or not at all.")] = None,
) -> None:
    """Run a command with a cap on the memory of its whole process tree."""
    limit = parse_size(memory)
    cap = format_size(limit)
    ending = capped.run(
        session(),
        argv,
        limit,
        method=method,
        stdout=_STDERR if wants_json() else None,
        on_start=lambda chosen: _aside(f"memory capped at {cap} by {_METHODS[chosen]}"),
    )
    peak = f"peak memory {format_size(ending.peak_bytes) if ending.peak_bytes else 'too brief to measure'}"
    if ending.capped:
        message = f"the job passed its memory cap of {cap} and was killed; {peak}"
        raise JobFailedError("memory_cap", message, ending.exit_code, plain(ending))
    if ending.leftovers:
        _aside(f"ended the processes that the command left running: {ending.leftovers}")
    if ending.exit_code:
        raise JobFailedError(
            "job_failed", f"the job exited {ending.exit_code}; {peak}", ending.exit_code, plain(ending)
        )
    _aside(peak)
    reply(plain(ending))


@app.command()
def govern() -> None:
    """Freeze launched jobs when memory runs short, and thaw them one at a time. Runs until it is stopped."""
    from workboard.workflows.limits.governor import Governor

    def log(line: str) -> None:
        say(f"{to_second(datetime.now(UTC))} {line}")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        governor = Governor(session(), lambda action: log(_action_line(action)))
        governor.run(lambda pressure: log(f"pressure is {pressure.level}: {pressure.reason}"))
    frozen = [job for job in host.running_jobs(session()) if job.frozen_at]
    advice = f"; jobs still frozen: {len(frozen)}. Start it again, or run: workboard host thaw" if frozen else ""
    reply({"frozen": frozen}, f"the governor has stopped{advice}")


@app.command()
def thaw(
    force: Annotated[bool, typer.Option("--force", help="Also thaw jobs whose lease can't be checked.")] = False,
) -> None:
    """Thaw every job that the governor froze on this machine."""
    from workboard.workflows.limits.governor import Governor, JobOutcome

    actions = Governor(session()).thaw_all(unchecked=force)
    say(*map(_action_line, actions) if actions else ["nothing is frozen"])
    if any(action.outcome is JobOutcome.KEPT_FROZEN for action in actions):
        hint = "Try again when the board is back, or add --force."
        raise UnavailableError("still_frozen", "some jobs are still frozen", hint, jobs=actions)
    reply({"jobs": actions})


def _aside(line: str) -> None:
    """Print on standard error, since standard output belongs to the job."""
    if not wants_json():
        with suppress(BrokenPipeError):
            print(f"workboard: {line}", file=sys.stderr, flush=True)


def _action_line(action: "JobAction") -> str:
    return f"{action.outcome.replace('_', ' ')}: job {action.job} ({action.command}): {action.reason}"


def _statuses(machines: Sequence["Machine"]) -> Iterator[Shown]:
    rows, notes, jobs = [], [], []
    for machine in machines:
        name, pressure = machine.host or "this machine", machine.pressure
        available = stall = None
        if pressure.available_bytes is not None:
            available = f"{format_size(pressure.available_bytes)} ({pressure.available_percent:.0f}%)"
        if pressure.stall_percent is not None:
            stall = f"{pressure.stall_percent:g}%"
        rows.append((name, Styled(pressure.level, _STYLES[pressure.level]), available, stall))
        if pressure.level is not Level.NORMAL:
            notes.append(f"{name}: {pressure.reason}")
        for job in machine.jobs:
            state = Styled("frozen", "cyan") if job.frozen_at else "running"
            jobs.append((job.id, name, job.pid, state, format_size(job.memory_bytes), job.seat, job.command))
    yield Table(("HOST", "PRESSURE", "AVAILABLE", "STALL"), rows)
    yield from notes
    if jobs:
        yield from ("", Table(("JOB", "HOST", "PID", "STATE", "MEMORY", "SEAT", "COMMAND"), jobs, wide="COMMAND"))
