"""Typed calls for seats' inboxes, and for questions to the operator."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from workboard.board.connection import Answer, Board
from workboard.board.leases import Claimant
from workboard.core.decoding import convert
from workboard.core.rows import Row


class Message(NamedTuple):
    """A message to a seat. `kind` says what sent it, such as `message` for another seat and `watch` for an event."""

    id: int
    seat: str
    at: datetime
    kind: str
    sender: str | None
    row: int | None
    text: str
    read_at: datetime | None


class Inbox(NamedTuple):
    """Some messages, oldest first, and how many of the seat's are still unread."""

    messages: tuple[Message, ...]
    unread: int


def send(board: Board, sender: str | None, to: str, text: str) -> Message:
    return to_message(board.call("send_message", sender, {"to": to, "text": text})["message"])


def drain(board: Board, seat: str, limit: int) -> Inbox:
    """Read the oldest unread messages, and mark them as read."""
    return _to_inbox(board.call("drain_inbox", seat, {"limit": limit}))


def peek(board: Board, seat: str, limit: int, *, read_too: bool = False) -> Inbox:
    """Read the newest messages, and mark none."""
    return _to_inbox(board.read("inbox", seat, {"limit": limit, "all": read_too}))


def record_wake(board: Board, sender: str | None, to: str, row: int | None, why: str, outcome: str) -> None:
    board.call("woke", sender, {"to": to, "row": row, "why": why, "outcome": outcome})


def record_permission(board: Board, actor: str | None, to: str, request: str, command: str, outcome: str) -> None:
    board.call("answer_permission", actor, {"to": to, "request": request, "command": command, "outcome": outcome})


def _to_inbox(answer: Answer) -> Inbox:
    return Inbox(tuple(map(to_message, answer["messages"])), answer["unread"])


def to_message(data: Answer) -> Message:
    return convert(data | {"row": data["row_id"]}, Message)


class Wording(NamedTuple):
    """The text of a question's row."""

    title: str
    title_key: str
    body: str


class Asked(NamedTuple):
    """The question's own row, and the rows that wait for its answer."""

    row: Row
    blocked: tuple[int, ...]


class Answered(NamedTuple):
    row: Row
    unblocked: tuple[int, ...]
    woken: tuple[str, ...]


class Asker(NamedTuple):
    """A seat to wake with an answer, the row that it is about, and why, as a `WakeReason`."""

    seat: str
    row: int
    why: str


def ask(board: Board, who: Claimant, wording: Wording) -> Asked:
    answer = board.call("ask", who.seat, who.args | wording._asdict())
    return convert({"row": answer["question"], "blocked": answer["rows"]}, Asked)


def escalate(board: Board, seat: str | None, rows: Sequence[int], wording: Wording) -> Row:
    """Ask about rows that another seat holds, in place of restarting them."""
    return board.call_as(Row, "escalate", seat, {"rows": rows, **wording._asdict()}, key="question")


def answer(board: Board, who: Claimant, text: str) -> tuple[Answered, list[Asker]]:
    """Answer the question in `who.rows`, and say whom to wake."""
    result = board.call("answer", who.seat, who.args | {"id": who.rows[0], "text": text})
    return convert(result | {"row": result["question"]}, Answered), convert(result["askers"], list[Asker])
