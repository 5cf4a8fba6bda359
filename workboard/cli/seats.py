"""`workboard seat`, and the two commands that a seat's agent program calls: `hook` and `mcp`."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from workboard.cli import output
from workboard.cli.frame import group, session
from workboard.cli.main import hook_reply
from workboard.cli.options import WaiveGates, WaiverReason
from workboard.cli.output import Table
from workboard.core.errors import InvalidError, WorkboardError
from workboard.workflows.gates.registry import waiver
from workboard.workflows.seats import control, permissions
from workboard.workflows.seats import tell as telling
from workboard.workflows.seats.screen import classify_file

app = group("Start, stop, read and talk to the seats' terminals.")

Names = Annotated[list[str] | None, typer.Argument(metavar="[SEAT]...", help="The seats. Default: all but the people.")]
AskingSeat = Annotated[str, typer.Argument(metavar="SEAT", help="The seat that asks.")]
RequestId = Annotated[
    str | None, typer.Option("--request", metavar="ID", help="The request. Default: the one that you were last shown.")
]


@app.command()
def launch(names: Names = None, waive: WaiveGates = None, reason: WaiverReason = None) -> None:
    """Start each seat's agent in tmux, with an identity of its own. One that is running is left alone."""
    _answer(control.launch(session(), names or (), waiver(waive or (), reason, control.LAUNCH_GATES)))


@app.command()
def relaunch(names: Names = None, waive: WaiveGates = None, reason: WaiverReason = None) -> None:
    """Restart each seat that is provably idle and free."""
    _answer(control.relaunch(session(), names or (), waiver(waive or (), reason, control.RELAUNCH_GATES)))


@app.command()
def stop(names: Names = None) -> None:
    """End each seat's agent, whatever it is doing. Its lease and files stay."""
    _answer(control.stop(session(), names or ()))


@app.command()
def status(names: Names = None) -> None:
    """Read each seat's terminal, and send it nothing."""
    _answer(control.status(session(), names or ()), may_fail=False)


@app.command()
def tell(
    seat: Annotated[str, typer.Argument(metavar="SEAT", help="The seat to tell.")],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The message.")],
) -> None:
    """Put a message in a seat's inbox, and wake its agent if that is idle."""
    told = telling.tell(session(), seat, text)
    output.reply(told._asdict(), f"sent to {seat}", told.wake.summary)


@app.command()
def allow(seat: AskingSeat, request: RequestId = None) -> None:
    """Allow the permission request that `why` or `top` showed for a seat, this once."""
    _answer_permission(seat, request, allow=True)


@app.command()
def deny(seat: AskingSeat, request: RequestId = None) -> None:
    """Deny the permission request that `why` or `top` showed for a seat. Its agent is told, and carries on."""
    _answer_permission(seat, request, allow=False)


def _answer_permission(seat: str, request: str | None, *, allow: bool) -> None:
    from workboard.workflows.waits import readings

    answer = permissions.answer_permission(session(), seat, allow, request)
    with suppress(WorkboardError):  # the answer stands, and the next round of readings ends the need
        readings.refresh(session(), seats=[answer.seat])
    output.reply(vars(answer), f"{'allowed' if allow else 'denied'} for {answer.seat}: {answer.command}")


@app.command()
def classify(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Output of `tmux capture-pane -p -e`, or - for standard input.")
    ],
    vendor: Annotated[str, typer.Option("--vendor", metavar="VENDOR", help="Whose screen rules to apply.")],
    title: Annotated[str | None, typer.Option("--title", metavar="TEXT", help="The pane's title.")] = None,
    command: Annotated[str | None, typer.Option("--command", metavar="NAME", help="The pane's command.")] = None,
) -> None:
    """Say what a captured screen shows, and why. Needs no board."""
    screen = classify_file(session().settings, file, vendor, title=title, command=command)
    keys = ("state", "reason", "text", "background", "model", "effort")
    output.reply({key: getattr(screen, key) for key in keys}, f"{screen.state}: {screen.reason}")


@app.command(hidden=True)
def serve() -> None:
    """Run another machine's operation on the seats of this one."""
    from workboard.workflows.autopilot import act, runners
    from workboard.workflows.dispatch import pending
    from workboard.workflows.doctor import live_seat
    from workboard.workflows.fleet import hand_over, restart, status
    from workboard.workflows.limits import machines
    from workboard.workflows.machines import calls
    from workboard.workflows.seats import delivery, screen_text, survey
    from workboard.workflows.usage import log, remote
    from workboard.workflows.waits import terminals

    operations: tuple[calls.Operation[Any, Any], ...] = (
        survey.SURVEY, delivery.SEND, pending.RECEIPTS, pending.FOLLOW_UP,
        control.STATUS, control.LAUNCH, control.RELAUNCH, control.STOP,
        status.LIVENESS, restart.RESTART, hand_over.SAVE, telling.WAKE,
        machines.STATUS, machines.METERS, terminals.READ_SEAT,
        permissions.LIST_REQUESTS, permissions.ANSWER_REQUEST,
        runners.KEEP_RUNNERS, act.CLEAN_UP, log.READ_LOG, remote.COLLECT, screen_text.READ_SCREEN,
        live_seat.WATCH_PROBE, live_seat.CLEAR_PROBES,
    )  # fmt: skip
    output.say(calls.serve(session().settings, sys.stdin.buffer, operations))


def _answer(reports: list[control.SeatReport], *, may_fail: bool = True) -> None:
    lines = [(each.seat, each.state, each.action, each.reason) for each in reports]
    shown = Table(("SEAT", "STATE", "DONE", "WHY"), lines, wide="WHY") if lines else "the roster has no agent seats"
    listed = [
        {key: getattr(each, key) for key in ("seat", "state", "reason", "action", "pane", "gate")} for each in reports
    ]
    output.reply_or_raise(control.first_error(reports) if may_fail else None, {"seats": listed}, shown)


def hook(vendor: Annotated[str, typer.Argument(metavar="VENDOR", help="The agent program that calls.")]) -> None:
    """Handle an agent's event from standard input. `setup` installs this."""
    # Only a call with options comes this way: see `main.workboard`.
    answer = hook_reply(vendor)
    if answer.exit_code:
        raise InvalidError("chained_release", answer.stderr.removeprefix("refused: "))
    if answer.stderr:
        output.warn(answer.stderr)
    output.reply({"output": answer.stdout}, *filter(None, [answer.stdout]))


def mcp(acting: Annotated[str | None, typer.Option("--as", metavar="SEAT", help="The acting seat.")] = None) -> None:
    """Serve a seat's commands as MCP tools, on standard input and output."""
    from workboard.mcp.server import serve  # `workboard --help` loads every command, and the SDK is slow to load

    serve(session().settings, acting)
