import os
import time
from pathlib import Path

import pytest

from tests.support.seats import Floor
from tests.support.tmux import private_tmux


class Fleet:
    """Seat `a` is the drive lead and `b` the gate lead."""

    def __init__(self, world):
        self.world = world
        self.repository = world.repo()
        self.instance = None
        self.worktrees = {}

    def lead(self, *argv):
        return self.world.ok(*argv, seat="a", instance=self.instance)

    def unit(self, name, phase=None, **fields):
        row = self.world.add(repo="api", **fields)
        self.worktrees[row] = Path(self.lead("take", row, "--unit", name)["lease"]["worktree"])
        if phase:
            self.lead("phase", row, phase)
        return row

    def run(self, *argv, code=0, seat="b"):
        result = self.world.workboard("fleet", *argv, "--json", seat=seat, instance=seat == "a" and self.instance)
        assert result.code == code, result
        return result.json

    def tick(self):
        return self.run("tick", seat="a")

    def symptoms(self):
        return {unit["row"]: unit["symptoms"] for unit in self.run("status")["units"] if unit["dead"]}

    def ledger(self, row):
        return self.world.sql("select * from workboard.ledger where row_id = %s", row)[0]

    def pass_minutes(self, minutes):
        """On the board's clock, and for the files of every worktree."""
        self.world.pass_time(minutes * 60)
        for folder in (*self.worktrees.values(), self.repository.clone / ".git/worktrees"):
            for path in (folder, *folder.rglob("*")):
                os.utime(path, (time.time(), path.stat().st_mtime - minutes * 60))


@pytest.fixture
def fleet(world, monkeypatch, tmp_path):
    monkeypatch.setenv("WORKBOARD_TMUX_SOCKET", str(tmp_path / "no-tmux"))
    return Fleet(world)


@pytest.fixture
def floor(world, fleet, monkeypatch):
    with private_tmux() as tmux:
        yield Floor(world, tmux, monkeypatch)
