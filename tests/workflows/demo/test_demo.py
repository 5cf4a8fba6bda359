import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.support.jobs import running_in
from tests.support.world import BIN, wait_for


@pytest.fixture
def scratch():
    """The demo's temporary folder. Postgres may run as another user, who has to get through it."""
    with tempfile.TemporaryDirectory(prefix="wb-", dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder).resolve()


def start_demo(scratch, *flags):
    theirs = {"WORKBOARD_URL": f"host={scratch}/none", "WORKBOARD_SEAT": "someone", "WORKBOARD_HOME": f"{scratch}/home"}
    env = os.environ | theirs | {"TMPDIR": str(scratch)}
    return subprocess.Popen(
        [BIN / "workboard", "demo", *flags], env=env, stdout=subprocess.PIPE, text=True, process_group=0
    )


@pytest.mark.slow
def test_the_demo_shows_a_race_and_a_reworked_campaign_and_leaves_nothing(scratch):
    demo = start_demo(scratch, "--json")
    answer = json.loads(demo.communicate()[0])
    assert demo.returncode == 0, answer
    assert answer["race"]["winner"] in answer["race"]["seats"]
    assert [row["state"] for row in answer["rows"]] == ["done"] * 3
    assert answer["reworked"] == [3]
    wait_for(lambda: not running_in(scratch))
    assert list(scratch.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["A throwaway board", "seat launch", "workboard autopilot run"])
def test_ctrl_c_leaves_nothing(scratch, moment):
    with start_demo(scratch) as demo:
        assert any(moment in line for line in demo.stdout)
        wait_for(lambda: psutil.Process(demo.pid).children())
        os.killpg(demo.pid, signal.SIGINT)
        demo.communicate()
    assert demo.returncode == 130
    wait_for(lambda: not running_in(scratch))
    assert list(scratch.iterdir()) == []
