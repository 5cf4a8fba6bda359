"""A private tmux server for one test, and the hands of a person who sits at it."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from workboard.adapters.host.tree import Tree
from workboard.adapters.terminal.tmux import Tmux


class PrivateTmux:
    def __init__(self, socket):
        self.socket = socket
        self.adapter = Tmux(socket)

    def __call__(self, *words, env=None):
        argv = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *map(str, words)]
        return subprocess.run(argv, check=True, capture_output=True, text=True, env=env).stdout

    def pane(self, seat):
        return next(pane for tag, pane in self.adapter.panes().items() if tag.partition("@")[0] == seat)

    def screen(self, seat):
        return self("capture-pane", "-p", "-t", self.pane(seat).id)

    def type(self, seat, text, *keys):
        pane = self.pane(seat).id
        self("send-keys", "-t", pane, "-l", text)
        if keys:
            self("send-keys", "-t", pane, *keys)


@contextmanager
def private_tmux(*, start=True):
    # Not under tmp_path, which can be too long for a socket.
    with tempfile.TemporaryDirectory(prefix="wb-tmux-", dir="/tmp") as folder:
        tmux = PrivateTmux(Path(folder) / "socket")
        try:
            if start:
                tmux.adapter.start_bare_server()
            yield tmux
        finally:
            agents = Tree()
            for pane in tmux.adapter.all_panes():
                if not pane.dead:
                    agents.adopt(pane.pid)
            agents.end()
            tmux.adapter.kill_server()
