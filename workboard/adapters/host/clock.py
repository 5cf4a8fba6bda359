"""A clock for deadlines: it can't be set, every process of the machine shares it, and it runs during suspend."""

import sys
import time

# time.monotonic() stands still while a laptop sleeps, on both systems; a lease does not.
if sys.platform == "linux":
    _CLOCK = time.CLOCK_BOOTTIME
else:
    _CLOCK = time.CLOCK_MONOTONIC


def uptime() -> float:
    return time.clock_gettime(_CLOCK)
