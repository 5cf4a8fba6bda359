"""An autopilot in the test's own process."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

from tests.support.world import commit, wait_for
from workboard.core.settings import Settings
from workboard.workflows.autopilot import loop
from workboard.workflows.runner.work import Stop


@contextmanager
def running():
    """Run an autopilot in a thread, and give the list of the lines that it prints."""
    lines, stop = [], Stop()
    journal = SimpleNamespace(say=lines.append, warn=lines.append)
    with ThreadPoolExecutor(1) as pool:
        ended = pool.submit(loop.run, Settings.from_env(), journal, stop, once=False, dry_run=False)
        try:
            wait_for(lambda: lines or ended.done())
            yield lines
        finally:
            stop.give()
            ended.result()
            print(*lines, sep="\n")


class Pilot:
    """An autopilot on a board that starts with two people, `operator` and `second`, and no agents."""

    def __init__(self, world):
        self.world = world
        world.seats = {"operator": 'vendor = "human"', "second": 'vendor = "human"'}
        world.configure('[autopilot]\ninterval = "1h"')

    def once(self, *flags):
        """Run one pass in this process, and give its actions as (action, row, outcome)."""
        result = self.world.workboard("autopilot", "run", "--once", "--json", *flags)
        assert result.code == 0, result
        assert "Traceback" not in result.err, result.err
        self.reasons = [each["reason"] for each in result.json["actions"]]
        return [(each["action"], each["row"], each["outcome"]) for each in result.json["actions"]]

    def later(self):
        """Run one pass after every back-off has ended."""
        self.world.sql("update workboard_private.retries set next_at = last_at")
        return self.once()

    def submit(self, row=None, name=None, *, repo="api", verdict="approve"):
        """Work on a row as one person, and review it as the other."""
        row = row or self.world.add(repo=repo)
        worktree = self.world.ok("take", row)["lease"]["worktree"]
        head = commit(worktree, name or f"{row}.txt")
        self.world.ok("release", row, "--to", "in_review", "--open-pr")
        if verdict:
            self.world.ok("review", row, "--verdict", verdict, "--commit", head, "--comment", "Read.", seat="second")
        return row

    def needs(self):
        result = self.world.workboard("top", "--json")
        assert result.code == 0, result
        return [(each["kind"], each["row"], each["seat"]) for each in result.json["needs"]]

    def edit_roster(self, old, new):
        path = self.world.home / "roster.toml"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))

    def events(self, kind="autopilot"):
        return self.world.sql("select row_id, seat, data from workboard.events where kind = %s order by seq", kind)
