"""Restarts, as this release, a runner that a release at schema level 2 started. Nothing here imports this file.

Such a runner first loads its vendor's profile, from this path, when it first finds work. By then an upgrade may have
replaced the rest of the code that it would load. It has claimed nothing yet, so it can simply start again.
"""

import os
import sys

from workboard.core import state
from workboard.core.settings import Settings

if sys.argv[1:2] == ["run"]:
    for health in state.runner_health(Settings.from_env().home).glob("*.json"):
        if f'"pid": {os.getpid()},' in health.read_text():  # it would pass for a second runner
            health.unlink()
    os.execv(sys.executable, sys.orig_argv)
