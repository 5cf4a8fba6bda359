"""The typed call for a row's history."""

from workboard.board.connection import Board
from workboard.core.history import HistoryLine, LoggedEvent, tell

MOST_EVENTS = 200


def read(board: Board, row: int) -> list[HistoryLine]:
    """Tell a row's latest events, newest first."""
    return tell(board.read_as(list[LoggedEvent], "history", None, {"id": row, "most": MOST_EVENTS}, key="events"))
