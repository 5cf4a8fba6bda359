"""The record of a seat's last launch, on the seat's own machine."""

import json
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from workboard.adapters.host.processes import is_dead
from workboard.core import state
from workboard.core.files import write_whole
from workboard.core.text import inert

_NO_AGENT = "No agent runs in this seat. One is started here for each row."


class LaunchStage(StrEnum):
    TAKING = "taking"  # the launcher is taking its row and making the worktree
    RUNNING = "running"  # it has become the agent
    WAITING = "waiting"  # it started no agent, and keeps the pane for the next row


class FirstPrompt(NamedTuple):
    """The line that an agent is started with, and the row in whose worktree. There is none for a lead of units,
    or for a row without a repository.

    If the lease is `given`, the launcher's starter puts it in the launcher's name. That is a restart, or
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

    def refused(self, why: str) -> "Launch":
        return self._replace(stage=LaunchStage.WAITING, failure=why)

    def waiting_command(self) -> list[str]:
        """What keeps the pane of a launch that starts no agent, and says why."""
        words = f"{inert(self.failure or '')}\n{_NO_AGENT}".lstrip()
        return ["/bin/sh", "-c", f'printf "%s\\n" "$0"; exec sleep {2**31 - 1}', words]

    def was_interrupted(self, instance: str) -> bool:
        """Whether that agent was ended by a reboot or with its tmux server, and so by no fault of its own."""
        return instance == self.interrupted or (instance == self.instance and is_dead(self.server))

    def started_with(self, line: str, since: float) -> bool:
        """Whether the launcher got as far as starting an agent, with this line."""
        was_given = self.prompt is not None and self.prompt.line == line and self.at >= since
        return was_given and self.stage is LaunchStage.RUNNING


def count_launches(home: Path) -> int:
    """Count this machine's seats that have been launched."""
    return len(list(state.seats(home).glob("*.launch")))


def read_launch(home: Path, seat: str) -> Launch | None:
    from workboard.core.decoding import DecodeError, decode  # the stand-in imports this module, and reads none

    try:
        return decode(state.seat_file(home, seat, "launch").read_bytes(), Launch)
    except (OSError, DecodeError):
        return None


def record_launch(home: Path, seat: str, launch: Launch) -> None:
    """Write the record. An agent that is about to start has run no command yet."""
    if launch.stage is LaunchStage.RUNNING:
        write_whole(state.no_command_flag(home, seat), "", durable=False)
    fields = launch._asdict() | {"prompt": launch.prompt and launch.prompt._asdict()}
    write_whole(
        state.seat_file(home, seat, "launch"), json.dumps(fields), durable=launch.stage is not LaunchStage.TAKING
    )
