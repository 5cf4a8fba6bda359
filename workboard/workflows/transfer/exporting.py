"""Export the board as JSON Lines."""

import json
from collections.abc import Iterator

from workboard.board import imports
from workboard.workflows.transfer.export_format import MARK, SHAPES, VERSION, shaped
from workboard.workflows.work.session import Session


def export_board(session: Session) -> Iterator[str]:
    """Lines of ASCII, which no terminal obeys and no shell re-encodes. The last counts the rest, to show a cut."""
    lines = imports.lines(session.board)
    yield json.dumps({MARK: VERSION})
    count = 0
    for kind, values in lines:
        count += 1
        yield json.dumps({"type": kind, **shaped(values, SHAPES[kind])})
    yield json.dumps({"type": "end", "lines": count})
