"""The demo's own Postgres, tmux server and repository, in a temporary folder, and their removal."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from workboard.adapters.git.command import git
from workboard.adapters.host.tree import Tree
from workboard.adapters.terminal.tmux import Tmux
from workboard.board.server.private import PrivateServer
from workboard.core import state
from workboard.core.errors import UnavailableError
from workboard.vendors.environment import own_commands

SEATS = ("demo-1", "demo-2", "demo-3")
REPO = "sample"

# Stand-ins take next to no memory, and the demo should run on a crowded laptop too.
ANY_HOST = """
[memory]
min_available_percent = 0
freeze_available_percent = 0
max_stall_percent = 100
freeze_stall_percent = 100
"""
_ROSTER = f"""\
[repos.{REPO}]
path = "clone"
review_rows = true
auto_merge = true

[vendors.scripted]
prompt_flag = "{{prompt}}"

[autopilot]
interval = "2s"
{ANY_HOST}
[seats]
operator = {{ vendor = "human" }}
""" + "".join(f'{seat} = {{ vendor = "scripted" }}\n' for seat in SEATS)

# The user's git hooks, signing and identity have no business in a throwaway repository.
_GIT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "operator",
    "GIT_AUTHOR_EMAIL": "operator@demo.invalid",
    "GIT_COMMITTER_NAME": "operator",
    "GIT_COMMITTER_EMAIL": "operator@demo.invalid",
}
_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_LONGEST_FOLDER = 60  # a Unix socket's path has about 100 bytes


@dataclass(frozen=True)
class Stage:
    home: Path
    env: Mapping[str, str]

    def git(self, *words: str) -> str:
        return git(self.home / "clone", *words, env=_GIT)

    def create_server(self) -> None:
        """Create the server ahead of `init`, whose server would wait for the disk at every write."""
        server = PrivateServer(self.home)
        with server.lock():
            server.create(durable=False)

    @contextmanager
    def autopilot(self) -> Iterator[tuple[subprocess.Popen[bytes], TextIO]]:
        """Run the autopilot for the length of the block, and give its output to read as it grows."""
        log, argv = self.home / "autopilot.log", ["workboard", "autopilot", "run"]
        with (
            log.open("w") as out,
            log.open(errors="replace") as output,
            subprocess.Popen(
                argv, env=self.env, cwd=self.home, stdin=subprocess.DEVNULL, stdout=out, stderr=out
            ) as child,
        ):
            try:
                yield child, output
            finally:
                child.kill()  # what it started is ended with the seats


@contextmanager
def staged() -> Iterator[Stage]:
    for program in ("git", "tmux"):
        if shutil.which(program) is None:
            raise UnavailableError(
                "missing_program", f"the demo needs {program}", "Install it, and run the demo again."
            )
    with ExitStack() as undo:
        for number in _ENDINGS:
            undo.callback(signal.signal, number, signal.signal(number, _interrupt))
        parent = None if len(tempfile.gettempdir()) < _LONGEST_FOLDER else "/tmp"
        home = Path(undo.enter_context(tempfile.TemporaryDirectory(prefix="workboard-demo-", dir=parent))).resolve()
        tmux, processes = Tmux(home / "tmux"), Tree(home=home)
        undo.callback(PrivateServer(home).remove)
        undo.callback(_end_seats, tmux, processes)
        undo.callback(_ignore_endings)

        tmux.start_bare_server()
        state.roster(home).write_text(_ROSTER)
        stage = Stage(home, _environment(home) | processes.environment)
        _make_repository(stage)
        yield stage


def _interrupt(*_: object) -> None:
    _ignore_endings()
    raise KeyboardInterrupt


def _ignore_endings() -> None:
    """Ignore further signals, so that a second Ctrl-C can't cut the clean-up short."""
    for number in _ENDINGS:
        signal.signal(number, signal.SIG_IGN)


def _end_seats(tmux: Tmux, processes: Tree) -> None:
    """End the seats and tmux. This comes before Postgres stops, which a seat's last command could restart."""
    for pane in tmux.panes().values():
        if not pane.dead:
            processes.adopt(pane.pid)
    processes.end()
    tmux.kill_server()


def _environment(home: Path) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if not name.startswith(("WORKBOARD_", "GIT_", "PG"))}
    path = os.pathsep.join([str(own_commands(home)), *os.get_exec_path()])
    ours = {"WORKBOARD_HOME": str(home), "WORKBOARD_TMUX_SOCKET": str(home / "tmux"), "WORKBOARD_SEAT": "operator"}
    return env | _GIT | ours | {"PATH": path}


def _make_repository(stage: Stage) -> None:
    git(stage.home, "init", "--bare", "--initial-branch=main", "origin.git", env=_GIT)
    git(stage.home, "init", "--initial-branch=main", "clone", env=_GIT)
    (stage.home / "clone" / "README.md").write_text("A sample repository.\n")
    stage.git("add", "README.md")
    stage.git("commit", "-m", "Start the sample")
    stage.git("remote", "add", "origin", str(stage.home / "origin.git"))
    stage.git("push", "-u", "origin", "main")
