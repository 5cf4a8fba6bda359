"""What a hook asks the board: to renew leases at half-life, to record usage, and what the agent needs to be told."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

from workboard.board import inbox, leases
from workboard.core import state
from workboard.core.errors import LeaseLostError, UnavailableError, UnconfirmedError, WorkboardError
from workboard.core.files import locked
from workboard.core.leases import name_rows
from workboard.core.settings import Settings
from workboard.workflows.work import lease_notes as notes
from workboard.workflows.work.identity import conversation_token
from workboard.workflows.work.lease_notes import LeaseNote
from workboard.workflows.work.leases import claimant, extend
from workboard.workflows.work.prime import prime
from workboard.workflows.work.session import Session

BOARD_TIMEOUT = 3.0
LONGEST_PAUSE = 60.0
READING_TIME = 2.0  # for transcripts; the rest is left for the next collection

_Result = TypeVar("_Result")


def renew_due(settings: Settings, seat: str, conversation: str | None, *, tells_main: bool) -> str:
    """Renew the leases that are due, and return news of losses. It is given again until the main agent has it."""
    session = _agent_session(settings, seat, conversation)
    news = []
    # Parallel tool calls run their hooks at once. One does the work, and the others find the lock busy and go on.
    with suppress(UnavailableError, UnconfirmedError), locked(state.renewal_lock(settings.home, seat), wait=0):
        for note in notes.due(settings.home, seat, session.instance.token):
            try:
                loss = _renew(session, note, tells_main=tells_main)
            except TimeoutError:  # a silent board must not cost every tool call the whole wait
                notes.make_due(settings.home, seat, note.fence, time.time() + min(LONGEST_PAUSE, note.term / 10))
                break
            if loss:
                news.append(f"workboard: lease lost: {loss}")
    return "\n".join(news)


def primer(settings: Settings) -> str:
    """Return what `work-task prime` says, or nothing if the board doesn't answer in time."""
    return _or_nothing(lambda: prime(Session(settings)).text)


def unread(settings: Settings, seat: str) -> str:
    """Say that the seat has a message, unless it has read it since."""
    words = 'workboard: you have a message. Run "work-task inbox".'
    return _or_nothing(lambda: words if inbox.peek(Session(settings).board, seat, 1).unread else "")


def reminder(settings: Settings, seat: str, conversation: str | None) -> str:
    """Remind an agent that is ending its turn of a row that waits for nothing, and count the reminder."""
    return _or_nothing(lambda: _remind(_agent_session(settings, seat, conversation)))


def collect_usage(settings: Settings, seat: str) -> None:
    """Count what the seat's agents have used, and tell the board, if that can be done in time."""
    from workboard.workflows.usage.collect import collect

    session = Session(settings)
    session.polling = True
    with suppress(TimeoutError):
        _within(READING_TIME + BOARD_TIMEOUT, lambda: collect(session, seat, seconds=READING_TIME))
        session.close()


def _remind(session: Session) -> str:
    home, seat = session.settings.home, session.seat.name
    hold = leases.unfinished_hold(session.board, claimant(session))
    if hold is None or not notes.may_remind(home, seat, hold.fence):
        return ""
    notes.count_reminder(home, seat, hold.fence)
    return (
        f"workboard: row {hold.row} is still yours, and waits for nothing. Finish and release it "
        f'("work-task show {hold.row}" says how), or if only the operator can decide: work-task ask TEXT'
    )


def _agent_session(settings: Settings, seat: str, conversation: str | None) -> Session:
    # An agent without a token whose commands are sandboxed is known by its conversation. Its hooks run outside.
    token = conversation and conversation_token(conversation)
    if not settings.instance and token and any(note.instance == token for note in notes.read(settings.home, seat)):
        settings = settings._replace(instance=token)
    return Session(settings)


def _or_nothing(ask: Callable[[], str]) -> str:
    with suppress(WorkboardError, TimeoutError, OSError):
        return _within(BOARD_TIMEOUT, ask)
    return ""


def _renew(session: Session, note: LeaseNote, *, tells_main: bool) -> str | None:
    home, seat = session.settings.home, session.seat.name
    try:
        lease = _within(BOARD_TIMEOUT, lambda: extend(session, fence=note.fence))
    except LeaseLostError as lost:
        if tells_main:
            notes.forget(home, seat, note.fence)
        return f"{lost.message}. Stop work on {name_rows(tuple(note.rows))}. {lost.hint}".rstrip()
    gone = tuple(row for row in note.rows if row not in lease.rows)
    if gone and not tells_main:
        notes.note(home, seat, fence=note.fence, rows=note.rows, instance=note.instance, term=0)
    return f"stop work on {name_rows(gone)}. You still hold {name_rows(lease.rows)}." if gone else None


def _within(seconds: float, work: Callable[[], _Result]) -> _Result:
    """Bound every kind of wait at once: connecting, a lock, a retry. An executor's thread would delay the exit."""
    outcome: Future[_Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome.result(seconds)
