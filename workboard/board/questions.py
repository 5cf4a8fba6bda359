"""Typed calls for questions to the operator."""

from collections.abc import Sequence
from typing import NamedTuple

from workboard.board.connection import Board
from workboard.board.leases import Claimant
from workboard.board.rows import to_row
from workboard.core.rows import Row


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
