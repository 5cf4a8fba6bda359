import uuid

import pytest

from workboard.board import waits as board_waits
from workboard.workflows.waits import needs, waits


class Waiting:
    """The waits and needs of a world, by its stored readings."""

    def __init__(self, world):
        self.world = world
        self.session = world.session()

    def of(self, row):
        """A row's reason and actor. Asked alone it must have the wait that it has in the view, and be a need if so."""
        (wait,) = waits.read(self.session, rows=[row])
        (line,) = self.world.sql("select reason, actor from workboard.waits where row_id = %s", row)
        assert (wait.reason, wait.actor) == (line["reason"], line["actor"])
        assert wait.message
        assert "None" not in wait.next
        is_listed = row in [need.row for need in needs.read(self.session).listed]
        assert is_listed == (wait.actor == "operator" and wait.reason != "inbox")
        return wait.reason, wait.actor

    def needs(self):
        return [(need.kind, need.row or need.seat or need.repo) for need in needs.read(self.session).listed]

    def start_autopilot(self):
        lease = {"holder": str(uuid.uuid4()), "machine": "here", "process": "here/1", "seconds": 86400}
        self.session.board.call("start_autopilot", None, lease)

    def record(self, *findings, reader="here"):
        board = self.session.board
        board_waits.record(board, board_waits.Round(board_waits.last_round(board).now, reader, findings))


@pytest.fixture
def waiting(world):
    return Waiting(world)
