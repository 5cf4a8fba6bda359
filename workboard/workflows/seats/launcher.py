"""The first program in a seat's pane, which takes on the seat's identity and becomes the agent; and its record.

The environment arrives in a private file, because anything handed to tmux shows on a command line or stays in its
server for every later pane.
"""

import json
import os
import sys
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from workboard.adapters.host.processes import is_dead, reference
from workboard.core import state
from workboard.core.decoding import DecodeError, decode
from workboard.core.files import write_whole
from workboard.workflows.work.identity import launch_token

_OF_THE_PANE = ("TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE")


@dataclass(frozen=True)
class Launch:
    """What a seat's own machine remembers of the last launch of its agent.

    `server` is the tmux server's process. `interrupted` is an earlier instance that ended along with its server.
    """

    model: str | None
    effort: str | None
    instance: str = ""
    pid: int = 0
    server: str | None = None
    interrupted: str | None = None

    def was_interrupted(self, instance: str) -> bool:
        """Whether that agent was ended by a reboot or with its tmux server, and so by no fault of its own."""
        return instance == self.interrupted or (instance == self.instance and is_dead(self.server))


def count_launches(home: Path) -> int:
    """Count this machine's seats that have been launched."""
    return len(list(state.seats(home).glob("*.launch")))


def read_launch(home: Path, seat: str) -> Launch | None:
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
    launch = replace(Launch(**plan["launch"]), instance=launch_token(), pid=os.getpid(), server=reference(os.getppid()))
    env = plan["env"] | {name: os.environ[name] for name in _OF_THE_PANE if name in os.environ}
    env |= {"WORKBOARD_INSTANCE": launch.instance, "PWD": plan["cwd"]}
    record = state.seat_file(Path(env["WORKBOARD_HOME"]), env["WORKBOARD_SEAT"], "launch")
    write_whole(record, json.dumps(asdict(launch)))
    try:
        os.chdir(plan["cwd"])
        os.execvpe(plan["argv"][0], plan["argv"], env)
    except OSError as error:
        sys.exit(f"Can't start {plan['argv'][0]}: {error}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
