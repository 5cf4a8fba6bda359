"""Handing an event to the user's own command."""

import json

from workboard.core import process
from workboard.core.answers import plain
from workboard.core.errors import UnavailableError
from workboard.workflows.watch.cursors import WatchEvent

TIMEOUT = 60


def notify(command: str, event: WatchEvent) -> str | None:
    """Run the command, and say what went wrong if anything did.

    Anyone can write a comment, so the event goes on standard input and in variables, and never into the shell's text.
    """
    variables = {"WORKBOARD_EVENT": event.event.upper(), "WORKBOARD_TARGET": event.target, "WORKBOARD_LINE": event.line}
    data = json.dumps(plain(event.data)) + "\n"
    try:
        done = process.shell(command, timeout=TIMEOUT, variables=variables, stdin=data)
    except UnavailableError as error:
        return f"the notify command did not finish in {TIMEOUT}s" if error.code == "timeout" else error.message
    return None if done.ok else f"the notify command failed: {done.complaint}"
