"""Identity with no launcher's token, in real shells."""

import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile

import pytest

from tests.support.world import wait_for
from workboard.adapters.host import processes
from workboard.workflows.work.identity import current_instance

# An agent in miniature: it runs each line of its input in a new shell with a session of its own.
AGENT = """
import subprocess, sys
for line in sys.stdin:
    subprocess.run(["sh", "-c", line], start_new_session=True)
"""


class Shell:
    def __init__(self, argv, env):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(argv, env=os.environ | env, text=True, start_new_session=True, **pipes)

    def task(self, line):
        self.process.stdin.write(f"echo $(work-task {line} --json </dev/null) $?\n")
        self.process.stdin.flush()
        return json.loads(self.process.stdout.readline().rpartition(" ")[0])

    def kill(self):
        self.process.send_signal(signal.SIGKILL)
        self.process.communicate()


@pytest.fixture
def start(world, tmp_path):
    started = []

    def start(kind, **env):
        (tmp_path / "claude").write_text(AGENT)
        argv = [sys.executable, tmp_path / "claude"] if kind == "agent" else ["sh"]
        started.append(Shell(argv, {"WORKBOARD_SEAT": "a"} | env))
        return started[-1]

    yield start
    for shell in started:
        if shell.process.poll() is None:
            shell.kill()


@pytest.mark.parametrize(
    ("kind", "tokens", "repo"), [("agent", False, "api"), ("shell", False, None), ("shell", True, None)]
)
def test_a_process_keeps_its_lease_until_it_dies_and_is_resumed(world, start, kind, tokens, repo):
    if repo:
        world.repo()
    row = world.add(repo=repo)
    first, second = (start(kind, **({"WORKBOARD_INSTANCE": name} if tokens else {})) for name in ("one", "two"))
    lease = first.task(f"take {row}")["lease"]
    assert first.task("extend")["ok"]
    assert second.task("resume")["code"] == "other_instance"

    first.kill()
    resumed = second.task("resume")["lease"]
    assert resumed["fence"] > lease["fence"]
    assert resumed["worktree"] == lease["worktree"]
    world.fails(4, "extend", "--fence", lease["fence"], seat="a")


def test_a_pane_never_acts_as_the_seat_that_started_the_tmux_server(world, tmp_path):
    one, two = world.add(), world.add()
    with tempfile.TemporaryDirectory() as short:
        tmux = ["tmux", "-f", os.devnull, "-S", f"{short}/tmux"]
        script = f"work-task take {one} --json >unnamed; WORKBOARD_SEAT=b work-task take {two} --json >named; touch end"
        env = os.environ | world.seat_env("a")
        subprocess.run([*tmux, "new", "-d", "-c", tmp_path, f"sh -c {shlex.quote(script)}"], env=env, check=True)
        try:
            wait_for((tmp_path / "end").exists)
        finally:
            subprocess.run([*tmux, "kill-server"], capture_output=True)
    assert json.loads((tmp_path / "unnamed").read_text())["code"] == "inherited_seat"
    [lease] = world.sql("select seat, instance from workboard.leases")
    assert lease["seat"] == "b"
    assert lease["instance"] != "in-a"


def test_death_needs_proof():
    machine, boot, namespace, pid, started = processes.find(os.getpid()).reference.split("/")

    def dead(*parts):
        return processes.is_dead("/".join(parts))

    assert not dead(machine, boot, namespace, pid, started)
    assert dead(machine, boot, namespace, pid, "1")  # the pid was reused
    assert dead(machine, "an earlier boot", namespace, pid, started)
    assert not dead("another machine", boot, namespace, pid, "1")
    assert not dead(machine, boot, "another container", pid, "1")
    assert not dead("nonsense")


def test_a_new_name_for_the_machine_does_not_change_the_instance(monkeypatch):
    before = current_instance(None, frozenset())
    scope = processes._scope()
    monkeypatch.setattr(processes, "_scope", lambda: ("renamed", *scope[1:]))
    after = current_instance(None, frozenset())
    assert (after.token, after.process == before.process) == (before.token, False)


def test_psutil_reads_a_process_as_proc_does():
    with_proc, with_psutil = processes.find(os.getpid()), processes._find_with_psutil(os.getpid())
    assert with_psutil._replace(started="") == with_proc._replace(started="")
