"""The demo's story. It runs the commands that a user would, and shows each with its real output."""

import shlex
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from workboard.board.connection import Board
from workboard.board.server.private import PrivateServer
from workboard.core.errors import UnavailableError
from workboard.core.process import run, until
from workboard.core.rows import Kind, State
from workboard.workflows.demo.stage import REPO, SEATS, Stage, staged

_ROWS = (
    ("Greet the reader", Kind.FEATURE, "Add a greeting to README.md. Done when README.md starts with the word Hello."),
    ("Name the licence", Kind.FIX, "Add a LICENSE file with the MIT text. Done when README.md links to LICENSE."),
    (
        "Count the files",
        Kind.RESEARCH,
        "Count the files that git tracks in the sample. Done when the number is reported.",
    ),
)
_TIMEOUT = 120
# Stand-ins take next to no memory, and the demo should run on a crowded laptop too.
_ON_ANY_HOST = ("--waive", "host", "--reason", "demo")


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
    race: Race
    rows: tuple[DemoRow, ...]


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
        for title, kind, body in _ROWS:
            self.command(
                "work-task", "add", title, "--kind", kind, "--repo", REPO, "--ready", "--body", body, quiet=True
            )
        self.command("work-task", "ls")
        self.command("workboard", "seat", "launch", unshown=_ON_ANY_HOST)

        self.say("\nOne row goes to all three seats. Each runs `work-task take`, and the board lets one of them win.")
        self.dispatch("1", *(word for seat in SEATS for word in ("--to", seat)))
        self.await_release(1)
        race = Race(1, SEATS, self.finished_by(1))
        self.say(f"{race.winner} won the race; the other two were refused. It pushed a branch and released to review.")

        self.say("\nWith no --to, dispatch picks idle seats itself.")
        self.dispatch("2", "3")
        self.await_release(2, 3)
        self.command("work-task", "ls", "--all")

        self.say("\nA code row is done only once its branch is merged. Plain git does that here.")
        for found in self.board.query("select id, branch from workboard.board where state = 'in_review' order by id"):
            self.say(f"$ git merge {found['branch']} && git push")
            self.stage.git("merge", "--no-edit", found["branch"])
            self.stage.git("push", "origin", "main")
            self.command("work-task", "move", str(found["id"]), "done")
        self.command("work-task", "ls", "--all")

        rows = self.board.query("select id, title, state, evidence from workboard.board order by id")
        return Demo(
            race,
            tuple(
                DemoRow(r["id"], r["title"], State(r["state"]), self.finished_by(r["id"]), r["evidence"]) for r in rows
            ),
        )

    def dispatch(self, *words: str) -> None:
        # 75 is a seat that was slow to show its start. The board will tell what came of it.
        self.command("workboard", "dispatch", *words, unshown=_ON_ANY_HOST, accept=(0, 75))

    def command(
        self, *words: str, unshown: tuple[str, ...] = (), quiet: bool = False, accept: tuple[int, ...] = (0,)
    ) -> str:
        if not quiet:
            self.say(f"$ {shlex.join(words)}")
        done = run([*words, *unshown], env=self.stage.env, cwd=self.stage.home, timeout=_TIMEOUT)
        if done.code not in accept:
            raise UnavailableError("demo_failed", f"the demo's `{shlex.join(words[:3])}` failed: {done.complaint}")
        if not quiet:
            self.say(done.stdout.rstrip())
        return done.stdout

    def await_release(self, *rows: int) -> None:
        """Wait until the rows have moved on, and the seats are ready for more."""
        unmoved = "select id from workboard.board where id = any (%s) and state = 'ready'"
        if not until(
            lambda: not (self.board.query(unmoved, [list(rows)]) or self.any_seat_is_busy()), _TIMEOUT, pause=0.2
        ):
            shown = self.command("work-task", "show", str(rows[0]), quiet=True)
            raise UnavailableError("demo_failed", f"the seats did not finish in {_TIMEOUT}s:\n{shown}")

    def any_seat_is_busy(self) -> bool:
        return '"busy"' in self.command("workboard", "seat", "status", "--json", quiet=True)

    def finished_by(self, row: int) -> str:
        statement = "select seat from workboard.events where row_id = %s and kind = 'taken' order by seq"
        return str(self.board.query(statement, [row])[0]["seat"])
