"""Waiting for something that sends no signal when it happens."""

import time
from collections.abc import Callable


def until(condition: Callable[[], object], seconds: float, *, pause: float = 0.02) -> bool:
    """Poll, at least once, and say whether the condition came to hold in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(pause)
    return True
