"""The launcher takes over its process, so each test starts a real one."""

import json
import os
import pty
import shlex
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.support.jobs import SLEEP, is_gone, is_stopped, shell_tree
from tests.support.strays import Strays
from tests.support.tmux import private_tmux
from tests.support.world import BIN, finish, run_in_process, wait_for
from workboard.adapters.host import jobs

RUN = ("host", "run", "--method", "watch", "--memory")


def hog(megabytes, then="time.sleep(300)"):
    return f"{sys.executable} -Ic 'import os, time; held = b\"x\" * ({megabytes} << 20); {then}'"


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A state folder with no board and no roster."""
    monkeypatch.setenv("WORKBOARD_HOME", str(tmp_path))
    yield tmp_path
    for job in jobs.launched(tmp_path):
        job.tree(tmp_path).end()


def start(script, *flags, cap="64M", **popen):
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(
        [BIN / "workboard", *RUN, cap, *flags, "--", "sh", "-c", script], text=True, **streams | popen
    )


def test_streams_and_the_exit_code_pass_through_and_the_method_and_peak_are_told(home):
    launcher = start("cat; echo complaint >&2; exit 3")
    out, err = launcher.communicate("input\n")
    assert (launcher.returncode, out) == (3, "input\n")
    assert all(words in err for words in ("complaint", "by watching the process tree", "peak memory"))
    assert jobs.launched(home) == []


def test_under_json_the_one_object_is_alone_on_standard_output_and_a_brief_peak_is_seen(home):
    result = finish(start(f"echo noise; {hog(70, 'pass')}", "--json", cap="99M"))
    assert (result.code, result.err, result.json["method"], result.json["capped"]) == (0, "noise\n", "watch", False)
    assert 70 << 20 < result.json["peak_bytes"] < 99 << 20


@pytest.mark.slow
def test_only_the_job_that_passes_its_cap_ends_and_the_cause_is_recorded(world):
    with shell_tree(SLEEP) as (_, bystander), start("read line") as modest:
        # Neither hog passes the cap alone, and one hides as well as it can.
        hidden = hog(30, "os.setsid(); print(os.getpid(), flush=True); time.sleep(300)")
        result = finish(start(f"(env -i {hidden} &) | head -1; {hog(30)}"))
        assert (result.code, bystander.poll(), modest.poll()) == (137, None, None)
    assert "passed its memory cap of 64M" in result.err
    assert is_gone(int(result.out))
    (event,) = world.sql("select data from workboard.events where kind = 'job_capped'")
    assert event["data"]["peak_bytes"] > event["data"]["limit_bytes"] == 64 << 20


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says which pages are shared")
def test_pages_that_forks_share_count_once(home):
    assert finish(start(hog(25, "os.fork(); os.fork(); time.sleep(0.5)"))).code == 0


@pytest.mark.parametrize("method", ["systemd", "cgroup"])
def test_the_kernel_holds_a_job_to_its_cap_where_it_can(home, method):
    result = finish(start(f"{hog(60)} & {SLEEP}", "--method", method, "--json", cap="40M"))
    if result.code == 69:
        pytest.skip(result.json["message"])
    assert (result.code, result.json["method"], result.json["code"]) == (137, method, "memory_cap")


def test_a_job_killed_for_another_reason_is_not_blamed_on_the_cap(home):
    result = finish(start("kill -9 $$", "--json"))
    assert (result.code, result.json["code"], result.json["capped"]) == (137, "job_failed", False)


def test_what_the_command_leaves_running_does_not_outlive_the_cap(home):
    result = finish(start(f"{SLEEP} & echo $!"))
    assert (result.code, is_gone(int(result.out))) == (0, True)
    assert "left running: 1" in result.err


@pytest.mark.slow
def test_seats_that_a_job_launched_outlive_it(world, monkeypatch):
    with private_tmux(start=False) as tmux:
        monkeypatch.setenv("WORKBOARD_TMUX_SOCKET", str(tmux.socket))
        assert finish(start("workboard seat launch a --as operator", cap="99M")).code == 0
        assert not tmux.pane("a").dead
        assert not any(name.startswith("WORKBOARD_JOB_") for name in psutil.Process(tmux.pane("a").pid).environ())


@pytest.mark.parametrize("name", ["TERM", "INT", "USR1"])
def test_a_signal_is_passed_on(home, name):
    # A shell can't trap a signal that was ignored when it started, as SIGINT is under `nohup` or `&`.
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    launcher = start(f"trap 'exit 42' {name}; echo ready; {SLEEP} & wait", preexec_fn=restore, start_new_session=True)
    launcher.stdout.readline()
    launcher.send_signal(signal.Signals[f"SIG{name}"])
    assert finish(launcher).code == 42


def test_the_whole_job_dies_with_a_launcher_whose_process_group_gets_sigkill(home):
    strays = Strays(home / "pids", ["child", "session", "daemon"])
    env = os.environ | {"WORKBOARD_UNIT": "docs"}
    with start(f"exec {shlex.join(strays.argv)}", env=env, start_new_session=True) as launcher:
        strays.wait_until_started()
        (job,) = wait_for(lambda: jobs.launched(home))
        os.killpg(launcher.pid, signal.SIGKILL)
    assert job.unit == "docs"
    assert wait_for(lambda: not strays.living and not jobs.launched(home))


def test_a_frozen_job_can_still_be_told_to_end(home):
    launcher = start("echo $$; kill -STOP $$")
    job = psutil.Process(int(launcher.stdout.readline()))
    wait_for(lambda: is_stopped(job))
    launcher.terminate()
    assert finish(launcher).code == 128 + signal.SIGTERM


def test_ctrl_c_at_a_terminal_reaches_the_job_once(home):
    count = (
        "import signal as s; both = {s.SIGINT, s.SIGUSR1}; s.pthread_sigmask(s.SIG_BLOCK, both); print(flush=True)\n"
        "while True: print(s.sigwait(both).name, flush=True)"
    )
    keyboard, terminal = pty.openpty()

    def take_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.close(os.open(os.ttyname(terminal), os.O_RDWR))

    launcher = start(f"exec {sys.executable} -c '{count}'", start_new_session=True, preexec_fn=take_terminal)
    launcher.stdout.readline()
    # Held back until the job has dealt with its own copy, or a second one would merge with the first.
    launcher.send_signal(signal.SIGSTOP)
    wait_for(lambda: is_stopped(psutil.Process(launcher.pid)))
    os.write(keyboard, b"\x03")
    assert launcher.stdout.readline() == "SIGINT\n"
    launcher.send_signal(signal.SIGCONT)
    launcher.send_signal(signal.SIGUSR1)
    assert launcher.stdout.readline() == "SIGUSR1\n"
    launcher.terminate()
    assert finish(launcher).out == ""
    os.close(keyboard)
    os.close(terminal)


def test_a_job_outlives_a_stop_of_its_launcher(home):
    launcher = start("echo; cat")
    launcher.stdout.readline()
    for _ in range(3):
        launcher.send_signal(signal.SIGSTOP)
        time.sleep(0.1)  # longer than its wait for a signal
        launcher.send_signal(signal.SIGCONT)
        time.sleep(0.02)
    assert finish(launcher).code == 0


def test_a_missing_program_is_named(home):
    done = subprocess.run([BIN / "workboard", *RUN, "64M", "--json", "--", "no-such-program"], capture_output=True)
    assert (done.returncode, json.loads(done.stdout)["code"]) == (2, "cannot_run")


@pytest.mark.parametrize("cap", ["512", "lots", "0"])
def test_a_cap_that_makes_no_sense_starts_nothing(home, cap):
    result = run_in_process("workboard", [*RUN, cap, "--", "touch", home / "ran"])
    assert (result.code, (home / "ran").exists()) == (2, False)


def test_nothing_is_launched_under_load(world, pressure):
    pressure.set(stall=20)
    result = world.workboard(*RUN, "64M", "--json", "--", "touch", world.folder / "ran")
    assert (result.code, result.json["code"], (world.folder / "ran").exists()) == (1, "host", False)


def test_status_needs_no_board_or_roster(home):
    (here,) = run_in_process("workboard", ["host", "status", "--json"]).json["hosts"]
    assert 0 < here["available_bytes"] < here["total_bytes"] == psutil.virtual_memory().total
    assert list(home.iterdir()) == []
