"""The tests keep away from the files of whoever runs them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from workboard.vendors.program import programs


def test_setup_writes_into_a_home_of_the_tests_own(world, tmp_path_factory):
    assert Path.home().is_relative_to(tmp_path_factory.getbasetemp())
    assert list(Path.home().iterdir()) == []
    assert "XDG_CONFIG_HOME" not in os.environ
    for vendor in programs():
        assert world.workboard("setup", vendor).code == 0
    assert {each.folder_name for each in programs().values()} <= {path.name for path in Path.home().iterdir()}


@pytest.mark.slow
def test_a_user_whose_variables_lead_elsewhere_finds_nothing_written_there(tmp_path, postgres):
    (theirs := tmp_path / "theirs").mkdir()
    names = ("HOME", "XDG_CONFIG_HOME", *(each.folder_variable for each in programs().values()))
    env = os.environ | dict.fromkeys(names, str(theirs)) | {"WORKBOARD_TEST_URL": postgres}
    test = f"{__file__}::{test_setup_writes_into_a_home_of_the_tests_own.__name__}"
    argv = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", f"--basetemp={tmp_path / 't'}", test]
    done = subprocess.run(argv, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert list(theirs.iterdir()) == []
