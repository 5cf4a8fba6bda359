"""The scripted person, who looks at nothing but the needs, and writes each one down for the checker to judge."""

import re
import subprocess
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from chaos.night import journal
from chaos.night.terminal import QUESTION
from tests.support.tmux import PrivateTmux
from tests.support.world import run_in_process

Need = dict[str, Any]

# Whether an autopilot is alive decides whose a wait is, so both are read at one moment.
NEEDS = """
select need as kind, row_id as row, seat, title, extract(epoch from since)::float8 as since,
       extract(epoch from statement_timestamp())::float8 as seen, workboard_private.autopilot_alive() as piloted
from workboard.operator_queue
"""

# A prompt stands for longer than the autopilot takes to remind an idle seat, so that it has the chance to go wrong.
_SECONDS_TO_ACT = {"prompt": 8, "question": 4}


class Person:
    """The person leaves the needs of the rows in `beyond_help` standing, to be found in the morning."""

    def __init__(self, stage: Path, tmux: PrivateTmux, beyond_help: Collection[int]) -> None:
        self.stage = stage
        self.tmux = tmux
        self.beyond_help = beyond_help
        self.due: dict[tuple[object, ...], float] = {}

    def attend(self, needs: list[Need]) -> None:
        due, self.due = self.due, {}
        for need in needs:
            key = need["kind"], need["row"], need["seat"]
            if key not in due:
                journal.write(self.stage, "need", **need)
            elif due[key] > time.monotonic():
                self.due[key] = due[key]
                continue
            elif need["row"] not in self.beyond_help:
                self.act(need)
            self.due[key] = time.monotonic() + _SECONDS_TO_ACT.get(need["kind"], 2)

    def act(self, need: Need) -> None:
        row = need["row"]
        match need["kind"]:
            case "question":
                self.type("answer", row, "Spaces. Carry on.")
            case "prompt":
                self.answer_prompt(need["seat"])
            case "human_review":
                brief = run_in_process("work-task", ["show", row]).out
                if asked := re.search(r"work-task review (\d+) --verdict approve --commit (\w+)", brief):
                    facts = {"reviewed": int(asked[1]), "verdict": "approve", "commit": asked[2]}
                    journal.write(self.stage, "verdict", seat="operator", **facts)
                    self.type("review", asked[1], "--verdict", "approve", "--commit", asked[2])
            case "blocked" | "attempts":
                self.type("move", row, "ready")

    def answer_prompt(self, seat: str) -> None:
        with suppress(subprocess.CalledProcessError):  # tmux has been killed since
            if QUESTION in self.tmux("capture-pane", "-p", "-t", f"={seat}:"):
                journal.write(self.stage, "pressed", seat=seat, keys="1")
                self.tmux("send-keys", "-t", f"={seat}:", "1")

    def type(self, command: str, row: object, *words: str) -> None:
        done = run_in_process("work-task", [command, row, *words])
        journal.write(self.stage, "typed", command=command, row=int(str(row)), code=done.code, message=done.err)
