"""The detached watcher that `--auto-rearm` leaves behind. It can wake nobody, so what it finds goes to the inbox.

Watchers of earlier releases start this module by name, so its path and what it reads on standard input must stay.
"""

import json
import os
import select
import subprocess
import sys
from contextlib import closing, suppress

from workboard.adapters.host import processes
from workboard.board import watches
from workboard.board.listener import Listener, retrying
from workboard.board.watches import Ticket
from workboard.core.errors import RefusedError, TimedOutError, WorkboardError
from workboard.core.settings import Settings
from workboard.workflows.watch.spec import Spec
from workboard.workflows.watch.watcher import Watcher
from workboard.workflows.work.session import Session

ARMING_TIMEOUT = 60


def start(session: Session, spec: Spec, ticket: Ticket) -> bool:
    """Start a successor, and wait until the watch is in its hands or a newer watcher's."""
    settings = session.settings
    places = {"WORKBOARD_HOME": str(settings.home), "WORKBOARD_ROSTER": str(settings.roster_path)}
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        env={**os.environ, **places, "WORKBOARD_URL": session.board.url},
        # Cleanup keeps a worktree that a process stands in. Only the user's command can need this folder.
        cwd=None if spec.notify_cmd else "/",
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # With a copy of the caller's streams, it would keep the caller's command from ending.
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert child.stdin
    assert child.stdout
    with suppress(BrokenPipeError), child.stdin:
        child.stdin.write(json.dumps({"spec": spec.to_json(), "ticket": ticket}).encode())
    with child.stdout:
        return bool(select.select([child.stdout], [], [], ARMING_TIMEOUT)[0] and child.stdout.readline())


def _keep_watching(session: Session, spec: Spec, former: Ticket, listener: Listener) -> None:
    token = watches.new_token()
    try:
        armed = retrying(lambda: watches.succeed(listener, former, token, processes.reference(os.getpid())))
    except RefusedError:
        _say_armed()
        return
    _say_armed()
    watcher = Watcher(session, spec, listener, armed, lambda _: None, detached=True)
    try:
        for event in watcher.events():
            watcher.notify(event)  # if that fails, the inbox still has the event
    except (RefusedError, TimedOutError):
        pass  # replaced, stopped, or at the end that was asked for
    except WorkboardError as error:
        watcher.report_end(error)
    finally:
        with suppress(WorkboardError):
            watches.leave(listener, armed.ticket, None)


def _say_armed() -> None:
    with suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), b"armed\n")


def _main() -> None:
    orders = json.load(sys.stdin)
    with Session(Settings.from_env()) as session, closing(Listener(session.board.url)) as listener:
        _keep_watching(session, Spec.from_json(orders["spec"]), Ticket(*orders["ticket"]), listener)


if __name__ == "__main__":
    _main()
