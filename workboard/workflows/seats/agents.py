"""Starting and ending the agent in a seat's terminal. The caller holds the seat's sender lock."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from workboard.adapters.host.processes import ancestors, find, has_ended, if_readable, is_dead, reference
from workboard.adapters.host.tree import Tree
from workboard.adapters.terminal.tmux import Pane, TmuxError
from workboard.core import state
from workboard.core.dispatches import SeatState, TerminalReading
from workboard.core.errors import InvalidError, RefusedError, UnavailableError, UnconfirmedError
from workboard.core.files import locked, write_whole
from workboard.core.process import until
from workboard.vendors.environment import agent_environment, launch_command, locate_program
from workboard.workflows.gates.registry import ModelChoice
from workboard.workflows.seats import launcher
from workboard.workflows.seats.launches import FirstPrompt, Launch, LaunchStage, record_launch
from workboard.workflows.seats.route import own_folder
from workboard.workflows.seats.terminal import Terminal
from workboard.workflows.work.launch_tokens import launch_token

_LAUNCHER = (sys.executable, "-I", "-S", launcher.__file__)
_FIRST_TAKE = (sys.executable, "-P", "-m", "workboard.workflows.seats.first_take")
_START_WAIT = 60
_SCREEN_WAIT = 20
_GRACE = 3
_OTHERS_WAIT = 2
_DRAWN = (SeatState.IDLE, SeatState.TYPED, SeatState.PROMPT, SeatState.ABSENT)

_UNDER_WAY: set[int] = set()  # the threads that are making a launcher ready


class LaunchPlan(NamedTuple):
    argv: list[str]
    env: dict[str, str]
    launch: Launch


def agent_pane(terminal: Terminal) -> Pane | None:
    """Return the seat's pane, if the process that was launched in it is still the one that runs there."""
    pane, launch = terminal.pane, terminal.launch
    return pane if pane and launch and not pane.dead and pane.pid == launch.pid else None


def start(terminal: Terminal) -> TerminalReading:
    """Start the agent with no prompt, in place of the one that runs now. Returns its first settled screen."""
    old_start = _start_time(terminal)
    pane_id = spawn(terminal, prepare(terminal, None, ModelChoice()))
    look = terminal.wait_for(lambda look: look.state in _DRAWN or look.dead, _SCREEN_WAIT)
    # Some agents draw an empty input box for a moment before their first dialog.
    if look.state in (SeatState.IDLE, SeatState.BUSY):
        look = terminal.patient_look()
    # The screen proves nothing here: it may be the old agent's.
    new_start = _start_time(terminal)
    if new_start is None:
        raise UnavailableError("launch_failed", f"its agent did not stay up: {terminal.tmux.last_words(pane_id)}")
    if old_start is not None and new_start <= old_start:
        raise UnconfirmedError("not_restarted", "the process in its pane is no newer than the old one")
    return look


def spawn(terminal: Terminal, plan: LaunchPlan, give_lease: Callable[[str], str | None] | None = None) -> str:
    """End the seat's agent, and run the launcher in the same pane, where a person stays attached. Returns the pane.

    `give_lease` puts a lease in the name of the new instance, or returns why it is refused one. If it raises, the
    launcher exits.
    """
    home, seat = terminal.settings.home, terminal.seat.name
    handover = state.seat_file(home, seat, "handover")
    try:
        with ExitStack() as held_back, _together():
            pane_id = _vacate(terminal)
            write_whole(handover, "", durable=False)  # for its owner alone
            file = held_back.enter_context(locked(handover, wait=0))
            launch = _start_launcher(terminal, pane_id, handover, plan.launch)
            if give_lease and (refusal := give_lease(launch.instance)):
                record_launch(home, seat, launch := launch.refused(refusal))
            elif launch.prompt and not launch.prompt.row:
                record_launch(home, seat, launch := launch._replace(stage=LaunchStage.RUNNING))
            file.buffer.write(_orders(seat, plan._replace(launch=launch)))
            file.flush()
        until(lambda: not handover.exists() or not terminal.has_process, _START_WAIT, pause=0.05)
    finally:
        handover.unlink(missing_ok=True)
    return pane_id


@contextmanager
def _together() -> Iterator[None]:
    """Wait after the block, briefly, for the other threads that are in it.

    Agents that are starting up would take the processor from a sender that still has other seats to serve.
    """
    _UNDER_WAY.add(threading.get_ident())
    try:
        yield
    finally:
        _UNDER_WAY.remove(threading.get_ident())
    until(lambda: not _UNDER_WAY, _OTHERS_WAIT, pause=0.05)


def _vacate(terminal: Terminal) -> str:
    """End the seat's agent, forget its launch, and return the pane for the next."""
    tmux, pane = terminal.tmux, terminal.pane
    if pane and not pane.dead and not agent_pane(terminal):
        tmux.disown(pane.id)  # somebody has put a shell there, which is theirs
        pane = None
    end(terminal)
    end_orphans(terminal)
    pane_id = pane.id if pane else tmux.open(terminal.seat.name, terminal.tag)
    state.seat_file(terminal.settings.home, terminal.seat.name, "launch").unlink(missing_ok=True)
    return pane_id


def _start_launcher(terminal: Terminal, pane_id: str, handover: Path, launch: Launch) -> Launch:
    """Start a launcher and record it. The token names its process, which stays the same as it becomes the agent."""
    pane = terminal.tmux.start(pane_id, [*_LAUNCHER, str(handover)])
    terminal.find_again(pane)
    if (process := find(pane.pid)) is None:
        raise UnavailableError("launch_failed", f"its launcher did not stay up: {terminal.tmux.last_words(pane_id)}")
    launch = launch._replace(instance=launch_token(process), pid=pane.pid, server=reference(process.parent))
    record_launch(terminal.settings.home, terminal.seat.name, launch)
    return launch


def _orders(seat: str, plan: LaunchPlan) -> bytes:
    argv, launch = plan.argv, plan.launch
    if launch.stage is LaunchStage.TAKING:
        argv = [*_FIRST_TAKE, seat, argv[0]]
    elif launch.stage is LaunchStage.WAITING:
        argv = launch.waiting_command()
    return launcher.encode(launch.pid, argv, launch.folder, plan.env | {"WORKBOARD_INSTANCE": launch.instance})


def stop(terminal: Terminal) -> None:
    pane = terminal.pane
    if pane is None:
        return
    _require_ours(terminal)
    end(terminal)
    with suppress(TmuxError):
        terminal.tmux.close(pane.id)
    if not until(lambda: terminal.tag not in terminal.tmux.panes(), _GRACE):
        raise UnconfirmedError("not_stopped", f"tmux did not close pane {pane.id}")


def _require_ours(terminal: Terminal) -> None:
    if terminal.started_by_hand:
        hint = "End it in its terminal. `workboard seat launch` then starts one that can be restarted."
        raise RefusedError("not_launched", "its agent was started by hand, and workboard ends only its own", hint)


def end(terminal: Terminal) -> None:
    """End the agent and its children, and leave its pane."""
    if pane := agent_pane(terminal):
        tree = Tree(home=terminal.settings.home, tagged=False)
        tree.adopt(pane.pid)
        if not tree.end(_GRACE):
            raise UnconfirmedError("not_stopped", f"process {pane.pid} or one of its children would not end")


def end_orphans(terminal: Terminal) -> None:
    """End what the seat's last agent left running when it died, which would go on changing a worktree.

    An orphan shows two of three signs: the agent's token, its session, and a working folder among the worktrees. One
    alone may be a service that the agent started for everyone, or a person's shell. A set-up's services stay too.
    """
    launch, home = terminal.launch, terminal.settings.home
    if launch is None or terminal.has_process:
        return
    roots = [repo.worktree_root(home).resolve() for repo in terminal.roster.repos.values()]
    ours = {os.getpid(), *(process.pid for process in ancestors())}
    # A session's id is its leader's pid, which may have been given to another process since.
    session = None if find(launch.pid) or launch.was_interrupted(launch.instance) else launch.pid
    tree, found = Tree(home=home, tagged=False), False
    for process in psutil.process_iter():
        signs, env = 0, {}
        with if_readable():
            signs += os.getsid(process.pid) == session
            signs += any(Path(process.cwd()).is_relative_to(root) for root in roots)
        if not signs or process.pid in ours:
            continue  # before its environment, which is slow to read
        with if_readable():
            env = process.environ()
        with if_readable():
            signs += env.get("WORKBOARD_INSTANCE") == launch.instance
            if signs >= 2 and "WORKBOARD_WORKTREE" not in env and not process.name().startswith("tmux"):
                tree.adopt(process.pid)
                found = True
    if found and not tree.end(_GRACE):
        raise UnconfirmedError("not_stopped", "a process that its last agent left running would not end")


def _start_time(terminal: Terminal) -> float | None:
    pane = agent_pane(terminal)
    with if_readable():
        if pane and not has_ended(process := psutil.Process(pane.pid)):
            return process.create_time()
    return None


def prepare(terminal: Terminal, prompt: FirstPrompt | None, wanted: ModelChoice) -> LaunchPlan:
    """Prepare the launcher's orders. Any fault in them is found here, before a running agent is touched."""
    _require_ours(terminal)
    seat, vendor = terminal.seat, terminal.vendor
    model, effort = wanted.model or seat.model, (wanted.effort or seat.effort)
    effort = effort if effort == seat.effort else effort and effort.lower()
    argv = launch_command(vendor, model, effort, prompt.line if prompt else None)
    env = agent_environment(terminal.settings, seat.name, vendor)
    state.worktrees(terminal.settings.home).mkdir(parents=True, exist_ok=True)
    folder = own_folder(terminal.settings, terminal.roster, seat)
    if not folder.is_dir():
        raise InvalidError("no_folder", f"its dir {folder} is not a folder")
    if (program := locate_program(argv[0], folder, env["PATH"])) is None:
        hint = f"Install it, or set `command` under [vendors.{vendor.name}] in the roster."
        raise InvalidError("no_command", f"{argv[0]} is not on the PATH", hint)
    last = terminal.launch
    launch = Launch(
        model if vendor.model_flag else None,
        effort if vendor.effort_flag else None,
        interrupted=last.instance if last and is_dead(last.server) else None,
        stage=LaunchStage.TAKING if prompt else LaunchStage.WAITING if vendor.needs_a_prompt else LaunchStage.RUNNING,
        prompt=prompt,
        folder=str(folder),
        at=time.time(),
    )
    return LaunchPlan([program, *argv[1:]], env, launch)
