"""Small real process trees, and memory pressure supplied from files."""

import os
import subprocess
import sys
from contextlib import contextmanager

import psutil

from workboard.adapters.host.processes import has_ended
from workboard.adapters.host.tree import Tree
from workboard.core.files import write_whole

SLEEP = "sleep 300"
# The middle process exits, so the sleeper has another parent, another session and another process group.
DETACH = f"{sys.executable} -c \"import subprocess as s; s.Popen(['sleep', '300'], start_new_session=True)\""


def is_stopped(process):
    return process.status() == psutil.STATUS_STOPPED


def is_gone(pid):
    try:
        return has_ended(psutil.Process(pid))
    except psutil.NoSuchProcess:
        return True


def name_of(process):
    try:
        return process.name()
    except psutil.NoSuchProcess:
        return ""


def running_in(folder):
    """The living processes that work in the folder, or name it on their command line."""
    found = [process.info for process in psutil.process_iter(["cmdline", "cwd", "status"])]
    living = [info for info in found if info["status"] != psutil.STATUS_ZOMBIE]
    return [info for info in living if str(folder) in f"{info['cwd']} {info['cmdline']}"]


def sleepers(tree):
    return [process for process in tree.processes() if name_of(process) == "sleep"]


@contextmanager
def shell_tree(script, home=None):
    tree = Tree(home=home)
    with subprocess.Popen(["sh", "-c", script], env=os.environ | tree.environment) as root:
        tree.adopt(root.pid)
        try:
            yield tree, root
        finally:
            Tree(tree.id).end()
            tree.end()


class PressureFiles:
    """Linux's two files, with whatever figures a test wants."""

    def __init__(self, folder):
        self.meminfo, self.pressure = folder / "meminfo", folder / "pressure"
        self.toml = f'[memory]\nmeminfo_file = "{self.meminfo}"\npressure_file = "{self.pressure}"\n'
        self.set()

    def set(self, available=80, stall=0):
        write_whole(self.meminfo, f"MemTotal: 10000000 kB\nMemFree: 1 kB\nMemAvailable: {available * 100000} kB\n")
        rest = "avg60=0.00 avg300=0.00 total=714"
        write_whole(self.pressure, f"some avg10={stall:.2f} {rest}\nfull avg10=0.00 {rest}\n")
