"""The first program in a seat's pane. It waits for its orders, takes on the seat's environment, and runs what they say.

The orders arrive in a private file, because anything handed to tmux shows on a command line or stays in its server for
every later pane. Its starter keeps that file locked until they are written, so one that dies leaves nobody waiting.

One starts for every row. So it runs as a script, without site-packages, and imports only what is built in.
"""
# ruff: noqa: PTH108, PTH123

import fcntl
import marshal
import os
import sys

_OF_THE_PANE = ("TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE")


def encode(pid: int, argv: list[str], folder: str, env: dict[str, str]) -> bytes:
    """Write the orders of the launcher with this pid: to run `argv` in the folder."""
    return marshal.dumps({pid: (argv, folder, env)})


def become(argv: list[str], folder: str) -> None:
    """Run a program in the folder, in place of this process, which keeps its id and start time."""
    try:
        os.chdir(folder)
        os.environ["PWD"] = folder
        os.execvp(argv[0], argv)
    except OSError as error:
        sys.exit(f"Can't start {argv[0]}: {error}")


def main(handover: str) -> None:
    try:
        with open(handover, "rb") as file:
            os.unlink(handover)
            fcntl.flock(file, fcntl.LOCK_SH)
            argv, folder, env = marshal.load(file)[os.getpid()]
    except (FileNotFoundError, EOFError, KeyError):
        sys.exit("This pane has no orders from workboard. Start its seat with: workboard seat launch")
    env |= {name: os.environ[name] for name in _OF_THE_PANE if name in os.environ}
    os.environ.clear()
    os.environ.update(env)
    become(argv, folder)


if __name__ == "__main__":
    main(sys.argv[1])
