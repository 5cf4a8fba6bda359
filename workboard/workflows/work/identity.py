"""Which process sits in the seat. The answer must be the same for each of an agent's separate commands."""

import os
from collections.abc import Sequence
from itertools import takewhile
from pathlib import PurePath

from workboard.adapters.host import processes
from workboard.adapters.host.processes import Process
from workboard.core.leases import Instance
from workboard.vendors.program import programs
from workboard.workflows.work.launch_tokens import LAUNCHED, launched_process

_INTERPRETERS = ("node", "bun", "deno", "python", "sh", "bash", "dash", "zsh")


def current_instance(token: str | None, agent_programs: frozenset[str]) -> Instance:
    """Identify the caller: by the launcher's token, else the nearest agent among its ancestors, else its shell."""
    if token and _leaked_by_tmux("WORKBOARD_INSTANCE", token):
        token = None
    if token and token.startswith(LAUNCHED):
        return Instance(token, launched_process(token))
    if conversation := _sandboxed_conversation():
        return Instance(token or conversation_token(conversation))
    if token:
        chain = ancestors_below_tmux()
        bearers = list(takewhile(lambda process: process.variable("WORKBOARD_INSTANCE") == token, chain))
        owner = bearers[-1] if bearers else _seat_process(chain, agent_programs)
        return Instance(token, owner.reference if owner else None)
    owner = _seat_process(ancestors_below_tmux(), agent_programs)
    if owner is None:
        return Instance(f"{processes.machine_name()}/unknown")
    # The token leaves out the machine's name, which on a laptop can change with the network.
    return Instance(owner.reference.partition("/")[2], owner.reference)


def conversation_token(conversation: str) -> str:
    return f"conversation:{conversation}"


def _sandboxed_conversation() -> str | None:
    """Name the conversation that ran this command, if its agent's sandbox hides the agent's process."""

    def first_process() -> str:
        return first.name if (first := processes.find(1)) else ""

    named = (program.sandboxed_conversation(os.environ, first_process) for program in programs().values())
    return next(filter(None, named), None)


def _leaked_by_tmux(name: str, value: str) -> bool:
    """Say whether a variable came from the tmux server, which hands its own to every pane, whoever sits there."""
    if "TMUX" not in os.environ:
        return False
    server = next((process for process in processes.ancestors() if _is_tmux(process)), None)
    return server is not None and server.variable(name) == value


def is_inherited_seat(seat: str, token: str | None) -> bool:
    """Say whether WORKBOARD_SEAT came from the tmux server, and not from the launcher that made this token."""
    launched_here = token and token.startswith(LAUNCHED) and not _leaked_by_tmux("WORKBOARD_INSTANCE", token)
    return not launched_here and _leaked_by_tmux("WORKBOARD_SEAT", seat)


def ancestors_below_tmux() -> list[Process]:
    """List the ancestors of this process, as far up as its tmux server."""
    return list(takewhile(lambda process: not _is_tmux(process), processes.ancestors()))


def _is_tmux(process: Process) -> bool:
    return process.name.startswith("tmux")


def _seat_process(chain: Sequence[Process], agent_programs: frozenset[str]) -> Process | None:
    # Agents come first, because some give each command a session, or even a terminal, of its own.
    for process in chain:
        if _program_names(process) & agent_programs:
            return process
    for process in chain:
        if process.pid == process.session and (process.has_terminal or not _runs_one_command(process)):
            return process
    return chain[-1] if chain else None


def _program_names(process: Process) -> set[str]:
    argv = process.argv()
    names = [process.name, *argv[:1]]
    if argv and PurePath(argv[0]).name.rstrip("0123456789.") in _INTERPRETERS and not _runs_one_command(process):
        names += [word for word in argv[1:] if not word.startswith("-")][:1]
    return {PurePath(name).stem for name in names}


def _runs_one_command(process: Process) -> bool:
    """Say whether it is a shell such as `bash -lc ...`, which is gone before the next command starts."""
    argv = process.argv()
    flags = takewhile(lambda word: word.startswith("-"), argv[1:])
    return bool(argv) and argv[0].endswith("sh") and any(flag[1:2] != "-" and "c" in flag for flag in flags)
