"""Watch and wake: wait for one event, tell it, and end, because ending is what wakes an agent."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from workboard.adapters.host import processes
from workboard.board import watches
from workboard.board.listener import Listener, retrying
from workboard.core.decoding import convert
from workboard.core.errors import InvalidError, WorkboardError
from workboard.workflows.watch import successor
from workboard.workflows.watch.cursors import WatchEvent
from workboard.workflows.watch.spec import InboxTarget, RowTarget, Spec
from workboard.workflows.watch.watcher import Watcher
from workboard.workflows.work import identity
from workboard.workflows.work.session import Session


def watch(session: Session, spec: Spec, tell: Callable[[WatchEvent], None], warn: Callable[[str], None]) -> None:
    """Call `tell` with the first event. If this process dies before that returns, the next watcher tells it again."""
    needs_inbox = spec.auto_rearm or InboxTarget() in spec.targets
    seat = session.seat.name if needs_inbox else session.actor
    # Strangers without a seat must not displace each other, so each terminal or agent counts as one.
    key = spec.key(seat or identity.current_instance(session.settings.instance, frozenset()).token)
    rows = [target.id for target in spec.targets if isinstance(target, RowTarget)]
    delivered = None
    with _listener(session) as listener:
        armed = retrying(
            lambda: watches.arm(listener, seat, key, spec.arguments, rows, processes.reference(os.getpid()))
        )
        try:
            if armed.unread and InboxTarget() not in spec.targets:
                warn(f"{armed.unread} unread in the inbox: work-task inbox")
            watcher = Watcher(session, spec, listener, armed, warn, detached=False)
            event = convert(armed.undelivered, WatchEvent) if armed.undelivered else next(watcher.events())
            if spec.auto_rearm and not watcher.exhausted and not successor.start(session, spec, armed.ticket):
                warn("no successor could be started, so arm this watch again yourself")
            tell(event)
            delivered = event
        finally:
            with suppress(WorkboardError):
                watches.leave(listener, armed.ticket, delivered)
    watcher.notify(event)


def running(session: Session) -> list[watches.WatcherRecord]:
    return [found for found in watches.watchers(session.board) if not processes.is_dead(found.process)]


def stop(session: Session, watch_id: int | None) -> list[int]:
    """Stop one watch, or with None all of the acting seat's. Each watcher ends by itself, on whichever machine."""
    with _listener(session) as listener:
        stopped = retrying(lambda: watches.stop(listener, session.actor, watch_id))
    if watch_id is not None and not stopped:
        raise InvalidError("unknown_watch", f"there is no watch {watch_id}", "See: work-task watch --list")
    return stopped


@contextmanager
def _listener(session: Session) -> Iterator[Listener]:
    session.board.query("select")  # restarts the private server after a reboot, which a listener never does
    session.board.close()
    session.polling = True
    with closing(Listener(session.board.url)) as listener:
        yield listener
