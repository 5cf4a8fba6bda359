"""The entry points. Agents run these thousands of times a day, so nothing is imported before it is needed."""

import gc
import os
import sys


def work_task() -> None:
    code = _run("work-task")
    os._exit(code)  # tearing the interpreter down would take as long as the command did


def workboard() -> None:
    if len(sys.argv) == 3 and sys.argv[1] == "hook" and not sys.argv[2].startswith("-"):
        gc.disable()
        from workboard.cli.hook_entry import main

        os._exit(main(sys.argv[2]))  # a call to the board that ran out of time must not hold up the agent
    code = _run("workboard")
    gc.freeze()
    sys.exit(code)


def _run(program: str) -> int:
    gc.disable()  # imports make no garbage; the frame turns it on again once the command is loaded
    _open_closed_streams()
    from workboard.cli.frame import run

    return run(program, sys.argv[1:])


def _open_closed_streams() -> None:
    """A daemon may start us without one. Its number must not go to the next file, such as the board's socket."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))
