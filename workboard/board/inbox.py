"""Typed calls for seats' inboxes."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from workboard.board.connection import Answer, Board
from workboard.board.leases import Claimant
from workboard.board.rows import to_row
from workboard.core.rows import Row


class Message(NamedTuple):
    """`kind` is one word for what sent it, such as `message` for a seat's own words and `watch` for an event."""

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
    """The oldest unread messages, which are read from now on."""
    return _to_inbox(board.call("drain_inbox", seat, {"limit": limit}))


def peek(board: Board, seat: str, limit: int, *, read_too: bool = False) -> Inbox:
    """The newest messages, which stay as they are."""
    return _to_inbox(board.read("inbox", seat, {"limit": limit, "all": read_too}))


def _to_inbox(answer: Answer) -> Inbox:
    return Inbox(tuple(map(to_message, answer["messages"])), answer["unread"])


def to_message(data: Answer) -> Message:
    return Message(
        **{name: data[name] for name in ("id", "seat", "kind", "sender", "text")},
        at=datetime.fromisoformat(data["at"]),
        row=data["row_id"],
        read_at=data["read_at"] and datetime.fromisoformat(data["read_at"]),
    )


# Typed calls for questions to the operator.


class Wording(NamedTuple):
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


def ask(board: Board, who: Claimant, wording: Wording) -> Asked:
    answer = board.call("ask", who.seat, who.args | wording._asdict())
    return Asked(to_row(answer["question"]), tuple(answer["rows"]))


def escalate(board: Board, seat: str | None, rows: Sequence[int], wording: Wording) -> Row:
    """Ask about rows that another seat holds, in place of restarting them."""
    return to_row(board.call("escalate", seat, {"rows": rows, **wording._asdict()})["question"])


def answer(board: Board, who: Claimant, text: str) -> Answered:
    """`who.rows` is the question."""
    result = board.call("answer", who.seat, who.args | {"id": who.rows[0], "text": text})
    return Answered(to_row(result["question"]), tuple(result["unblocked"]), tuple(result["woken"]))
