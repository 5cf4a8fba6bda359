"""Answering a seat's permission request for the operator: through the hook that waits on it, and never by a key."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from workboard.board import inbox as board_inbox
from workboard.core import state
from workboard.core.dispatches import SeatState
from workboard.core.errors import RefusedError
from workboard.core.files import write_whole
from workboard.workflows.machines.calls import Operation, run_on_seat
from workboard.workflows.seats import permission_requests
from workboard.workflows.seats.terminal import Terminal
from workboard.workflows.work.next_step import prompt_step
from workboard.workflows.work.people import own_agent_seat
from workboard.workflows.work.session import Session

_DIALOG_CLOSES = 3  # seconds
_ANSWERED = " answered"  # after a shown request's id, since an open `top` goes on showing it for a moment


class Asking(Protocol):
    """A need or a wait, which may be a seat's permission request."""

    @property
    def seat(self) -> str | None: ...

    @property
    def request(self) -> str | None: ...


@dataclass(frozen=True)
class PermissionAnswer:
    seat: str
    request: str
    command: str
    allowed: bool


@dataclass(frozen=True)
class RequestOrder:
    seat: str
    request: str | None = None
    allow: bool = False


@dataclass(frozen=True)
class OpenRequests:
    commands: dict[str, str]  # by request id, the newest first


def answer_permission(session: Session, seat: str, allow: bool, request_id: str | None = None) -> PermissionAnswer:
    """Allow or deny one request: that with this id, or else the one that `why` or `top` last showed for the seat."""
    _require_person(session)
    seat = session.roster.seat(seat).name
    shown = _shown(session, seat)
    wanted = request_id or shown
    commands = run_on_seat(session, LIST_REQUESTS, RequestOrder(seat)).commands
    if shown and (shown == wanted or shown not in commands):
        _record_shown(session, seat, shown + _ANSWERED)
    if wanted is None or wanted not in commands:
        raise _gone(seat, commands, was_shown=wanted is not None)
    answer = PermissionAnswer(seat, wanted, commands[wanted], allow)
    # Logged first, so that nothing is allowed off the record.
    _log(session, answer, "allowed" if allow else "denied")
    if not run_on_seat(session, ANSWER_REQUEST, RequestOrder(seat, wanted, allow)):
        _log(session, answer, "missed")
        raise _gone(seat, {}, was_shown=True)
    return answer


def note_shown(session: Session, shown: Iterable[Asking], *, unattended: bool = False) -> None:
    """Record the requests that the operator has just been shown, for an answer that names none.

    A screen that redraws by itself is `unattended`: it must not put the next request in the place of the one they read.
    """
    for seat, request in ((each.seat, each.request) for each in shown):
        if not (seat and request):
            continue
        is_kept = unattended and (_shown(session, seat) or _last_shown(session, seat) == request + _ANSWERED)
        if not (is_kept or own_agent_seat(session)):
            _record_shown(session, seat, request)


def _shown(session: Session, seat: str) -> str | None:
    """Give the id of the request that the operator was last shown, unless they have answered since."""
    last = _last_shown(session, seat)
    return last if last and not last.endswith(_ANSWERED) else None


def _last_shown(session: Session, seat: str) -> str:
    with suppress(OSError):
        return state.shown_request(session.settings.home, seat).read_text(errors="replace")
    return ""


def _record_shown(session: Session, seat: str, text: str) -> None:
    with suppress(OSError):  # an answer is then refused, and says how to name the request
        write_whole(state.shown_request(session.settings.home, seat), text)


def _require_person(session: Session) -> None:
    """Unlike a question, this is never an agent's to answer, even if the roster has no person."""
    actor = session.actor
    acting_agent = actor if actor and not session.roster.seat(actor).is_human else None
    if agent := own_agent_seat(session) or acting_agent:
        message = f"{agent} is an agent, and only a person answers a permission request"
        raise RefusedError("not_a_person", message, "A person does it from a terminal of their own.")


def _gone(seat: str, commands: dict[str, str], *, was_shown: bool) -> RefusedError:
    """Refuse, without counting the request that is named here as shown: the same command again must not approve it."""
    why = f"that request of {seat} has gone" if was_shown else f"no request of {seat} has been shown to you"
    if not commands:
        why = why if was_shown else f"{seat} has no request that can be answered from here"
        return RefusedError("request_gone", f"{why}, so nothing was done", f"If it shows a dialog, {prompt_step(seat)}")
    request, command = next(iter(commands.items()))
    hint = f"To answer this one: {prompt_step(seat, request)}"
    return RefusedError("request_gone", f"{why}, so nothing was done. It is asking to run: {command}", hint)


def _log(session: Session, answer: PermissionAnswer, outcome: str) -> None:
    board_inbox.record_permission(session.board, session.actor, answer.seat, answer.request, answer.command, outcome)


def _list_here(session: Session, order: RequestOrder) -> OpenRequests:
    return OpenRequests({request.id: request.command for request in Terminal(session, order.seat).requests()})


def _answer_here(session: Session, order: RequestOrder) -> bool:
    terminal = Terminal(session, order.seat)
    request = next((each for each in terminal.requests() if each.id == order.request), None)
    if not (request and permission_requests.answer(session.settings.home, order.seat, request, allow=order.allow)):
        return False
    # Or the next reading would take the dialog that is closing for a new prompt.
    terminal.wait_for(lambda look: look.state is not SeatState.PROMPT or bool(terminal.requests()), _DIALOG_CLOSES)
    return True


LIST_REQUESTS = Operation("list-requests", RequestOrder, OpenRequests, _list_here, needs_board=False)
ANSWER_REQUEST = Operation("answer-request", RequestOrder, bool, _answer_here, needs_board=False)
