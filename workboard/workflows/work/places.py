"""Where a runner puts things on disk, and so where `cleanup` finds them."""

import os
import re
from datetime import UTC, datetime
from pathlib import Path

from workboard.core import state

BRIEF, LOG, WORK = state.RUN_BRIEF, state.RUN_LOG, state.RUN_WORK


def new_run(home: Path, key: str) -> Path:
    name = re.sub(r"[^\w.]+", "-", key, flags=re.ASCII)[-80:]
    return state.runs(home) / f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{name}-{os.urandom(3).hex()}"
