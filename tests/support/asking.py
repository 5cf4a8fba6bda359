"""A stand-in for an agent program that asks for permission: it shows that program's screens, and runs the real hook."""

import itertools
import json
import os
from pathlib import Path

from tests.support.hook_payloads import payload
from tests.support.world import wait_for
from workboard.workflows.seats import permission_requests

SCREENS = Path(__file__).parents[1] / "adapters/terminal/screens"


class AskingAgent:
    """Put `vendor` in the roster and launch its seat. `home` is the state folder of the seat's machine."""

    def __init__(self, folder, like, seat, home):
        self.folder, self.like, self.seat, self.home = folder, like, seat, home
        self._calls = itertools.count()
        os.mkfifo(folder / "orders")
        program = folder / "node"  # which both profiles take for their agent
        obey = 'while read -r order; do eval "$order"; done <> orders'
        program.write_text(f"#!/bin/sh\ncd {folder}\n{self._drawing('idle')}\n{obey}\n")
        program.chmod(0o755)
        self.vendor = f'[vendors.asking]\nlike = "{like}"\ncommand = "{program}"\nunmetered = true\n'

    def show(self, screen):
        self._order(self._drawing(screen))

    def _drawing(self, screen):
        return f"printf '\\033[H\\033[2J%s' \"$(cat {SCREENS / self.like / screen}.ansi)\""

    def fire(self, event, *, env="", **changes):
        """Start the hook, and return the call's number."""
        call = next(self._calls)
        (self.folder / f"{call}.in").write_bytes(payload(self.like, event, **changes))
        hook = f"{env} workboard hook {self.like} < {call}.in > {call}.part"
        self._order(f"({hook} & echo $! > {call}.pid; wait; mv {call}.part {call}.out) 2> /dev/null &")
        return call

    def ask(self, command, **changes):
        earlier = set(self._waiting())
        call = self.fire("PermissionRequest", tool_input={"command": command}, **changes)
        wait_for(lambda: set(self._waiting()) - earlier)
        return call

    def time_out(self, call):
        self._order(f"kill $(cat {call}.pid)")

    def decision(self, call):
        """Wait for the hook to end, and give what it decided, if anything."""
        wait_for((self.folder / f"{call}.out").exists)
        reply = (self.folder / f"{call}.out").read_text()
        return json.loads(reply)["hookSpecificOutput"]["decision"]["behavior"] if reply else None

    def _waiting(self):
        return permission_requests.waiting(self.home, self.seat)

    def _order(self, line):
        (self.folder / "orders").write_text(f"{line}\n")
