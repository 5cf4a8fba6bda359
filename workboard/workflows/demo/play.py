"""The demo's story. It runs the commands that a user would, and shows each with its real output."""

import shlex
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from workboard.board.connection import Board
from workboard.board.server.private import PrivateServer
from workboard.core.errors import UnavailableError
from workboard.core.leases import name_rows
from workboard.core.process import run, until
from workboard.core.rows import Kind, State
from workboard.core.text import last_lines
from workboard.workflows.demo.scripted_work import REWORK_LABEL
from workboard.workflows.demo.stage import REPO, SEATS, Stage, staged

_RACE, _CAMPAIGN = "1", "2"
# Each is a title, a kind, a body and further options. The board numbers them from 1.
_ROWS = (
    ("Greet the reader", Kind.FEATURE, "Add a greeting to README.md. Done when README.md starts with Hello.", ()),
    ("Publish the sample", Kind.CAMPAIGN, "Make the sample fit to publish. Done when all its rows are done.", ()),
    (
        "Name the licence",
        Kind.FIX,
        "Add a LICENSE file with the MIT text. Done when README.md links to LICENSE.",
        ("--parent", _CAMPAIGN, "--label", REWORK_LABEL),
    ),
    (
        "Count the files",
        Kind.RESEARCH,
        "Count the files that git tracks in the sample. Done when the number is reported.",
        ("--parent", _CAMPAIGN, "--after", _RACE),
    ),
)
_TIMEOUT = 120
_CAMPAIGN_TIMEOUT = 240


@dataclass(frozen=True)
class DemoRow:
    id: int
    title: str
    state: State
    seat: str
    evidence: str


@dataclass(frozen=True)
class Race:
    row: int
    seats: tuple[str, ...]
    winner: str


@dataclass(frozen=True)
class Demo:
    """`rows` are the pieces of work, without their campaign and their reviews."""

    race: Race
    rows: tuple[DemoRow, ...]
    reworked: tuple[int, ...]


def demo(say: Callable[[str], None]) -> Demo:
    with staged() as stage, closing(Board(PrivateServer(stage.home).url)) as board:
        result = _Play(stage, board, say).run()
    say("\nThe seats, tmux and Postgres are stopped, and the folder is gone. For a board of your own: workboard init")
    return result


@dataclass(frozen=True)
class _Play:
    stage: Stage
    board: Board
    say: Callable[[str], None]

    def run(self) -> Demo:
        self.say("A throwaway board on real Postgres, git and tmux. Its seats are scripted stand-ins: no model runs.")
        self.stage.create_server()
        self.command("workboard", "init", quiet=True)
        for title, kind, body, options in _ROWS:
            fields = ("--kind", kind, "--repo", REPO, "--body", body, *options)
            self.command("work-task", "add", title, "--ready", *fields, quiet=True)
        self.command("work-task", "ls")
        self.command("workboard", "seat", "launch")
        race = self.race()
        self.run_autopilot()
        reworked = self.reworked()
        self.say(f"\nA reviewer sent {name_rows(reworked)} back. It was reworked and reviewed again before its merge.")
        self.command("work-task", "ls", "--all")
        self.say(f"$ git log --oneline origin/main\n{self.stage.git('log', '--oneline', 'origin/main').rstrip()}")
        return Demo(race, self.rows(), reworked)

    def race(self) -> Race:
        self.say("\nOne row goes to all three seats. Each tries to take it, and only the winner starts an agent.")
        # 75 is a seat that was slow to show its start. The board will tell what came of it.
        self.command("workboard", "dispatch", _RACE, *(word for s in SEATS for word in ("--to", s)), accept=(0, 75))
        if not until(lambda: self.state(_RACE) is not State.READY, _TIMEOUT, pause=0.2):
            raise self.overran(_TIMEOUT)
        race = Race(int(_RACE), SEATS, self.first_holder(int(_RACE)))
        self.say(f"{race.winner} won the race; the other two were refused. It pushed a branch and released to review.")
        return race

    def run_autopilot(self) -> None:
        self.say("\nThe autopilot does the rest: reviews, one round of rework, merges, and the row that has to wait.")
        self.say("$ workboard autopilot run")
        with self.stage.autopilot() as (autopilot, output):

            def ended() -> bool:
                over = self.state(_CAMPAIGN) is State.DONE or autopilot.poll() is not None
                if news := output.read().rstrip():
                    self.say(news)
                return over

            if not until(ended, _CAMPAIGN_TIMEOUT, pause=0.2):
                raise self.overran(_CAMPAIGN_TIMEOUT)
            if self.state(_CAMPAIGN) is not State.DONE:
                output.seek(0)
                raise UnavailableError("demo_failed", f"the demo's autopilot ended: {last_lines(output.read(), 6)}")

    def command(self, *words: str, quiet: bool = False, accept: tuple[int, ...] = (0,)) -> str:
        if not quiet:
            self.say(f"$ {shlex.join(words)}")
        done = run(words, env=self.stage.env, cwd=self.stage.home, timeout=_TIMEOUT)
        if done.code not in accept:
            raise UnavailableError("demo_failed", f"the demo's `{shlex.join(words[:3])}` failed: {done.complaint}")
        if not quiet:
            self.say(done.stdout.rstrip())
        return done.stdout

    def overran(self, seconds: int) -> UnavailableError:
        waits = self.board.query("select * from workboard.waits order by 1")
        shown = "\n".join(f"row {wait['row_id']}: {wait['message']}" for wait in waits)
        return UnavailableError("demo_failed", f"the seats did not finish in {seconds}s:\n{shown}")

    def state(self, row: str) -> State:
        return State(self.board.query("select state from workboard.board where id = %s", [int(row)])[0]["state"])

    def rows(self) -> tuple[DemoRow, ...]:
        found = self.board.query("select * from workboard.board where kind not in ('campaign', 'review') order by id")
        return tuple(
            DemoRow(r["id"], r["title"], State(r["state"]), self.first_holder(r["id"]), r["evidence"]) for r in found
        )

    def reworked(self) -> tuple[int, ...]:
        returned = self.board.query("select distinct row_id from workboard.returns order by row_id")
        return tuple(found["row_id"] for found in returned)

    def first_holder(self, row: int) -> str:
        statement = "select seat from workboard.events where row_id = %s and kind = 'taken' order by seq"
        return str(self.board.query(statement, [row])[0]["seat"])
