"""Other people's real backlogs, which are not part of this repository."""

import os
from pathlib import Path

import pytest


def real_backlogs():
    if not (folder := os.environ.get("WORKBOARD_TEST_BACKLOGS")):
        pytest.skip("WORKBOARD_TEST_BACKLOGS names no folder of real backlogs")
    return Path(folder)
