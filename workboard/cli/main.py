"""The entry points. Agents run these thousands of times a day, so nothing is imported before it is needed."""

import gc
import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from workboard.vendors.hooks import HookReply


def work_task() -> None:
    if os.environ.get("WORKBOARD_INSTANCE"):
        _note_command()
    code = _run("work-task")
    os._exit(code)  # tearing the interpreter down would take as long as the command did


def workboard() -> None:
    if len(sys.argv) == 3 and sys.argv[1] == "hook" and not sys.argv[2].startswith("-"):
        gc.disable()
        os._exit(_hook(sys.argv[2]))  # a call to the board that ran out of time must not hold up the agent
    code = _run("workboard")
    gc.freeze()
    sys.exit(code)


def _note_command() -> None:
    from contextlib import suppress

    from workboard.core.errors import InvalidError
    from workboard.core.settings import Settings
    from workboard.workflows.work.lease_notes import note_command

    with suppress(InvalidError):  # the command itself reports it
        note_command(Settings.from_env())


def _hook(vendor: str) -> int:
    """Run `workboard hook VENDOR` without Typer, whose import alone takes longer than the whole call may."""
    reply = hook_reply(vendor)
    for stream, text in ((sys.stdout, reply.stdout), (sys.stderr, reply.stderr)):
        if text:
            stream.buffer.write(text.encode(errors="replace") + b"\n")
            stream.flush()
    return reply.exit_code


def hook_reply(vendor: str) -> "HookReply":
    """Handle the event on standard input. Never raises."""
    from workboard.core.settings import Settings
    from workboard.vendors.hooks import MAX_PAYLOAD, HookReply
    from workboard.workflows.seats.hook import handle

    try:
        if sys.stdin.isatty():
            return HookReply(stderr="The agent runs this, with an event on standard input. See: workboard setup --help")
        return handle(Settings.from_env(), vendor, sys.stdin.buffer.read(MAX_PAYLOAD))
    except Exception as error:  # any exit code but 0 would block the agent or nag its user
        return HookReply(stderr=f"workboard hook: skipped after {error!r}")


def _run(program: str) -> int:
    gc.disable()  # imports make no garbage; the frame turns it on again once the command is loaded
    _open_closed_streams()
    from workboard.cli.frame import run

    return run(program, sys.argv[1:])


def _open_closed_streams() -> None:
    """Open any standard stream that we were started without, or the board's socket could get its number."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))
