"""What is remembered, on a seat's own machine, about the last launch of its agent."""

import json
import os
import sys
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from workboard.core.files import write_whole
from workboard.core.json_objects import parse_object
from workboard.workflows.work.identity import launch_token


@dataclass(frozen=True)
class Launch:
    model: str | None
    effort: str | None
    instance: str = ""
    pid: int = 0


def seat_file(home: Path, seat: str, suffix: str) -> Path:
    return home / "seats" / f"{seat}.{suffix}"


def save_launch(home: Path, seat: str, launch: Launch) -> None:
    write_whole(seat_file(home, seat, "launch"), json.dumps(asdict(launch)))


def count_launches(home: Path) -> int:
    """How many of this machine's seats have been launched."""
    return len(list(home.glob("seats/*.launch")))


def read_launch(home: Path, seat: str) -> Launch | None:
    try:
        return Launch(**parse_object(seat_file(home, seat, "launch").read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


# The first program in a seat's pane: it takes on the seat's identity, then becomes the agent.
#
# The environment arrives in a private file, because anything handed to tmux shows on a command line or stays in its
# server for every later pane.


_OF_THE_PANE = ("TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE")


def main(handover: Path) -> None:
    try:
        plan = json.loads(handover.read_text())
    except FileNotFoundError:
        sys.exit("This pane was not started by workboard. Start its seat with: workboard seat launch")
    handover.unlink()
    # The token names this process, which keeps its id and start time when it becomes the agent.
    launch = replace(Launch(**plan["launch"]), instance=launch_token(), pid=os.getpid())
    env = plan["env"] | {name: os.environ[name] for name in _OF_THE_PANE if name in os.environ}
    env |= {"WORKBOARD_INSTANCE": launch.instance, "PWD": plan["cwd"]}
    save_launch(Path(env["WORKBOARD_HOME"]), env["WORKBOARD_SEAT"], launch)
    try:
        os.chdir(plan["cwd"])
        os.execvpe(plan["argv"][0], plan["argv"], env)
    except OSError as error:
        sys.exit(f"Can't start {plan['argv'][0]}: {error}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
