"""Getting what was done to jobs into the board's log, now or later."""

from workboard.adapters.host import outbox
from workboard.core.errors import WorkboardError
from workboard.workflows.work.session import Session


def deliver(session: Session) -> bool:
    """False if some events have to wait, because there is no board or it can't be reached."""

    def send(event: outbox.JobEvent) -> None:
        from workboard.board.jobs import log_event  # the driver is large, and most runs have no event

        log_event(session.board, event.kind, event.seat, event.data)

    try:
        outbox.deliver(session.settings.home, send)
    except WorkboardError:
        return False
    return True
