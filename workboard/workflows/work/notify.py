"""Running the user's notify command: for a watcher's event, and once for each thing that needs the operator."""

import json
from collections.abc import Mapping
from pathlib import Path

from workboard.core import process
from workboard.core.answers import plain
from workboard.core.errors import UnavailableError

TIMEOUT = 60


def run(command: str, line: str, data: object, *, variables: Mapping[str, str] = {}, cwd: Path | None = None) -> None:
    """Run the command with `line` in WORKBOARD_LINE and `data` as JSON on its input. Raises UnavailableError.

    Titles and comments are anyone's text, so they never go into the shell's text.
    """
    variables, stdin = {**variables, "WORKBOARD_LINE": line}, json.dumps(plain(data)) + "\n"
    try:
        done = process.shell(command, timeout=TIMEOUT, cwd=cwd, variables=variables, stdin=stdin)
    except UnavailableError as error:
        if error.code != "timeout":
            raise
        raise UnavailableError("notify_failed", f"it did not finish in {TIMEOUT}s") from None
    if not done.ok:
        raise UnavailableError("notify_failed", done.complaint)
