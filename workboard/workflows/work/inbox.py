"""A seat's inbox: messages from other seats and its watchers, and its questions to the operator."""

from workboard.board import inbox
from workboard.board.inbox import Answered, Asked, Asker, Inbox, Message, Wording
from workboard.core import text, titles
from workboard.workflows.work.leases import claimant
from workboard.workflows.work.people import require_own_word
from workboard.workflows.work.session import Session

PAGE = 50
_TITLE_LENGTH = 160


def read(session: Session, *, history: bool = False) -> Inbox:
    """Read the oldest unread messages and mark them as read. With `history`, the newest of all, and mark none."""
    if history:
        return inbox.peek(session.board, session.seat.name, PAGE, read_too=True)
    return inbox.drain(session.board, session.seat.name, PAGE)


def send(session: Session, to: str, words: str) -> Message:
    recipient = session.roster.seat(to).name
    return inbox.send(session.board, session.seat.name, recipient, text.filled("message", words, text.MAX_NOTE))


def ask(session: Session, words: str, *, row: int | None = None, unit: str | None = None) -> Asked:
    """File a question, and block `row` on it, or else the rows of the caller's lease. The lease stays."""
    return inbox.ask(session.board, claimant(session, () if row is None else (row,), unit=unit), wording(words))


def answer(session: Session, question: int, words: str) -> tuple[Answered, list[Asker]]:
    """Answer on the board, and say whom to wake. `seats.tell.answer` does both."""
    require_own_word(session, "answer")
    return inbox.answer(
        session.board, claimant(session, (question,)), text.filled("answer", words, text.MAX_NOTE).strip()
    )


def wording(words: str) -> Wording:
    body = text.filled("question", words, text.MAX_NOTE).strip()
    first = text.one_line(body.partition("\n")[0])
    title = text.cut(first, _TITLE_LENGTH)
    return Wording(title, titles.title_key(title), body)
