"""Getting what was done to jobs into the board's log, now or later."""

import threading
import time
from datetime import timedelta

from workboard.adapters.host import outbox
from workboard.core.errors import WorkboardError
from workboard.core.settings import Settings
from workboard.workflows.work.session import Session

_RETRY_SECONDS = 30


def deliver(session: Session) -> bool:
    """False if some events have to wait, because there is no board or it can't be reached."""

    def send(event: outbox.JobEvent) -> None:
        from workboard.board.jobs import log_event  # the driver is large, and most runs have no event

        log_event(session.board, event.kind, event.seat, event.data)

    try:
        outbox.deliver(session.settings.home, send)
    except (WorkboardError, OSError):
        return False
    return True


def keep_delivering(settings: Settings, interval: timedelta) -> None:
    """In a thread with its own connection, so that a slow board never delays a freeze."""

    def loop() -> None:
        with Session(settings) as session:
            while True:
                time.sleep(interval.total_seconds() if deliver(session) else _RETRY_SECONDS)

    threading.Thread(target=loop, daemon=True).start()
