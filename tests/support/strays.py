"""An agent whose children get away by every ordinary means, and ways to see whether they live."""

import sys
from pathlib import Path

import psutil

from tests.support.world import wait_for
from workboard.adapters.host.processes import has_ended

# Each process leaves a file named for its pid. All end by themselves in two minutes, should a test fail.
_SCRIPT = """
import os, signal, sys, time
folder, ways = sys.argv[1], sys.argv[2:]
STAY = 'echo > "$0/$$"; exec sleep 120'
signal.signal(signal.SIGTERM, signal.SIG_IGN)
signal.signal(signal.SIGHUP, signal.SIG_IGN)
for way in ways:
    if os.fork() == 0:
        if way != "child":
            os.setsid()
        if "daemon" in way and os.fork():
            os._exit(0)
        os.execve("/bin/sh", ["sh", "-c", STAY, folder], {"PATH": os.defpath} if "bare" in way else os.environ)
os.execv("/bin/sh", ["sh", "-c", STAY, folder])
"""
WAYS = ("child", "session", "daemon", "bare-session", *(["bare-daemon"] if sys.platform == "linux" else []))


class Strays:
    def __init__(self, folder: Path, ways=WAYS):
        folder.mkdir()
        self._folder = folder
        self._count = len(ways) + 1
        self.argv = [sys.executable, "-S", "-c", _SCRIPT, str(folder), *ways]
        self.processes = []

    def wait_until_started(self):
        wait_for(lambda: len(list(self._folder.iterdir())) >= self._count)
        self.processes = [psutil.Process(int(path.name)) for path in self._folder.iterdir()]

    @property
    def living(self):
        return [process for process in self.processes if process.is_running() and not has_ended(process)]
