import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.support.strays import Strays
from tests.support.world import wait_for
from workboard.adapters.host import supervisor
from workboard.adapters.host.keeper import Exit, ExitCause, KeeperOrder
from workboard.adapters.host.processes import uptime
from workboard.adapters.host.supervisor import Supervised
from workboard.core.errors import UnavailableError

OWNER = """
import json, sys, time
from workboard.adapters.host.supervisor import Supervised, KeeperOrder
from workboard.adapters.host.processes import uptime
agent = Supervised(KeeperOrder(*json.loads(sys.argv[1])))
for line in sys.stdin:
    agent.allow_until(uptime() + float(line))
    print(flush=True)
"""


@pytest.fixture
def launch(tmp_path):
    def make(argv, **fields):
        env = {"PATH": os.environ["PATH"]}
        launch = KeeperOrder(argv, str(tmp_path), env, os.devnull, str(tmp_path / "log"), str(tmp_path), uptime() + 100)
        return launch._replace(**fields)

    return make


@pytest.fixture
def strays(tmp_path):
    return Strays(tmp_path / "pids")


@pytest.fixture
def owner(launch, strays):
    argv = [sys.executable, "-c", OWNER, json.dumps(launch(strays.argv))]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as process:
        strays.wait_until_started()
        yield process
        process.kill()


def test_command_reads_its_input_writes_its_log_and_gives_its_code(launch, tmp_path):
    (tmp_path / "brief").write_text("do $(it)\n")
    with Supervised(launch(["sh", "-c", "cat; echo oops >&2; exit 3"], stdin=str(tmp_path / "brief"))) as agent:
        assert agent.wait(60) == Exit(ExitCause.EXITED, 3, all_gone=True)
    assert (tmp_path / "log").read_text() == "do $(it)\noops\n"


def test_kill_ends_every_stray_and_no_stranger(launch, strays):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger, Supervised(launch(strays.argv)) as agent:
        strays.wait_until_started()
        assert agent.kill() == Exit(ExitCause.STOPPED, None, all_gone=True)
        assert strays.living == []
        assert stranger.poll() is None


def test_strays_end_with_the_command(launch, strays):
    with Supervised(launch(strays.argv)) as agent:
        strays.wait_until_started()
        os.kill(agent.pid, signal.SIGKILL)
        assert agent.wait(60) == Exit(ExitCause.EXITED, -signal.SIGKILL, all_gone=True)
        assert strays.living == []


def test_deadline_kills(launch, strays):
    with Supervised(launch(strays.argv)) as agent:
        strays.wait_until_started()
        assert agent.wait(0.2) is None
        agent.allow_until(uptime())
        assert agent.wait(60).cause is ExitCause.DEADLINE
        assert strays.living == []


def test_nothing_starts_after_its_deadline(launch, tmp_path):
    with pytest.raises(UnavailableError, match="about to expire"):
        Supervised(launch(["touch", "started"], deadline=uptime()))
    assert not (tmp_path / "started").exists()


def test_missing_program_is_named(launch):
    with pytest.raises(UnavailableError, match=r"no-such-agent.*No such file"):
        Supervised(launch(["no-such-agent"]))


def test_sigkill_to_the_owners_whole_group_ends_every_stray(owner, strays):
    os.killpg(owner.pid, signal.SIGKILL)
    assert wait_for(lambda: not strays.living)


def test_frozen_owner_does_not_hold_off_the_deadline(owner, strays):
    owner.stdin.write(b"0.5\n")
    owner.stdin.flush()
    owner.stdout.readline()
    owner.send_signal(signal.SIGSTOP)
    assert wait_for(lambda: not strays.living)


def test_owner_finishes_the_job_of_a_killed_keeper(launch, tmp_path):
    strays = Strays(tmp_path / "pids", ["child", "session", "daemon"])
    with Supervised(launch(strays.argv)) as agent:
        strays.wait_until_started()
        psutil.Process(agent.pid).parent().kill()
        assert agent.wait(60).cause is ExitCause.STOPPED
        assert strays.living == []


def test_strays_are_found_where_the_kernel_does_not_hand_over_orphans(launch, tmp_path, monkeypatch):
    as_on_macos = "from workboard.adapters.host import keeper, tree; tree._prctl = lambda *_: False; keeper.main()"
    monkeypatch.setattr(supervisor, "KEEPER", (sys.executable, "-c", as_on_macos))
    strays = Strays(tmp_path / "pids", ["child", "session", "daemon", "bare-session"])
    with Supervised(launch(strays.argv)) as agent:
        strays.wait_until_started()
        agent.kill()
        assert strays.living == []


@pytest.mark.skipif(sys.platform != "linux", reason="time namespaces are Linux's")
def test_clock_counts_suspend():
    # To the kernel, a suspend is a gap between the boot clock and the monotonic one; a time namespace makes such a gap.
    after_a_day_asleep = ["unshare", "--user", "--map-root-user", "--time", "--fork", "--boottime", "86400"]
    if subprocess.run([*after_a_day_asleep, "true"], capture_output=True).returncode:
        pytest.skip("this machine allows no time namespace")
    read = "from workboard.adapters.host.processes import uptime; print(uptime())"
    assert float(subprocess.check_output([*after_a_day_asleep, sys.executable, "-c", read])) > time.monotonic() + 86000


def test_arguments_and_variables_need_not_be_utf8(launch, tmp_path):
    order = launch(["sh", "-c", 'printf %s "$0$ODD"', "\udce9"])
    with Supervised(order._replace(env=order.env | {"ODD": "\udcff", "\udcfe": "x"})) as agent:
        assert agent.wait(60).code == 0
    assert (tmp_path / "log").read_bytes() == b"\xe9\xff"


def test_keeper_obeys_the_lines_that_the_first_release_writes(tmp_path):
    order = [["sh", "-c", "exit 3"], str(tmp_path), {}, os.devnull, os.devnull, str(tmp_path), uptime() + 100]
    argv = [sys.executable, "-P", "-m", "workboard.adapters.host.keeper"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as keeper:
        print(json.dumps(["0123abcd", order]), file=keeper.stdin, flush=True)
        pid, ended = map(json.loads, keeper.stdout)
    assert (type(pid), ended) == (int, ["exited", 3, True])
