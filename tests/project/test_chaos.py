"""The short form of the fault run."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


def chaos(*flags):
    argv = [sys.executable, "-m", "chaos", "--seats", "24", "--seconds", "800", *map(str, flags)]
    return subprocess.run(argv, cwd=Path(__file__).parents[2], capture_output=True, text=True)


def test_the_promises_hold_under_every_kind_of_fault():
    done = chaos("--operations", 5000, "--faults", 20)
    assert (done.returncode, done.stdout.splitlines()[-1:]) == (0, ["No violation."]), done.stdout + done.stderr


@pytest.mark.parametrize(("guard", "promise"), [("lock", "reservations"), ("fence", "no stale fence")])
def test_the_checker_notices_when_a_guard_is_taken_out(guard, promise):
    done = chaos("--operations", 4000, "--faults", 0, "--without", guard)
    assert (done.returncode, f"times: {promise}" in done.stdout) == (1, True), done.stdout + done.stderr
