"""The night's agent. It is given a line with `row N`, and works by `work-task` and git, with the mishap in the brief.

The commands run in this process, since starting Python for each would cost more than all the rest of the run.
"""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NoReturn

from chaos.night import journal
from chaos.night.script import Mishap
from chaos.night.terminal import Terminal
from tests.support.world import GIT_ENV, run_in_process

_REFUSED, _LEASE_LOST = 1, 4
_TRY_AGAIN = (69, 75)
_TRIES = 30
_WALLS = (6, 25)  # seconds: a short one to sit out, and a longer one

# The files by which a change shows a gate or a reviewer what is wrong with it.
_FLAWS = {Mishap.RED: "red", Mishap.SLOPPY: "sloppy", Mishap.HOPELESS: "sloppy", Mishap.REVIEWER_CRASH: "fatal"}


class TurnCutShortError(Exception):
    """The turn ends with these words on the screen."""


class Turn:
    """One turn on one row. `permit` shows a permission prompt and waits; a headless agent has none."""

    def __init__(self, stage: Path, row: int, permit: Callable[[], None] | None, *, launched: bool) -> None:
        self.stage = stage
        self.row = row
        self.permit = permit
        self.launched = launched
        self.seat = os.environ["WORKBOARD_SEAT"]
        self.id = os.urandom(4).hex()
        self.worktree = stage

    def run(self) -> str:
        """Work on the row, and return the turn's last words."""
        self.record("turn", route="launch" if self.launched else "keys" if self.permit else "runner")
        self.task("inbox")
        shown = self.task("show", self.row)["row"]
        if shown["state"] != "ready":
            return f"It is {shown['state']}, so there is nothing to do."
        lease = self.task("take", self.row)["lease"] if self.permit else shown["lease"]
        if not lease:
            return "It is not mine."
        self.worktree = Path(lease["worktree"])
        if self.launched and not self.worktree.samefile(Path.cwd()):
            self.record("bug", command="the launcher", message=f"it started in {Path.cwd()}, not in {self.worktree}")
        self.stop_at_wall()
        if verdict := re.search(r"work-task review (\d+) --verdict approve --commit (\w+)", shown["body"]):
            return self.review(int(verdict[1]), verdict[2])
        named = re.search(r"Mishap: (\w+)", shown["body"])
        is_rework = any(attempt["left_in"] == "in_review" for attempt in shown["attempts"])
        return self.build(Mishap(named[1]) if named else None, is_rework=is_rework)

    def build(self, mishap: Mishap | None, *, is_rework: bool) -> str:
        self.edit()
        if mishap and not self.has_happened(mishap):
            self.suffer(mishap)
        if mishap is Mishap.GIVE_UP:
            self.task("release", self.row, "--to", "ready", "--reason", "It is beyond me.")
            self.record("mishap", mishap=mishap)
            return "I gave it back."
        self.edit()

        if mishap in _FLAWS:
            flaw = self.worktree / "rows" / str(self.row) / _FLAWS[mishap]
            flaw.touch()
            if is_rework and mishap is not Mishap.HOPELESS:
                flaw.unlink()
        elif mishap is Mishap.GUARDED:
            self.write(f"guarded/{self.row}")
        elif mishap is Mishap.CONFLICT and not is_rework:
            self.write(f"contested/{self.row}")
            self.land_a_colleagues(f"contested/{self.row}")
        self.commit()
        if mishap is Mishap.CONFLICT and is_rework:
            self.git("merge", "--no-edit", "-X", "ours", "origin/main")
        self.task("release", self.row, "--to", "in_review", "--open-pr")
        return "It is in review."

    def review(self, reviewed: int, commit: str) -> str:
        folder = self.worktree / "rows" / str(reviewed)
        if (folder / "fatal").exists() and not self.has_happened(Mishap.REVIEWER_CRASH, reviewed):
            self.happens(Mishap.REVIEWER_CRASH, reviewed)
            self.crash()
        verdict = "changes" if (folder / "sloppy").exists() else "approve"
        self.record("verdict", reviewed=reviewed, verdict=verdict, commit=self.git("rev-parse", "HEAD"))
        self.task("review", reviewed, "--verdict", verdict, "--commit", commit, "--comment", "I read every line.")
        return f"My verdict is {verdict}."

    def suffer(self, mishap: Mishap) -> None:
        """Act out a mishap that interrupts the work. The others are in what the work produces."""
        match mishap:
            case Mishap.CRASH:
                self.happens(mishap)
                self.crash()
            case Mishap.HANG:
                self.happens(mishap)
                self.stay_busy()
            case Mishap.FORGET:
                self.commit()
                self.happens(mishap)
                raise TurnCutShortError("That should do it.")
            case Mishap.ASK:
                self.record("asking")
                self.task("ask", f"Tabs or spaces for piece {self.row}?")
                self.happens(mishap)
                raise TurnCutShortError("I have asked the operator.")
            case Mishap.LIMIT:
                self.wall.write_text(str(int(time.time()) + _WALLS[self.row % 2]))
                self.happens(mishap)
                self.stop_at_wall()
            case Mishap.PROMPT if self.permit:
                self.permit()
                self.happens(mishap)

    def has_happened(self, mishap: Mishap, row: int | None = None) -> bool:
        return (self.stage / "happened" / f"{row or self.row}-{mishap}").exists()

    def happens(self, mishap: Mishap, row: int | None = None) -> None:
        self.record("mishap", mishap=mishap)
        (self.stage / "happened" / f"{row or self.row}-{mishap}").touch()

    @property
    def wall(self) -> Path:
        """The file that says when the quota of this seat's account comes back."""
        return self.stage / "happened" / f"wall-{self.seat}"

    def stop_at_wall(self) -> None:
        if self.wall.exists() and (ends := int(self.wall.read_text() or 0)) > time.time():
            resets = datetime.fromtimestamp(ends, UTC)
            raise TurnCutShortError(f"You've hit your usage limit. It resets at {resets:%Y-%m-%dT%H:%M:%SZ}.")

    def crash(self) -> NoReturn:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        if os.fork() == 0:
            os.setsid()
            os.closerange(0, 3)
            os.chdir(self.worktree)
            self.stay_busy()
        os.kill(os.getpid(), signal.SIGKILL)
        raise AssertionError

    def stay_busy(self) -> NoReturn:
        """Go on until killed, or until the stage is gone. The entries show whether another has begun meanwhile."""
        with suppress(OSError):
            while True:
                self.record("busy")
                time.sleep(0.5)
        os._exit(1)

    def edit(self) -> None:
        name = f"rows/{self.row}/{os.urandom(6).hex()}"
        self.write(name)
        self.record("edit", file=name)

    def write(self, name: str) -> None:
        (self.worktree / name).parent.mkdir(parents=True, exist_ok=True)
        (self.worktree / name).write_text(f"{self.seat} {self.id}\n")

    def commit(self) -> None:
        # An agent that was killed in a commit leaves its lock.
        Path(self.git("rev-parse", "--absolute-git-dir"), "index.lock").unlink(missing_ok=True)
        self.git("add", "--all")
        self.git("commit", "-qm", f"Work on piece {self.row}")

    def land_a_colleagues(self, name: str) -> None:
        """Put somebody else's version of a file straight onto the remote's main."""
        origin = self.git("remote", "get-url", "origin")
        stream = (
            f"commit refs/heads/main\ncommitter colleague <colleague@example.invalid> now\ndata 5\nEdit\n"
            f"from refs/heads/main^0\nM 644 inline {name}\ndata {len(self.id)}\n{self.id}\n"
        )
        argv = ["git", "-C", origin, "fast-import", "--quiet", "--date-format=now"]
        while subprocess.run(argv, input=stream, text=True, capture_output=True).returncode:  # main has just moved
            time.sleep(0.2)

    def git(self, *words: str) -> str:
        argv = ["git", "-C", str(self.worktree), *words]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, env=os.environ | GIT_ENV)
        if done.returncode:
            self.record("refused", command=f"git {words[0]}", message=done.stderr + done.stdout)
            raise TurnCutShortError(f"git {words[0]} did not work.")
        return done.stdout.strip()

    def task(self, *words: object) -> dict[str, Any]:
        """Run `work-task`, again and again while the board is away."""
        for _ in range(_TRIES):
            done = run_in_process("work-task", [*words, "--json"])
            if done.code not in _TRY_AGAIN:
                break
            time.sleep(1)
        if done.code:
            what = "refused" if done.code in (_REFUSED, _LEASE_LOST, *_TRY_AGAIN) else "bug"
            self.record(what, command=words[0], message=done.out + done.err)
            raise TurnCutShortError(f"work-task {words[0]} said no.")
        return done.json

    def record(self, what: str, **facts: object) -> None:
        journal.write(self.stage, what, seat=self.seat, row=self.row, turn=self.id, **facts)


def respond(stage: Path, line: str, permit: Callable[[], None] | None, *, launched: bool = False) -> str:
    if not (named := re.search(r"\brow (\d+)", line, re.IGNORECASE)):
        return "Which one?"
    turn = Turn(stage, int(named[1]), permit, launched=launched)
    try:
        return turn.run()
    except TurnCutShortError as cut:
        return str(cut)
    except Exception as error:
        turn.record("bug", command="the agent", message=repr(error))
        raise


def main(stage: Path, mode: str, first_prompt: str = "") -> int:
    if mode == "headless":
        words = respond(stage, sys.stdin.read(), None)
        print(words)
        return int("usage limit" in words)
    terminal = Terminal(stage, os.environ["WORKBOARD_SEAT"], first_prompt)
    if first_prompt:
        terminal.end_turn(respond(stage, terminal.next_line(), terminal.permit, launched=True))
    while True:
        terminal.end_turn(respond(stage, terminal.next_line(), terminal.permit))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), *sys.argv[2:]))
