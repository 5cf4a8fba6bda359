"""The first program in a seat's pane, which takes on the seat's identity and becomes the agent; and its record.

The environment arrives in a private file, because anything handed to tmux shows on a command line or stays in its
server for every later pane. One starts for every row, so it imports little, and the board's client only to
make a worktree.
"""

import json
import os
import sys
import time
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from workboard.adapters.host.processes import is_dead, reference
from workboard.core import state
from workboard.core.errors import RefusedError, UnavailableError, WorkboardError
from workboard.core.files import write_whole
from workboard.workflows.work.launch_tokens import launch_token

_OF_THE_PANE = ("TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE")
_WAIT_FOR_EVER = ["sleep", str(2**31 - 1)]
_LEASE_WAIT = 60  # seconds


class LaunchStage(StrEnum):
    TAKING = "taking"  # the launcher is taking its row and making the worktree
    RUNNING = "running"  # it has become the agent
    WAITING = "waiting"  # it started no agent, and keeps the pane for the next row


class FirstPrompt(NamedTuple):
    """The line that an agent is started with, and the row in whose worktree. There is none for a lead of units,
    or for a row without a repository.

    If the lease is `given`, the launcher waits for its starter to put it in the launcher's name. That is a restart, or
    a row with no worktree to make. Otherwise it takes the row like anyone.
    """

    line: str
    row: int | None
    given: bool = False


class Launch(NamedTuple):
    """What a seat's own machine remembers of the last launch of its agent.

    `server` is the tmux server's process. `interrupted` is an earlier instance that ended along with its server.
    `failure` says why the launcher could not take its row.
    """

    model: str | None
    effort: str | None
    instance: str = ""
    pid: int = 0
    server: str | None = None
    interrupted: str | None = None
    stage: LaunchStage = LaunchStage.RUNNING
    prompt: FirstPrompt | None = None
    folder: str = ""
    at: float = 0
    failure: str | None = None

    def as_json(self) -> dict[str, object]:
        return self._asdict() | {"prompt": self.prompt and self.prompt._asdict()}

    def was_interrupted(self, instance: str) -> bool:
        """Whether that agent was ended by a reboot or with its tmux server, and so by no fault of its own."""
        return instance == self.interrupted or (instance == self.instance and is_dead(self.server))

    def was_given(self, line: str, since: float) -> bool:
        return self.prompt is not None and self.prompt.line == line and self.at >= since


def count_launches(home: Path) -> int:
    """Count this machine's seats that have been launched."""
    return len(list(state.seats(home).glob("*.launch")))


def read_launch(home: Path, seat: str) -> Launch | None:
    from workboard.core.decoding import DecodeError, decode

    try:
        return decode(state.seat_file(home, seat, "launch").read_bytes(), Launch)
    except (OSError, DecodeError):
        return None


def main(handover: Path) -> None:
    try:
        plan = json.loads(handover.read_text())
    except FileNotFoundError:
        sys.exit("This pane was not started by workboard. Start its seat with: workboard seat launch")
    handover.unlink()
    # The token names this process, which keeps its id and start time when it becomes the agent.
    asked = plan["launch"]
    prompt = FirstPrompt(**asked["prompt"]) if asked["prompt"] else None
    launch = Launch(**asked | {"stage": LaunchStage(asked["stage"]), "prompt": prompt})
    launch = launch._replace(instance=launch_token(), pid=os.getpid(), server=reference(os.getppid()))
    env = plan["env"] | {name: os.environ[name] for name in _OF_THE_PANE if name in os.environ}
    os.environ.clear()
    os.environ.update(env, WORKBOARD_INSTANCE=launch.instance)
    argv = plan["argv"]
    _record(launch)
    try:
        _enter(launch.folder)
        if launch.prompt:
            launch, argv = _take_row(launch, launch.prompt, argv)
            _enter(launch.folder)
        if launch.stage is LaunchStage.WAITING:
            print("No agent runs in this seat. One is started here for each row.", flush=True)
            argv = _WAIT_FOR_EVER
        os.execvp(argv[0], argv)
    except OSError as error:
        sys.exit(f"Can't start {argv[0]}: {error}")


def _take_row(launch: Launch, prompt: FirstPrompt, argv: list[str]) -> tuple[Launch, list[str]]:
    """Take the row, and return what to start and where. One that is refused the row starts nothing."""
    print("Taking the seat's work.", flush=True)
    try:
        if prompt.given:
            _await_lease(launch)
        if prompt.row:
            from workboard.workflows.seats import first_take

            folder, words = first_take.prepare(launch, prompt.row, prompt)
            launch, argv = launch._replace(folder=str(folder)), [argv[0], *words]
    except WorkboardError as error:
        from workboard.core.text import inert

        print(inert(error.message), flush=True)
        launch = launch._replace(failure=error.message)
        if isinstance(error, RefusedError):
            return _record(launch._replace(stage=LaunchStage.WAITING)), argv
        _record(launch)
        sys.exit(1)  # it may hold the lease, which is restarted only if its holder is dead
    print("\x1b[H\x1b[2J", end="", flush=True)  # an agent that draws in line is read from the top of its screen
    write_whole(state.no_command_flag(*_seat()), "", durable=False)
    return _record(launch._replace(stage=LaunchStage.RUNNING)), argv


def give_lease(home: Path, seat: str, instance: str, *, refusal: str = "") -> None:
    """Tell a waiting launcher that the lease is in its name, or why it is not."""
    write_whole(state.seat_file(home, seat, "given"), json.dumps({instance: refusal}), durable=False)


def _await_lease(launch: Launch) -> None:
    deadline = time.monotonic() + _LEASE_WAIT
    while time.monotonic() < deadline:
        with suppress(FileNotFoundError, KeyError, ValueError):
            if refusal := json.loads(state.seat_file(*_seat(), "given").read_text())[launch.instance]:
                raise RefusedError("not_given", refusal)
            return
        time.sleep(0.05)
    raise UnavailableError("not_given", "whatever started it has not given it a lease")


def _seat() -> tuple[Path, str]:
    return Path(os.environ["WORKBOARD_HOME"]), os.environ["WORKBOARD_SEAT"]


def _record(launch: Launch) -> Launch:
    write_whole(
        state.seat_file(*_seat(), "launch"),
        json.dumps(launch.as_json()),
        durable=launch.stage is not LaunchStage.TAKING,
    )
    return launch


def _enter(folder: str) -> None:
    os.chdir(folder)
    os.environ["PWD"] = folder


if __name__ == "__main__":
    main(Path(sys.argv[1]))
